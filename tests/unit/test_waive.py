"""`modproof waive` covers exactly today's faults."""

import dataclasses
import json

import pytest
import yaml
from lab import put
from lab.in_process import modproof
from lab.reports import HOSTILE, fault, installed, node_report, node_with, saved, silence

from modproof.results.report import Gpu
from modproof.results.result import Result, Status

TERMS = ("--until", "2999-01-31", "--reason", "known")


def waive(place, *nodes):
    done = modproof("waive", saved(place / "today.json", *nodes), *TERMS, "--all")
    assert done.returncode == 0, done.stderr
    put(place / "site.yaml", done.stdout)
    return yaml.safe_load(done.stdout)


def exit_code(place, *nodes):
    return modproof("report", saved(place / "later.json", *nodes), "--site", place / "site.yaml").returncode


def changed(result, **changes):
    return dataclasses.replace(result, **changes)


def test_many_faults_take_one_waiver_for_each_cause(place):
    faults = [fault("root-missing", f"App{number}/1", message=str(number)) for number in range(54)]
    nodes = [node_report(name, *faults, fault("path-missing", "R/4", Status.WARN)) for name in ("n1", "n2")]
    draft = waive(place, *nodes)
    assert list(draft) == ["waivers"] and len(draft["waivers"]) == 2
    assert exit_code(place, *nodes, node_report("new", *faults)) == 0


TWO_GPUS = {"gpus": (Gpu("H100", "9.0", 0), Gpu("H100", "9.0", 1))}
BROKEN = fault("root-missing", "App/1")
ECC = fault("gpu-ecc-errors", status=Status.WARN, check="gpu-ecc")
DEFAULT = fault("default-broken", status=Status.WARN, check="defaults", message="'A' leads to A/[1]")
TREE = dataclasses.replace(
    fault("tree-missing", check="module_trees"), message="the module tree /old is absent"
)
SITE_CHECK = fault("check-failed", "App/1", check="licence")


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (BROKEN, changed(BROKEN, module="App/2")),
        (BROKEN, fault("modulefile-syntax", "App/1")),
        (changed(BROKEN, module="App/[1]*"), BROKEN),
        (changed(BROKEN, status=Status.WARN), BROKEN),
        (changed(BROKEN, parents=("GCC/12",)), changed(BROKEN, parents=("GCC/13",))),
        (BROKEN, changed(BROKEN, parents=("GCC/13",))),
        (TREE, changed(TREE, message="the module tree /old, /bio is absent")),
        (changed(ECC, gpu=0), changed(ECC, gpu=1)),
        (DEFAULT, changed(DEFAULT, message="'B' leads to B/1")),
        (SITE_CHECK, changed(SITE_CHECK, check="quota")),
        (changed(BROKEN, module=HOSTILE.replace("\x1b[2J\x07\n", "")), BROKEN),
    ],
)
def test_the_next_fault_is_not_covered(place, known, new):
    def node(problem):
        return node_with(installed("App/1", parents=("GCC/13",)), problem, **TWO_GPUS)

    waive(place, node(known))
    assert exit_code(place, node(known)) == 0
    assert exit_code(place, node(new)) in (1, 2)


def test_a_known_fault_that_blocks_a_further_module_is_reported(place):
    def blocked(name):
        return Result("load", Status.BLOCKED, name, cause="root-missing", blocked_by=BROKEN.key)

    today, later = (
        node_with(BROKEN, blocked("Old/1"), "R/4"),
        node_with(BROKEN, blocked("Old/1"), blocked("R/4")),
    )
    waive(place, today)
    assert (exit_code(place, today), exit_code(place, later)) == (0, 2)
    text = modproof("report", place / "later.json", "--site", place / "site.yaml").stdout
    assert "it blocks R/4, which its waiver does not cover" in text
    changes = modproof("diff", place / "today.json", place / "later.json").stdout
    assert changes == "blocked n1: R/4: by the known fault of App/1\n"


def test_a_fault_of_some_nodes_is_waived_only_there(place):
    waive(place, node_with(BROKEN, name="n1"), node_with("App/1", name="n2"))
    assert [exit_code(place, node_with(BROKEN, name=name)) for name in ("n1", "n2")] == [0, 2]
    waive(place, node_report("n1", counters="closed"))
    assert [exit_code(place, node_report(name, counters="closed")) for name in ("n1", "n2")] == [0, 2]


def test_an_inconclusive_result_gets_no_waiver(place):
    hangs = fault("modulefile-hangs", "Slow/1", Status.ERROR)
    done = modproof(
        "waive", saved(place / "r.json", silence(0), node_report("n1", hangs, counters="busy")), *TERMS
    )
    assert [each["cause"] for each in yaml.safe_load(done.stdout)["waivers"]] == ["modulefile-hangs"]
    assert "n1: gpu-busy gets no waiver" in done.stderr and "ra8-3: no-answer" in done.stderr


def test_nothing_is_drafted_twice(place):
    node = node_with(BROKEN)
    waive(place, node)
    done = modproof("waive", place / "today.json", "--site", place / "site.yaml", *TERMS)
    assert done.stdout == "waivers: []\n"


@pytest.mark.parametrize(("until", "says"), [("2001-01-01", "is past"), ("soon", "not a date")])
def test_a_useless_date_is_refused(place, until, says):
    done = modproof("waive", saved(place / "r.json", node_report()), "--until", until, "--reason", "x")
    assert done.returncode == 3 and says in done.stderr


def test_a_site_can_let_warnings_pass(place):
    site = put(place / "site.yaml", "report: {warnings_fail: false}")
    warned = node_with(Result.of("paths", Status.WARN, "path-missing", "so", module="App/1"))
    assert [exit_code(place, node) for node in (node_with(BROKEN), silence(0), warned)] == [2, 3, 0]
    report = ("report", place / "later.json", "--site", site, "--format")
    assert json.loads(modproof(*report, "json").stdout)["verdict"] == "warn"
    assert modproof(*report, "nagios").returncode == 1
