"""The store, compliance and --changes-only."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest
from lab import REPOSITORY, put
from lab.command import nodes_of
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, saved, silence

from modproof.results.report import NodeReport
from modproof.results.result import Result, Status
from modproof.results.stack_results import StackResults, split

BROKEN = fault("root-missing", "zlib/1.3")


@pytest.fixture
def store(place):
    return place / "store"


def report(store, *args, site=None):
    named = ["--site", put(store.with_name("site.yaml"), site)] if site else []
    return modproof("report", "--store", store, *named, *args)


def current_state(store, *args, site=None):
    return nodes_of(report(store, "--format", "json", *args, site=site))


def unmounted(age):
    lost = fault("tree-missing", check="module_trees")
    return dataclasses.replace(node_report("ra8-3", lost, age=age), stack=StackResults(), planned=1)


def test_silent_and_stale_nodes_are_errors(store):
    keep(store, node_report("n1"), node_report("n2", age=3), node_report("n3", age=-2))
    nodes = current_state(store, site="nodes:\n  n[1-4]:")
    assert {name: each.causes for name, each in nodes.items()} == {
        "n1": set(),
        "n2": {"error stale-report"},
        "n3": {"error stale-report"},
        "n4": {"error never-reported"},
    }
    assert current_state(store, "--max-age", "100")["n2"].causes == set()


def test_the_current_site_file_is_applied_to_reports(store):
    keep(store, node_report("n1"))
    site = (
        "nodes: {n1: {gpus: {H100: 4}, profiling: closed}}\nmodules: {New/1: , CUDA/12.6.0: {ncu: 2024.3.2}}"
    )
    causes = {"gpu-missing", "counters-open-against-policy", "module-missing", "version-mismatch"}
    assert current_state(store, site=site)["n1"].causes == {f"fail {each}" for each in causes}
    moved = current_state(store, site="modules: {CUDA/12.6.0: {root: /other, cuda: 12.8}}")["n1"]
    assert moved.causes == {"fail root-mismatch", "fail version-mismatch"}


def test_a_fault_dates_from_when_it_began_even_past_silence_and_pruning(store):
    began = node_report("ra8-3", BROKEN, age=40)
    keep(
        store,
        node_report(age=50),
        began,
        silence(5),
        unmounted(4),
        node_report("ra8-3", BROKEN, age=1),
        node_report("ra8-3", BROKEN),
    )
    assert f"since {began.started[:10]}" in report(store, "--prune", "3").stdout
    assert len(list(store.glob("nodes/*/*/*/*"))) == 2
    assert json.loads(report(store, "--format", "json").stdout)["faults"][0]["since"] == began.started


def test_a_busy_gpu_keeps_its_proof_for_one_boot(store):
    proof = node_report(age=1)
    keep(
        store,
        proof,
        node_report(counters="busy", age=0.5),
        silence(0.3),
        node_report(counters="busy", age=0.2),
    )
    carried = current_state(store)["ra8-3"]
    assert (carried["exit"], carried.one("profile", "CUDA/12.6.0")["evidence"]["carried_from"]) == (
        0,
        proof.started,
    )
    keep(store, node_report(counters="busy", boot_id="boot-2"))
    assert current_state(store)["ra8-3"].causes == {"error gpu-busy"}


def test_a_partial_run_hides_no_fault_and_renews_nothing(store):
    part = dataclasses.replace(
        node_report(toolkits={}), patterns=("CUDA/*",), complete=False, stack=StackResults(), planned=1
    )
    keep(store, node_report("ra8-3", BROKEN, age=3), part)
    assert current_state(store)["ra8-3"].causes == {"fail root-missing", "error stale-report"}


def partial(*results, age=0):
    own, stack = split(results)
    narrowed = {"patterns": ("zlib/*",), "complete": False, "toolkits": (), "planned": len(results)}
    return dataclasses.replace(node_report(age=age), own=own, stack=stack, **narrowed)


def test_a_partial_run_cannot_fix_the_whole_stack_or_fail_it_by_a_typo(store):
    dead_alias, found = fault("default-broken", check="defaults"), Result("modules_found", Status.PASS)
    typo = fault("no-modules", status=Status.ERROR, check="modules_found")
    keep(
        store, node_report("ra8-3", dead_alias, found, age=1), partial(Result("defaults", Status.PASS), typo)
    )
    assert current_state(store)["ra8-3"].causes == {"fail default-broken"}


def test_a_slow_full_run_does_not_fix_what_broke_after_it_started(store):
    keep(store, node_report(age=1), partial(BROKEN, age=0.4), node_report(age=0.5))
    assert current_state(store)["ra8-3"].causes == {"fail root-missing"}
    keep(store, node_report())
    assert current_state(store)["ra8-3"].causes == set()


def test_only_a_full_run_makes_up_for_a_damaged_one(store):
    keep(store, node_report(age=1), node_report("ra8-3", BROKEN, age=0.5))[1].write_text("junk")
    keep(store, *[partial(Result("load", Status.PASS, "CUDA/12.6.0"))] * 2)
    assert current_state(store)["ra8-3"].causes == {"error store-damaged"}


def test_a_site_file_may_spell_nodes_with_their_domain(store):
    keep(store, node_report("n1"), node_report("10.0.0.1"))
    nodes = current_state(store, site="nodes:\n  n1.example.org: {gpus: {H100: 4}}\n  10.0.0.[1-2]:")
    assert {name: each.causes for name, each in nodes.items()} == {
        "n1": {"fail gpu-missing"},
        "10.0.0.1": set(),
        "10.0.0.2": {"error never-reported"},
    }


def test_a_slow_benchmark_stays_open_until_a_benchmark_clears_it(store):
    keep(
        store,
        node_report("ra8-3", fault("bench-slow", check="bench_link"), age=1),
        node_report(age=0.5, boot_id="boot-2"),
    )
    assert current_state(store)["ra8-3"].causes == {"fail bench-slow"}
    for status, cause in ((Status.NOT_APPLICABLE, "bench-tool-missing"), (Status.ERROR, "gpu-busy")):
        keep(store, node_report("ra8-3", fault(cause, status=status, check="bench_link"), age=0.4))
        assert current_state(store)["ra8-3"].causes == {"fail bench-slow"}
    keep(store, node_report("ra8-3", Result("bench_link", Status.PASS)))
    assert current_state(store)["ra8-3"].causes == set()


def test_runs_saved_out_of_order_lose_no_fault(store):
    slow = node_report("ra8-3", fault("bench-slow", check="bench_link"), age=0.5)
    keep(store, node_report("ra8-3", BROKEN, age=0.4), slow)
    assert current_state(store)["ra8-3"].causes == {"fail root-missing", "fail bench-slow"}
    keep(store, node_report("ra8-3", Result("bench_link", Status.PASS), age=0.6))
    assert current_state(store)["ra8-3"].causes == {"fail root-missing", "fail bench-slow"}


def test_a_run_from_a_wrong_clock_does_not_outlast_the_next(store):
    keep(store, node_report(age=-400))
    keep(store, node_report("ra8-3", BROKEN))  # It must start after the first one was saved.
    assert current_state(store)["ra8-3"].causes == {"fail root-missing"}


def test_a_lost_tree_fixes_no_module(store):
    keep(store, node_report("ra8-3", BROKEN, age=1), unmounted(0))
    mail = report(store, "--changes-only").stdout
    assert "broke" in mail and "mended" not in mail


def test_a_run_with_no_cluster_leaves_no_second_node(store):
    keep(store, node_report(age=5, cluster=None), node_report())
    assert current_state(store)["ra8-3"]["exit"] == 0


def test_pruning_drops_retired_nodes_and_keeps_what_spared_runs_need(store):
    keep(store, node_report("gone", age=50, toolkits={}), node_report("n1", age=50), node_report("n2"))
    (unreadable,) = keep(store, node_report("n2", BROKEN))
    intact = unreadable.read_bytes()
    unreadable.write_text("junk")
    for path in store.glob("stacks/*"):
        os.utime(path, (0, 0))
    report(store, "--prune", "30", site="{cluster: lab, nodes: {'n[1-2]': }}")
    unreadable.write_bytes(intact)
    report(store, "--prune", "30")
    assert len(list(store.glob("stacks/*"))) == 2
    assert {name: each.causes for name, each in current_state(store).items()} == {
        "n1": {"error stale-report"},
        "n2": {"fail root-missing"},
    }


@pytest.mark.parametrize("damage", [b"", b"junk", None], ids=["empty", "junk", "cut"])
def test_a_damaged_file_is_named_and_never_a_pass(store, damage):
    _, latest, _ = keep(store, node_report("n1", age=1), node_report("n1"), node_report("n2"))
    latest.write_bytes(latest.read_bytes()[:-9] if damage is None else damage)
    done = report(store, "--format", "json")
    assert latest.name in done.stderr
    assert {name: each.causes for name, each in nodes_of(done).items()} == {
        "n1": {"error store-damaged"},
        "n2": set(),
    }
    next(store.glob("stacks/*")).write_text("junk")
    assert current_state(store)["n2"].causes == {"error store-damaged"}
    keep(store, node_report("n1"))
    assert report(store).returncode == 0


def test_many_writers_share_one_copy_of_the_stack(store):
    script = "import sys, pathlib; from lab.reports import *\n"
    script += "keep(pathlib.Path(sys.argv[1]), *(node_report(f'n{n}') for n in range(20)))"
    writers = [
        subprocess.Popen([sys.executable, "-c", script, store], cwd=REPOSITORY / "tests") for _ in range(4)
    ]
    assert [each.wait() for each in writers] == [0] * 4
    assert (
        len(list(store.glob("nodes/*/*/*/*"))),
        len(list(store.glob("stacks/*"))),
        report(store).returncode,
    ) == (80, 1, 0)


def test_changes_are_reported_once_and_a_silent_node_fixes_nothing(store):
    def next_mail():
        done = report(store, "--changes-only")
        return [
            line.split(":")[0] for line in done.stdout.splitlines() if line.startswith(("broke", "mended"))
        ], done.returncode

    keep(store, node_report("n1", BROKEN, age=1), node_report("n1", BROKEN, age=0.9))
    assert next_mail() == ([], 2)
    keep(store, node_report("n1", age=0.8), node_report("n1", age=0.7))
    assert (next_mail(), next_mail()) == ((["mended n1"], 0), ([], 0))
    keep(store, node_report("n1", BROKEN, age=0.6))
    assert report(store, "--changes-only", "--output", store / "no/such/place").returncode == 3
    assert next_mail() == (["broke  n1"], 2)
    keep(store, NodeReport.unchecked("n1", "lab", "answer", "no-answer", "x"))
    assert (next_mail(), next_mail()) == ((["broke  n1"], 2), ([], 2))


def test_an_incomplete_report_is_never_a_pass(place):
    intact = saved(place / "whole.json", node_report())
    assert modproof("report", intact).returncode == 0
    cases = (
        saved(place / "few.json", node_report(planned=99)),
        saved(place / "none.json"),
        put(place / "cut.json", intact.read_text()[:-40]),
        put(place / "later.json", '{"schema": 2, "nodes": []}'),
        put(place / "deep.json", "[" * 100_000),
    )
    assert [modproof("report", each).returncode for each in cases] == [3] * 5
    assert modproof("report", "--store", place / "gone").returncode == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_as_windows_saves_it(place, encoding):
    clean = saved(place / "clean.json", node_report("n1", BROKEN))
    other = put(
        place / "other.json",
        clean.read_text().replace("\n", "\r\n").replace('"fail"', '"FAIL"').encode(encoding),
    )
    assert modproof("report", other).stdout == modproof("report", clean).stdout


def test_a_run_that_was_closed_by_policy_fails_where_the_site_file_does_not_close_it(store):
    by_policy = Result("counters", Status.PASS, evidence={"open": False, "open_in_driver": False})
    keep(store, node_report("n1", by_policy, toolkits={}))
    assert current_state(store, site="nodes: {n1: {profiling: closed}}")["n1"].causes == set()
    assert current_state(store, site="cluster: lab")["n1"].causes == {"fail counters-restricted"}


def test_the_current_cpu_policy_rules_and_roots_are_applied_to_reports(store):
    cpu = {"cpu_sampling": False, "cpu_counters": False, "perf_event_paranoid": 4}
    closed = Result.of("cpu_sampling", Status.NOT_APPLICABLE, "not-applicable", "no policy", evidence=cpu)
    paths = Result("paths", Status.PASS, "zlib/1.3", evidence={"root": "/apps/zlib"})
    keep(store, node_report("n1", closed, paths))
    for site, cause in (
        ("nodes: {n1: {cpu_sampling: open}}", "cpu-profiling-restricted"),
        ("nodes: {n1: {driver: 590}}", "driver-unexpected"),
        ("rules: {hopper: {min_cuda: 13}}", "no-usable-toolkit"),
        ("modules: {zlib/1.3: {root: /opt/zlib}}", "root-mismatch"),
    ):
        assert current_state(store, site=site)["n1"].causes == {f"fail {cause}"}


def test_a_rerun_marks_the_nodes_that_it_did_not_check(store):
    passed = node_report("n1", age=1)
    keep(store, passed, node_report("n2", age=1))
    note = f"not checked again; the result is from {passed.started[:10]}"
    for form in ("text", "markdown", "nagios"):
        assert note in modproof("sweep", "--rerun", store, "--format", form).stdout.replace("\\", "")
