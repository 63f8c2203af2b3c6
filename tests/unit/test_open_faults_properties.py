"""Random histories of one node, compared with a plain record of what each run really checked."""

import random
from dataclasses import replace
from datetime import timedelta
from itertools import groupby

import pytest
from lab.reports import keep
from lab.world import CUDA, MODULES, OTHER_TREE, PCI_ADDRESSES, RUN_SECONDS, SUBJECTS, TREE, Visit

from modproof.base import clock
from modproof.compliance.open_faults.histories import read_histories, save_run
from modproof.compliance.site_rules.current_report import report_today
from modproof.config.site import Site
from modproof.history.pruning import prune
from modproof.history.store import Store
from modproof.results.result import Result, Status
from modproof.results.verdict import exit_code

SEEDS = range(40)
NOW = clock.now()
KINDS = (
    {},
    {},
    {"bench": True},
    {"bench": True, "hidden_gpus": PCI_ADDRESSES[:1]},
    {"bench": True, "busy": True},
    {"hidden_gpus": PCI_ADDRESSES},
    {"site_checks": False},
    {"tree": OTHER_TREE},
    {"only": CUDA},
    {"only": MODULES[1], "bench": True},
    {"unmounted": True},
    {"cut_short": True},
    {"silent": True},
)
SKEWS = (timedelta(minutes=-10), timedelta(days=-1100), timedelta(days=3650))


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def history(seed, *, skewed):
    """Generates visits in their true order. Some overlap the one before."""
    chance = random.Random(seed)
    visits, hour, boot = [], -100.0, 1
    for _ in range(chance.randint(2, 12)):
        kind = chance.choice(KINDS)
        overlaps = visits and not (visits[-1].silent or kind.get("silent")) and chance.random() < 0.2
        hour += RUN_SECONDS / 3600 / 4 if overlaps else 3
        boot += not overlaps and chance.random() < 0.2
        broken = {subject for subject in SUBJECTS if chance.random() < 0.25}
        removed = {(TREE, MODULES[2])} if chance.random() < 0.2 else ()
        skew = chance.choice(SKEWS) if skewed and chance.random() < 0.3 else timedelta()
        visits.append(Visit(hour, broken, removed, boot=boot, skew=skew, **kind))
    return visits


def shuffled_within_boots(visits, seed):
    """Shuffles the runs within each boot.

    A run is saved when it ends, so no run of one boot is saved after a run of the next.
    """
    chance = random.Random(seed)
    shuffled = []
    for _, alike in groupby(visits, key=lambda visit: visit.boot):
        alike = list(alike)
        shuffled += chance.sample(alike, len(alike))
    return shuffled


def stored(top, visits, monkeypatch):
    store = Store(top, Site())
    for visit in visits:
        last_hour = max(other.hour for other in visits if other.boot == visit.boot)
        saved_at = NOW + timedelta(hours=last_hour + 1.5)
        with monkeypatch.context() as patch:
            patch.setattr(clock, "now", lambda saved_at=saved_at: saved_at)
            save_run(store, visit.report(NOW))
    return Store(top, Site())


def today(store=None, visits=()):
    return report_today(read_histories(store, [visit.report(NOW) for visit in visits]), Site(), NOW, 1e6)


def failures_in(report):
    (node,) = report.nodes
    return {problem.message for problem in node.notable if problem.status is Status.FAIL}


def never_checked_again(visits):
    subjects = set()
    for visit in visits:
        later = [other for other in visits if other.hour >= visit.hour + RUN_SECONDS / 3600]
        subjects |= visit.failures - set().union(*(other.looked_at for other in later))
    return set(map(str, subjects))


@pytest.mark.parametrize("skewed", [False, True], ids=["true clocks", "wrong clocks"])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_failure_ends_without_a_check_and_the_order_of_saves_changes_nothing(
    place, monkeypatch, seed, skewed
):
    visits = history(seed, skewed=skewed)
    store = stored(place / "in-order", visits, monkeypatch)
    report = today(store)
    assert failures_in(report) >= never_checked_again(visits)
    if never_checked_again(visits):
        assert exit_code(report) == 2

    shuffled = today(stored(place / "shuffled", shuffled_within_boots(visits, seed), monkeypatch))
    assert (failures_in(shuffled), exit_code(shuffled)) == (failures_in(report), exit_code(report))

    prune(store, NOW + timedelta(days=1))
    assert today(Store(place / "in-order", Site())) == report


@pytest.mark.parametrize("seed", SEEDS)
def test_with_true_clocks_any_order_of_saves_keeps_every_failure(place, monkeypatch, seed):
    visits = history(seed, skewed=False)
    shuffled = random.Random(seed).sample(visits, len(visits))
    keep(place / "store", *(visit.report(NOW) for visit in shuffled))
    assert failures_in(today(Store(place / "store", Site()))) >= never_checked_again(visits)
    in_order = today(stored(place / "in-order", visits, monkeypatch))
    assert failures_in(today(visits=shuffled)) == failures_in(in_order)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_check_of_everything_ends_every_fault(place, monkeypatch, seed):
    visits = history(seed, skewed=True)
    last = Visit(-1, bench=True, boot=visits[-1].boot + 1)
    store = stored(place / "store", [*visits, replace(last, hour=-2, tree=OTHER_TREE), last], monkeypatch)
    assert exit_code(today(store)) == 0
    assert len(list(place.glob("store/standing/*/*/2*"))) <= 3


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_runs_that_cover_the_same_things_do_not_pile_up(place, kind):
    dead_alias = Result.of("defaults", Status.FAIL, "default-broken", "an alias leads nowhere")
    keep(place / "store", Visit(-50, set(SUBJECTS), bench=True).report())
    for hour in range(-40, -30):
        report = Visit(hour, set(SUBJECTS), **kind).report()
        keep(place / "store", report if report.is_silent else report.adding(dead_alias))
    assert len(list(place.glob("store/standing/*/*/2*"))) <= 2
