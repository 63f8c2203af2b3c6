"""modproof retire"""

import pytest
from lab import put
from lab.in_process import modproof
from lab.reports import keep
from lab.world import BENCHMARK, SITE_CHECK, TREE, Visit


@pytest.fixture
def store(place):
    """Makes a store of two nodes, each with two faults that the last run did not check."""
    visits = (Visit(-3, {SITE_CHECK, BENCHMARK}, bench=True), Visit(-2, site_checks=False))
    keep(place / "store", *(visit.report(node=node) for node in ("n1", "n2") for visit in visits))
    return place / "store"


def report_of(store, *args):
    return modproof("report", "--store", store, *args)


def test_it_ends_only_what_is_selected_and_calls_nothing_fixed(store):
    report_of(store, "--changes-only")
    done = modproof("retire", "--store", store, "--check", f"test_{SITE_CHECK}", "--nodes", "n1")
    assert done.stdout.startswith(f"retired on n1 of lab: check-failed: {SITE_CHECK}")
    text = report_of(store).stdout
    assert f"n2: {SITE_CHECK}" in text and f"n[1-2]: {BENCHMARK}" in text and "mended" not in text
    assert modproof("retire", "--store", store, "--cluster", "lab").returncode == 0
    mail = report_of(store, "--changes-only")
    assert (mail.returncode, mail.stdout) == (0, "")


def test_a_retired_fault_stays_retired_until_it_is_found_again(store):
    modproof("retire", "--store", store, "--nodes", "n[1-2]")
    keep(store, Visit(-1, site_checks=False).report())
    assert report_of(store, "--prune", "0.001").returncode == 0
    keep(store, Visit(0, {SITE_CHECK}).report())
    assert report_of(store).returncode == 2


def test_a_dry_run_lists_and_changes_nothing(store):
    before = report_of(store).stdout
    assert modproof("retire", "--store", store, "--dry-run").stdout.count("would retire on n[1-2]") == 2
    assert report_of(store).stdout == before


def test_a_fault_that_the_last_run_found_cannot_be_retired(store):
    keep(store, Visit(-1, {(TREE, "zlib/1.3")}).report())
    done = modproof("retire", "--store", store, "--module", "zlib/*")
    assert done.returncode == 3 and "fixed or waived" in done.stderr


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ((), "say what to retire"),
        (("--cause", "bench-slw"), "'bench-slow'"),
        (("--nodes", "n[1"), "not a node set"),
    ],
)
def test_a_mistake_retires_nothing(store, args, says):
    done = modproof("retire", "--store", store, *args)
    assert (done.returncode, report_of(store).returncode) == (3, 2) and says in done.stderr


def test_a_stale_node_is_forgotten_only_by_that_cause_and_is_still_expected(place):
    store = place / "store"
    keep(store, Visit(-100, {SITE_CHECK}).report(), Visit(-1).report(node="n2"))
    assert modproof("retire", "--store", store, "--nodes", "n1").returncode == 3
    assert modproof("retire", "--store", store, "--cause", "stale-report").returncode == 0
    assert report_of(store).returncode == 0
    assert "never-reported" in report_of(store, "--site", put(place / "site.yaml", "nodes: {n1: }")).stdout
    keep(store, Visit(0, site_checks=False).report())
    assert report_of(store).returncode == 0
