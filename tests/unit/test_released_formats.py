"""Reports, stores and site files of every released format open with nothing lost."""

import json
import shutil
from dataclasses import replace

import pytest
from lab import DATA, put
from lab.command import nodes_of
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, silence
from lab.reports import saved as saved_report

from modproof.config.site import Site, load_site
from modproof.history.store import Store
from modproof.results.jsonform import read_report
from modproof.results.report import LookedAt
from modproof.results.result import Result, Status

FORMAT_1 = DATA / "format-1"
FORMAT_2 = DATA / "format-2"


def as_far_as(saved, opened):
    """Returns the data without the keys that were added after it was saved."""
    if isinstance(saved, dict):
        return {key: as_far_as(saved[key], opened[key]) for key in saved}
    if isinstance(saved, list) and len(saved) == len(opened):
        return list(map(as_far_as, saved, opened))
    return opened


def test_the_report_and_the_store_of_format_1_open_intact(place):
    (saved,) = json.loads((FORMAT_1 / "report.json").read_text())["nodes"]
    store = shutil.copytree(FORMAT_1 / "store", place / "store")
    for source in ([FORMAT_1 / "report.json"], ["--store", store]):
        (opened,) = nodes_of(modproof("report", *source, "--format", "json", "--max-age", "999999")).values()
        assert as_far_as(saved, opened) == saved
    assert modproof("report", "--store", store, "--max-age", "999999", "--changes-only").stdout == ""


def test_the_site_file_of_format_1_opens_intact(place):
    site = load_site(put(place / "site.yaml", (FORMAT_1 / "site.yaml").read_text()))
    assert [key for key, value in vars(site).items() if not value] == [
        "deep",
        "skip_checks",
        "store",
    ]  # Later keys.
    assert (site.module("CUDA/12.10.0").cuda, site.node("ra8-4").gpus, site.bench.tolerance_percent) == (
        "12.10",
        {"H100": 4},
        15,
    )


def opened_store(place, source):
    store = shutil.copytree(source, place / "store")
    return store, nodes_of(modproof("report", "--store", store, "--format", "json", "--max-age", "999999"))


def test_a_history_of_format_1_reads_as_that_release_reported_it_and_takes_new_runs(place):
    store, opened = opened_store(place, FORMAT_1 / "history")
    for saved in json.loads((FORMAT_1 / "history.json").read_text())["nodes"]:
        assert as_far_as(saved, opened[saved["node"]]) == saved
    assert "verified since" in modproof("docs", "--store", store, "--site", no_age_limit(place)).stdout

    keep(store, *(node_report(name, boot_id="boot-3") for name in opened))
    nodes = nodes_of(modproof("report", "--store", store, "--format", "json", "--prune", "1"))
    assert {name: node.causes for name, node in nodes.items() if node.causes} == {
        "benchmarked": {"fail bench-slow"}
    }


def no_age_limit(place):
    return put(place / "site.yaml", "report: {max_age_hours: 999999}")


def test_the_files_of_format_2_open_intact(place):
    (saved,) = json.loads((FORMAT_2 / "report.json").read_text())["nodes"]
    _, opened = opened_store(place, FORMAT_2 / "store")
    from_the_report = nodes_of(
        modproof("report", FORMAT_2 / "report.json", "--format", "json", "--max-age", "999999")
    )
    assert as_far_as(saved, opened["n1"]) == as_far_as(saved, from_the_report["n1"]) == saved
    assert opened["n1"].causes >= {"fail check-failed", "fail modulefile-error"}
    site = load_site(put(place / "site.yaml", (FORMAT_2 / "site.yaml").read_text()))
    assert [(waiver.module_globs, waiver.check, waiver.severity) for waiver in site.waivers] == [
        (("OldApp/*", "OldLib/1.2"), None, "warn"),
        (("R/4.3.2",), "programs", None),
    ]


def reopened(place, node):
    (node,) = read_report(saved_report(place / "report.json", node)).nodes
    return node


def test_a_run_of_format_1_gets_a_record_of_what_it_covered(place):
    (node,) = read_report(FORMAT_1 / "report.json").nodes
    assert node.looked_at == LookedAt(modulepath=("/srv/apps/m",), site_file=False, shared_ids=True)
    assert reopened(place, replace(node, cluster="lab", looked_at=None)).looked_at.site_file
    assert reopened(place, node) == node


def test_a_silent_node_and_a_doctors_report_stay_as_they_are(place):
    for node in (silence(0), node_report(toolkits={}, doctor=True)):
        assert reopened(place, node) == node


@pytest.mark.parametrize(
    ("sentence", "cause", "needs"),
    [
        ("site rule: Hopper needs 12.6", "rule-forbids", "12.6"),
        ("site rule: Volta needs 12.9 or older", "rule-forbids", "12.9 or older"),
        ("ncu 2025.3.1 does not support V100", "architecture-unsupported", None),
        ("CUDA 13.0 needs driver 580, and this one is 570", "driver-too-old", None),
    ],
)
def test_a_profile_of_format_1_gets_its_objection(place, sentence, cause, needs):
    tried = Result("profile", Status.PASS, "CUDA/12.6.0", 0, evidence={"unsupported": sentence})
    (profile,) = [each for each in reopened(place, node_report("n1", tried)).own if each.key == tried.key]
    assert profile.evidence["objection"] == {"cause": cause, "reason": sentence, "needs": needs}


def test_a_day_of_format_1_is_healthy_only_if_all_passed(place):
    store = Store(shutil.copytree(FORMAT_1 / "history", place / "store"), Site())
    days = [day for node in store.nodes() for day in store.history(node).memory.days.values()]
    assert {(day.verdict is Status.PASS, day.health) for day in days} == {(True, "pass"), (False, "n/a")}


def test_a_site_check_with_one_of_our_ids_is_ended_by_the_next_run_of_format_1(place):
    runs = [
        node_report("n1", fault("check-failed", check="scratch"), age=2),
        node_report("n1", Result("scratch", Status.PASS), age=1),
    ]
    files = [saved_report(place / f"{number}.json", run) for number, run in enumerate(runs)]
    assert modproof("report", files[0], "--max-age", "999").returncode == 2
    assert modproof("report", *files, "--max-age", "999").returncode == 0
