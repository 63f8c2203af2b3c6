"""What a sweep works out before it reaches any node."""

import base64
import os
import subprocess
import sys
from unittest import mock

import pytest
from lab import put
from lab.reports import fault, node_report, saved

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.config.plan import Options
from modproof.config.site import Site
from modproof.fleet.drain_options import DrainOptions
from modproof.fleet.plan import SweepPlan
from modproof.fleet.request import build_request
from modproof.fleet.rerun import read_earlier_run
from modproof.fleet.selection import choose_nodes
from modproof.history.accepted_losses import accept_losses
from modproof.history.files import StoreFiles
from modproof.schedulers.slurm_nodes import SlurmNode


def plan(options=None, **more):
    return SweepPlan(Site(), options or Options(), fanout=1, **more)


def test_accepted_losses_travel_to_nodes_that_may_not_share_the_store(place):
    accept_losses(StoreFiles(place / "store", Site()), ["App/1 file-lost then"])
    assert build_request(plan(store=place / "store")).options.accepted_losses == ("App/1 file-lost then",)


@pytest.fixture
def checks(place):
    put(place / "checks/own.py", "def test_own(): pass", 0o644)
    (place / "checks").chmod(0o755)
    return place / "checks"


def test_helpers_and_data_travel_with_the_checks_after_one_walk(checks):
    put(checks / "_helper.py", "", 0o644)
    put(checks / "data/input.txt", "1 2 3", 0o644)
    put(checks / ".hidden", "", 0o644)
    (checks / "data").chmod(0o755)
    with mock.patch("os.walk", wraps=os.walk) as walk:
        request = build_request(plan(Options(checks=(checks, checks))))
    assert set(request.checks) == {"0/own.py", "0/_helper.py", "0/data/input.txt"}
    assert base64.b64decode(request.checks["0/data/input.txt"]) == b"1 2 3"
    assert (request.options.checks, request.unfit_for_root, walk.call_count) == ((), "", 1)


def test_a_folder_without_checks_is_refused(checks):
    (checks / "own.py").rename(checks / "_own.py")
    with pytest.raises(InputError, match=r"holds no \.py file of checks"):
        build_request(plan(Options(checks=(checks,))))


def test_root_on_the_nodes_is_warned_even_of_an_empty_folder_that_anyone_can_write(checks, monkeypatch):
    monkeypatch.setattr(Site, "trust", Trust(frozenset({0}), frozenset({0}), enforced=False))
    (checks / "open").mkdir()
    (checks / "open").chmod(0o777)
    request = build_request(plan(Options(checks=(checks,))))
    assert f"{checks}/open is writable by everyone" in request.unfit_for_root


@pytest.mark.parametrize(("asked", "settle"), [({}, 0), ({"wait": 600}, 60), ({"wait": 600, "settle": 0}, 0)])
def test_a_sweep_that_waits_lets_nodes_settle(asked, settle):
    assert build_request(plan(**asked)).settle == settle


@pytest.mark.parametrize(
    ("asked", "reused"),
    [
        (plan(), ["passed", "drained"]),
        (plan(drain_options=DrainOptions(resume=True)), ["passed"]),
        (plan(booted_after="2026-01-05T06:00:00Z"), ["passed"]),
        (plan(Options(bench=True)), []),
    ],
    ids=["plain", "resume", "booted after", "bench"],
)
def test_a_rerun_reuses_only_passes_of_all_that_is_asked(place, asked, reused):
    source = saved(
        place / "earlier.json",
        node_report("passed", booted="2026-01-05T07:00:00Z"),
        node_report("drained"),
        node_report("failed", fault("driver-not-loaded")),
        node_report("partial", complete=False),
        node_report("stale", age=3),
    )
    earlier = read_earlier_run(source, Site())
    names = choose_nodes(asked, earlier)
    states = {"drained": SlurmNode("drained", "drained", frozenset({"IDLE", "DRAIN"}), "bad fan")}
    assert set(names) == {"passed", "drained", "failed", "partial", "stale"}
    assert {node.node for node in earlier.reusable_reports(names, asked, states)} == set(reused)


def test_check_starts_without_the_code_that_drains():
    script = "import sys, modproof.cli.check; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    imported = set(done.stdout.split())
    assert "modproof.cli.check" in imported, done.stderr
    assert not imported & {"modproof.fleet.actions", "modproof.fleet.decisions"}
