"""A fault stays open after a run that did not check it, and ends with a run that does."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest
from lab import put
from lab.command import nodes_of
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, saved
from lab.world import BENCHMARK, CUDA, OTHER_TREE, PCI_ADDRESSES, SITE_CHECK, TREE, Visit

from modproof.results.report import Gpu, LookedAt
from modproof.results.result import Key, Result, Status
from modproof.results.stack_results import split

ZLIB = (TREE, "zlib/1.3")


@pytest.fixture
def store(place):
    return place / "store"


def after(store, *runs):
    """Saves these runs, and returns the node as `report` then shows it."""
    keep(store, *(run.report() if isinstance(run, Visit) else run for run in runs))
    (node,) = nodes_of(modproof("report", "--store", store, "--format", "json")).values()
    return node


def with_results(report, *results, without=()):
    by_key = {result.key: result for result in (*report.results, *results) if result.check not in without}
    own, stack = split(by_key.values())
    return replace(report, own=own, stack=stack, planned=len(by_key))


@pytest.mark.parametrize("boot", [1, 2])
@pytest.mark.parametrize("skew", [timedelta(minutes=-10), timedelta(days=-1100)], ids=["minutes", "years"])
def test_a_slow_clock_loses_no_failure(store, skew, boot):
    node = after(store, Visit(-0.1), Visit(0, {ZLIB}, skew=skew, boot=boot))
    assert "fail modulefile-error" in node.causes and node["exit"] == 2
    assert after(store, Visit(0.1, boot=boot))["exit"] == 0


@pytest.mark.parametrize(
    ("subject", "blind"),
    [
        (PCI_ADDRESSES[1], {"hidden_gpus": PCI_ADDRESSES}),
        (PCI_ADDRESSES[1], {"hidden_gpus": PCI_ADDRESSES[1:]}),
        (PCI_ADDRESSES[1], {"busy": True, "boot": 2}),
        (SITE_CHECK, {"site_checks": False}),
        (ZLIB, {"tree": OTHER_TREE}),
        (ZLIB, {"tree": OTHER_TREE, "removed": {(OTHER_TREE, "zlib/1.3")}}),
        (ZLIB, {"unmounted": True}),
        (ZLIB, {"cut_short": True}),
        (ZLIB, {"silent": True}),
        (BENCHMARK, {"bench": False}),
        (BENCHMARK, {"bench": True, "hidden_gpus": PCI_ADDRESSES[:1]}),
    ],
    ids=str,
)
def test_a_fault_stays_open_with_its_date_until_a_run_checks_it(store, subject, blind):
    found = Visit(-30, {subject}, bench=True).report()
    after(store, found)
    assert modproof("report", "--store", store, "--changes-only").returncode == 2

    node = after(store, Visit(-2, **blind), Visit(-1, **blind))
    (open_fault,) = [result for result in node["results"] if result["message"] == str(subject)]
    assert (open_fault["status"], open_fault["evidence"]["carried_from"][:10]) == ("fail", found.started[:10])
    text = modproof("report", "--store", store).stdout
    assert f"since {found.started[:10]}; last checked {found.started[:10]}" in text
    assert "mended" not in text + modproof("report", "--store", store, "--changes-only").stdout

    assert after(store, Visit(0, bench=True, boot=blind.get("boot", 1)))["exit"] == 0
    assert "mended" in modproof("report", "--store", store, "--changes-only").stdout


def test_a_module_that_was_removed_ends_its_faults(store):
    assert after(store, Visit(-2, {ZLIB}), Visit(-1, removed={ZLIB}))["exit"] == 0


@pytest.mark.parametrize("hider", ["GCC/13.2.0", "OpenMPI/*"])
def test_a_module_behind_a_broken_parent_or_an_unreadable_folder_is_not_gone(store, hider):
    child = replace(fault("root-missing", "OpenMPI/5"), parents=("GCC/13.2.0",), evidence={"tree": TREE})
    first = with_results(Visit(-3).report(), child)
    hidden = with_results(Visit(-2).report(), fault("modulefile-unreadable", hider))
    assert "fail root-missing" in after(store, first, hidden).causes
    assert after(store, Visit(-1))["exit"] == 0


def test_a_gpus_fault_does_not_leave_with_the_toolkit_that_showed_it(store):
    without_cuda = with_results(Visit(-2, removed={(TREE, CUDA)}).report(), without=("kernel", "profile"))
    assert after(store, Visit(-3, {PCI_ADDRESSES[0]}), without_cuda).causes == {"fail profile-failed"}
    another = [Result("profile", Status.PASS, "CUDA/12.8.0", gpu) for gpu in (0, 1)]
    later = with_results(Visit(-1, removed={(TREE, CUDA)}).report(), without=("kernel", "profile"))
    assert after(store, with_results(later, *another))["exit"] == 0


def test_a_gpu_is_known_by_its_pci_address(store):
    one_left = replace(Visit(-1).report(), gpus=(Gpu("NVIDIA H100", "9.0", 0, pci=PCI_ADDRESSES[1]),))
    assert after(store, Visit(-2, {PCI_ADDRESSES[0]}), one_left).causes == {"fail profile-failed"}


def test_a_site_check_named_like_a_benchmark_clears_no_benchmark(store):
    slow = with_results(Visit(-2).report(), fault("bench-slow", check="bench_nccl[all_reduce]"))
    assert (
        after(store, slow, with_results(Visit(-1).report(), Result("bench_mine", Status.PASS)))["exit"] == 2
    )


@pytest.mark.parametrize(
    ("first", "second", "header"),
    [
        (
            fault("bench-slow", check="bench_x"),
            Result("bench_x", Status.PASS, evidence={"held_against": []}),
            {},
        ),
        (
            fault("gpu-missing", check="gpus"),
            Result("gpus", Status.PASS),
            {"looked_at": LookedAt((TREE,), (TREE,))},
        ),
        (
            fault("device-files-denied", check="device_files"),
            Result("device_files", Status.PASS),
            {"user": "root"},
        ),
        (fault("lock-blocked", check="lock"), fault("timeout", status=Status.ERROR, check="lock"), {}),
    ],
    ids=["no reference", "no site file", "as root", "timed out"],
)
def test_a_run_that_could_not_have_found_the_fault_does_not_end_it(store, first, second, header):
    runs = (
        with_results(Visit(-2).report(), first),
        replace(with_results(Visit(-1).report(), second), **header),
    )
    assert f"fail {first.cause}" in after(store, *runs).causes


def test_counters_that_only_a_profile_showed_closed_need_a_profile(store):
    closed = replace(
        fault("counters-restricted", check="counters"), evidence={"open": False, "open_in_driver": True}
    )
    says_open = Result("counters", Status.PASS, evidence={"open": True, "open_in_driver": True})
    blind = with_results(Visit(-2, hidden_gpus=PCI_ADDRESSES).report(), says_open)
    assert after(store, with_results(Visit(-3).report(), closed), blind)["exit"] == 2
    assert after(store, with_results(Visit(-1).report(), says_open))["exit"] == 0


@pytest.mark.parametrize("cause", ["check-file-broken", "timeout"])
def test_a_broken_file_of_checks_stays_an_open_fault_until_it_runs(store, cause):
    ran = LookedAt((TREE,), (TREE,), site_file=True, check_files=("test_ours",))
    broken = with_results(Visit(-3).report(), fault(cause, status=Status.ERROR, check="test_ours"))
    assert after(store, replace(broken, looked_at=ran), Visit(-2))["exit"] == 3
    assert after(store, replace(Visit(-1).report(), looked_at=ran))["exit"] == 0


@pytest.mark.parametrize("step", [1, -1])
def test_runs_that_overlap_end_nothing_of_each_other(store, step):
    runs = [Visit(-1, {BENCHMARK}, bench=True), Visit(-0.999, bench=True)]
    assert after(store, *runs[::step]).causes == {"fail link-degraded"}


def test_a_node_with_only_a_partial_run_is_no_pass(store):
    assert after(store, Visit(0, only=CUDA)).causes == {"error stale-report"}
    assert (
        "last_check_timestamp_seconds{"
        not in modproof("report", "--store", store, "--format", "prometheus").stdout
    )


def test_moving_the_default_keeps_the_proofs_of_a_busy_gpu(store):
    busy = node_report(counters="busy")
    moved = tuple(replace(kit, default=kit.module == "CUDA/12.10.0") for kit in busy.toolkits)
    blocker = Key("profile", "CUDA/12.10.0", 0)
    waiting = Result.of("default_cuda", Status.BLOCKED, "gpu-busy", "in use", gpu=0, blocked_by=blocker)
    assert after(store, node_report(age=1), replace(busy, toolkits=moved).adding(waiting))["exit"] == 0
    upgraded = tuple(replace(kit, ncu="2026.1.0") for kit in busy.toolkits)
    assert after(store, replace(busy, toolkits=upgraded)).causes == {"error gpu-busy"}


def test_saved_reports_follow_the_same_rule(place):
    files = [
        saved(place / f"{number}.json", visit.report())
        for number, visit in enumerate([Visit(-2, {SITE_CHECK}), Visit(-1, site_checks=False), Visit(0)])
    ]
    assert [modproof("report", *some).returncode for some in (files[:2], files[1::-1], files[::-1])] == [
        2,
        2,
        0,
    ]


def test_an_empty_site_file_is_named(place):
    site = put(place / "site.yaml", "# nothing\n")
    done = modproof("report", saved(place / "r.json", node_report()), "--site", site, "--format", "json")
    assert f"{site} sets nothing" in done.stderr and json.loads(done.stdout)["verdict"] == "pass"


def bandwidth(value, *references, missed=None):
    figure = {"name": "copy", "cell": "GPU 0", "unit": "GB/s"}
    evidence = {"figures": [{**figure, "value": value}], "held_against": list(references)}
    if missed is None:
        return Result("bench_link", Status.PASS, evidence=evidence)
    evidence["missed_limits"] = [{**figure, "value": missed}]
    return replace(fault("bench-slow", check="bench_link"), evidence=evidence)


@pytest.mark.parametrize(
    ("again", "code"),
    [(bandwidth(49, "the link"), 2), (bandwidth(95, "the link"), 0), (bandwidth(49, "the baseline"), 0)],
    ids=["as slow", "fast", "with a new baseline"],
)
def test_a_slow_benchmark_is_compared_with_the_limit_that_it_missed(store, again, code):
    slow = with_results(Visit(-2).report(), bandwidth(49, "the baseline", missed=89))
    assert after(store, slow, with_results(Visit(-1).report(), again))["exit"] == code


@pytest.mark.parametrize(
    "blind", [{"hidden_gpus": PCI_ADDRESSES}, {"tree": OTHER_TREE}, {"silent": True}], ids=str
)
@pytest.mark.parametrize("rule", ["rules: {hopper: {min_cuda: 13}}", f"modules: {{{CUDA}: {{root: /opt}}}}"])
def test_an_inconclusive_run_fixes_nothing_that_the_current_site_file_finds(store, place, rule, blind):
    site = put(place / "site.yaml", rule)
    keep(store, Visit(-2).report())
    assert modproof("report", "--store", store, "--site", site, "--changes-only").returncode == 2
    run = Visit(-1, **blind).report()
    if "tree" in blind:  # The other tree meets the site file.
        run = replace(run, toolkits=(replace(run.toolkits[0], root="/opt", cuda="13.0"),))
    keep(store, run)
    done = modproof("report", "--store", store, "--site", site, "--changes-only")
    assert done.returncode == 2 and "mended" not in done.stdout


def test_a_site_check_is_not_fixed_with_a_gpu_hidden(store):
    assert after(store, Visit(-2, {SITE_CHECK}), Visit(-1, hidden_gpus=PCI_ADDRESSES[1:]))["exit"] == 2


@pytest.mark.parametrize(
    ("error", "corrected"),
    [
        ("check-skipped", Result.of("ours", Status.NOT_APPLICABLE, "not-applicable", "not here")),
        ("no-modules", Result("ours", Status.PASS, CUDA)),
        ("check-crashed", Result("ours[4]", Status.PASS)),
    ],
)
def test_correcting_a_site_check_ends_its_error(store, error, corrected):
    first = with_results(Visit(-2).report(), fault(error, status=Status.ERROR, check="ours"))
    assert after(store, first, with_results(Visit(-1).report(), corrected))["exit"] == 0


def test_a_site_check_of_format_1_is_ended_under_its_new_id_and_not_by_ours(store):
    old = replace(with_results(Visit(-3).report(), fault("check-failed", CUDA, check="nvcc")), looked_at=None)
    assert after(store, old, with_results(Visit(-2).report(), Result("nvcc", Status.PASS, CUDA)))["exit"] == 2
    assert after(store, with_results(Visit(-1).report(), Result("site.nvcc", Status.PASS, CUDA)))["exit"] == 0


def test_another_user_does_not_fix_what_the_first_could_not_read(store):
    denied = with_results(Visit(-2).report(), fault("permission-denied", "zlib/1.3"))
    assert after(store, denied, replace(Visit(-1).report(), user="daemon"))["exit"] == 2
