"""A published page never gets worse because a run was inconclusive."""

import json
from dataclasses import replace

import pytest
from lab import put
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, saved
from lab.world import CUDA, OTHER_TREE, PCI_ADDRESSES, TREE, Visit

from modproof.config.site import Site
from modproof.render.docs.cells import predicted_cell
from modproof.results.report import Toolkit
from modproof.results.result import Result, Status
from modproof.results.stack_results import split

MARKERS = "<!-- modproof:begin -->\n<!-- modproof:end -->\n"
INCONCLUSIVE = [
    {"unmounted": True},
    {"cut_short": True},
    {"silent": True},
    {"hidden_gpus": PCI_ADDRESSES},
    {"busy": True, "boot": 2},
    {"only": "zlib/1.3"},
]


def without_cuda(visit):
    report = visit.report()
    own, stack = split(result for result in report.results if result.module != CUDA)
    return replace(report, own=own, stack=stack, toolkits=(), planned=len(own) + len(stack.results))


def cells(*args, model="H100"):
    toolkits = json.loads(modproof("docs", "--format", "json", *args).stdout)["clusters"][0]["toolkits"]
    return {row["module"] or row["cuda"]: row["profiling"][model]["text"] for row in toolkits}


@pytest.fixture
def page(place):
    keep(place / "store", Visit(-5).report())
    page = put(place / "cuda.md", MARKERS)
    assert modproof("docs", "--store", place / "store", "--update", page).returncode == 0
    assert "verified since" in page.read_text()
    return page


@pytest.mark.parametrize("blind", [*INCONCLUSIVE[1:4], {"busy": True}, INCONCLUSIVE[5]], ids=str)
def test_with_a_store_the_last_conclusive_run_counts(place, page, blind):
    keep(place / "store", *(Visit(hour, **blind).report() for hour in (-3, -2, -1)))
    assert modproof("report", "--store", place / "store", "--prune", "0.001").stdout
    assert modproof("docs", "--store", place / "store", "--update", page, "--check").returncode == 0


@pytest.mark.parametrize("blind", INCONCLUSIVE, ids=str)
def test_with_inconclusive_runs_alone_the_page_is_left_as_it_is(place, page, blind):
    before, report = page.read_text(), Visit(-1, **blind).report()
    keep(place / "new-store", report)
    for source in ([saved(place / "blind.json", report)], ["--store", place / "new-store"]):
        done = modproof("docs", *source, "--update", page)
        assert (done.returncode, page.read_text()) == (3, before)
        assert "n1" in done.stderr or "H100" in done.stderr


def test_a_run_on_other_trees_removes_no_toolkit_and_a_real_removal_does(place, page):
    keep(place / "store", without_cuda(Visit(-3, tree=OTHER_TREE)))
    assert modproof("docs", "--store", place / "store", "--update", page, "--check").returncode == 0
    keep(place / "store", without_cuda(Visit(-2, tree=TREE)))
    assert modproof("docs", "--store", place / "store", "--update", page).returncode == 0
    assert "CUDA" not in page.read_text()


def test_a_real_failure_is_published(place, page):
    keep(
        place / "store", Visit(-2, set(PCI_ADDRESSES)).report(), Visit(-1, hidden_gpus=PCI_ADDRESSES).report()
    )
    assert cells("--store", place / "store") == {CUDA: "does not work (profile-failed)"}


@pytest.mark.parametrize(
    ("change", "is_verified"), [({"unmounted": True}, True), ({"busy": True, "boot": 2}, False)]
)
def test_the_only_node_can_leave_the_page_and_its_toolkits_stay(place, page, change, is_verified):
    keep(place / "store", *(Visit(hour, **change).report() for hour in (-3, -2, -1)))
    assert modproof("docs", "--store", place / "store", "--update", page).returncode == 0
    text = page.read_text()
    assert CUDA in text and "n1" not in text and ("verified since" in text) == is_verified


def test_a_waived_warning_changes_nothing(place):
    warning = fault("ncu-not-on-path", "CUDA/12.6.0", Status.WARN, check="ncu")
    note = {"waiver": {"was": "warn", "until": "2999-01-01"}}
    waived = replace(warning, status=Status.WAIVED, evidence=note)
    reports = [
        saved(place / f"{result.status.value}.json", node_report("n1", result))
        for result in (warning, waived)
    ]
    assert cells(reports[0]) == cells(reports[1])
    assert all("4 of 4 modules working" in modproof("report", report).stdout for report in reports)


def test_an_unknown_limit_never_reads_as_support():
    on_volta, on_hopper = cells(model="Volta"), cells(model="Hopper")
    assert [on_volta[cuda] for cuda in ("12.9.1", "13.4.1", "13.5.0")] == [
        "supported, not tested",
        "not supported",
        "not supported",
    ]
    assert on_hopper["13.5.0"] == "supported, not tested"
    assert predicted_cell(Toolkit("CUDA/14.0.0", cuda="14.0.0"), 90, Site()).text == "not tested"


def test_the_footer_names_what_really_stopped_the_profile(place):
    old = Result.of(
        "profile", Status.NOT_APPLICABLE, "architecture-unsupported", "too old", module="CUDA/11", gpu=0
    )
    text = modproof("report", saved(place / "r.json", node_report("n1", old, counters="closed"))).stdout
    assert text.endswith("profiling was not tested: closed\n")


def test_a_page_loses_the_proof_of_a_node_that_has_stopped_answering(place):
    keep(place / "store", Visit(-40).report(), Visit(-1, silent=True).report())
    page = put(place / "cuda.md", MARKERS.replace("\n", "\nverified since 2026-01-01\n", 1))
    assert modproof("docs", "--store", place / "store", "--update", page).returncode == 0
    assert "verified since" not in page.read_text()


def test_a_node_that_never_answered_does_not_freeze_the_page(place, page):
    keep(place / "store", Visit(-2, silent=True).report(node="n2"), without_cuda(Visit(-1)))
    assert modproof("docs", "--store", place / "store", "--update", page).returncode == 0


def test_a_stale_node_keeps_no_removed_toolkit_on_the_page(place):
    keep(place / "store", Visit(-90).report(node="down"), Visit(-90).report(), without_cuda(Visit(-1)))
    assert cells("--store", place / "store") == {}


def test_a_run_on_other_trees_publishes_nothing(place, page):
    staged = Visit(-1, tree=OTHER_TREE).report()
    keep(place / "store", replace(staged, toolkits=(replace(staged.toolkits[0], module="CUDA/13.0.0"),)))
    assert modproof("docs", "--store", place / "store", "--update", page, "--check").returncode == 0


def test_counters_that_the_site_closes_are_no_failure_after_a_run_without_its_file(place):
    site = put(place / "site.yaml", "nodes: {n1: {profiling: closed}}")
    report = saved(place / "r.json", node_report("n1", counters="closed"))
    assert cells(report, "--site", site)[CUDA] == "closed by site policy"
