"""The store among other writers, foreign files, wrong clocks and several spellings of a name."""

import multiprocessing
import os
import shutil
from datetime import timedelta

import pytest
from lab import put
from lab.command import nodes_of
from lab.in_process import modproof
from lab.reports import keep
from lab.world import BENCHMARK, SITE_CHECK, TREE, Visit

from modproof.base import clock

ZLIB = (TREE, "zlib/1.3")


@pytest.fixture
def store(place):
    return place / "store"


def causes(store, *args):
    nodes = nodes_of(modproof("report", "--store", store, "--format", "json", *args))
    return {name: node.causes for name, node in nodes.items()}


def save_together(store, barrier, visit, count):
    for number in range(count):
        barrier.wait(30)
        keep(store, visit.report(node=f"n{number}"))


def test_saves_at_the_same_moment_lose_nothing(store):
    keep(store, *(Visit(-5).report(node=f"n{number}") for number in range(20)))
    forking = multiprocessing.get_context("fork")
    barrier = forking.Barrier(2)
    visits = (Visit(-2, {BENCHMARK}, bench=True), Visit(-1))
    savers = [forking.Process(target=save_together, args=(store, barrier, visit, 20)) for visit in visits]
    for saver in savers:
        saver.start()
    for saver in savers:
        saver.join(60)
    assert [saver.exitcode for saver in savers] == [0, 0]
    assert list(causes(store).values()) == [{"fail link-degraded"}] * 20


def test_foreign_names_are_ignored(store):
    (first,) = keep(store, Visit(-2).report())
    shutil.copytree(first.parent, f"{first.parent}.bak")
    for folder in (
        first.parent,
        first.parent.parent,
        store / "nodes",
        store / "nodes/lab",
        store / "standing/lab/n1",
        store / "stacks",
    ):
        put(folder / "README", "ours")
    assert causes(store) == {"n1": set()}
    keep(store, Visit(-1, {ZLIB}).report())
    assert causes(store, "--prune", "0.001") == {"n1": {"fail modulefile-error"}}
    assert len(list(store.rglob("README"))) == 6


def test_a_copy_without_the_markers_has_the_same_open_faults(store):
    keep(
        store,
        Visit(-3, {SITE_CHECK}).report(),
        *(Visit(hour, site_checks=False).report() for hour in (-2, -1)),
    )
    shutil.rmtree(store / "standing")
    assert causes(store) == {"n1": {"fail check-failed"}}
    keep(store, Visit(0, site_checks=False).report())
    assert causes(store) == {"n1": {"fail check-failed"}}


def test_spellings_of_one_name_are_one_node(store):
    keep(store, Visit(-90, {SITE_CHECK, ZLIB}).report(node="N1"))
    keep(store, Visit(-80, site_checks=False).report(node="n1.cluster.example", cluster="LAB"))
    keep(store, Visit(-3, site_checks=False).report(cluster=None))
    assert causes(store) == {"n1": {"fail check-failed"}}
    keep(store, Visit(-2).report())
    keep(store, Visit(-1, site_checks=False).report())
    assert causes(store) == {"n1": set()}


def test_one_name_in_two_domains_is_two_nodes(store):
    keep(store, Visit(-2, {ZLIB}).report(node="n1.a.example"), Visit(-1).report(node="n1.b.example"))
    assert causes(store) == {"n1.a.example": {"fail modulefile-error"}, "n1.b.example": set()}


def test_a_renamed_cluster_is_named_as_the_cause(store):
    keep(store, Visit(-90).report(cluster="old"), Visit(-1).report(cluster="new"))
    done = modproof("report", "--store", store)
    assert done.returncode == 3 and "under cluster old, and since then under cluster new" in done.stdout
    assert modproof("retire", "--store", store, "--cluster", "old", "--cause", "stale-report").returncode == 0
    assert modproof("report", "--store", store).returncode == 0


def test_a_run_from_the_future_has_no_lasting_effect(store, monkeypatch):
    ahead = clock.now() + timedelta(days=3650)
    with monkeypatch.context() as patch:  # The node saves the run itself, by its own clock.
        patch.setattr(clock, "now", lambda: ahead)
        keep(store, Visit(0, {ZLIB}).report())
    later = keep(store, *(Visit(hour, boot=2).report() for hour in (-200, -100, -2, -1)))
    assert not any(str(ahead.year) in path.parent.name for path in later)
    assert causes(store, "--prune", "2") == {"n1": set()}
    assert set(store.glob("nodes/*/*/*/*")) == set(later[2:])
    assert str(ahead.year) not in modproof("report", "--store", store, "--format", "html").stdout


def test_changes_are_reported_again_if_the_record_of_the_last_mail_is_damaged(store):
    keep(store, Visit(-3).report(), Visit(-2, {ZLIB}).report(), Visit(-1, {ZLIB}).report())
    put(store / "told.json.gz", "junk")
    mails = [modproof("report", "--store", store, "--changes-only").stdout for _ in range(2)]
    assert "broke" in mails[0] and not mails[1]


@pytest.mark.parametrize(
    "harm", [os.unlink, lambda path: path.write_text("junk")], ids=["removed", "damaged"]
)
def test_losing_the_run_that_found_an_open_fault_is_an_error_until_it_is_retired(store, harm):
    source, _ = keep(store, Visit(-4, {SITE_CHECK}).report(), Visit(-3, site_checks=False).report())
    harm(source)
    keep(store, *(Visit(hour, site_checks=False).report() for hour in (-2, -1)))
    assert causes(store) == {"n1": {"error store-damaged"}}
    assert modproof("retire", "--store", store, "--cause", "store-damaged").returncode == 0
    assert causes(store) == {"n1": set()}


def test_a_save_removes_the_drafts_of_killed_writers(store):
    (run,) = keep(store, Visit(-2).report())
    old = [
        put(folder / ".x.json.gz.0123456789ab.tmp", "") for folder in (run.parent, store / "stacks", store)
    ]
    for draft in old:
        os.utime(draft, (0, 0))
    in_progress = put(run.parent / ".y.json.gz.0123456789ab.tmp", "")
    keep(store, Visit(-1.99).report())
    assert list(store.rglob("*.tmp")) == [in_progress]


def test_runs_that_another_spelling_replaced_do_not_come_back(store):
    keep(store, Visit(-3, {ZLIB}).report(cluster=None))
    keep(store, Visit(-2).report(cluster="a"))
    keep(store, Visit(-1).report(cluster="b"))
    done = modproof("report", "--store", store)
    assert done.returncode == 0 and "n1  (a)" in done.stdout and "n1  (b)" in done.stdout


def test_removing_one_marker_hides_no_fault(store):
    source, _ = keep(store, Visit(-3, {SITE_CHECK}).report(), Visit(-2, site_checks=False).report())
    (store / "standing/lab/n1" / source.name).unlink()
    assert causes(store) == {"n1": {"fail check-failed"}}
    keep(store, Visit(-1, site_checks=False).report())
    assert causes(store) == {"n1": {"fail check-failed"}}


def test_removing_the_latest_run_does_not_bring_back_the_pass_before_it(store):
    keep(store, Visit(-3).report(), Visit(-2, {ZLIB}).report())[1].unlink()
    assert causes(store) == {"n1": {"error store-damaged"}}
    keep(store, Visit(-1).report())
    assert causes(store) == {"n1": set()}


@pytest.fixture
def lost_its_newest(store):
    """Makes a store whose newest run is deleted. That run was partial, so the one before is still marked."""
    _, newest = keep(store, Visit(-4).report(), Visit(-3, {ZLIB}, only="zlib/1.3").report())
    newest.unlink()
    return store


def test_a_deleted_newest_run_is_an_error_until_a_complete_run(lost_its_newest):
    assert causes(lost_its_newest) == {"n1": {"error store-damaged"}}
    keep(lost_its_newest, Visit(-2, only="zlib/1.3").report())
    assert causes(lost_its_newest, "--prune", "0.001") == {"n1": {"error store-damaged"}}
    keep(lost_its_newest, Visit(-1).report())
    assert causes(lost_its_newest) == {"n1": set()}


def test_a_deleted_newest_run_can_be_retired(lost_its_newest):
    assert modproof("retire", "--store", lost_its_newest, "--cause", "store-damaged").returncode == 0
    assert causes(lost_its_newest) == {"n1": set()}


def test_a_node_whose_folder_is_deleted_is_reported_until_it_is_retired(store):
    keep(store, Visit(-2, {ZLIB}).report(), Visit(-2).report(node="n2"))
    shutil.rmtree(store / "nodes/lab/n1")
    assert causes(store) == {"n1": {"error store-damaged"}, "n2": set()}
    assert modproof("retire", "--store", store, "--cause", "store-damaged").returncode == 0
    assert causes(store) == {"n2": set()}


def test_no_step_of_a_save_looks_like_damage(store, place, monkeypatch):
    """Each copy is what another node would see at that moment, and what a crash would leave."""
    keep(store, Visit(-4).report())
    copies, rename = [], os.rename

    def copy_and_rename(*args, **kwargs):
        copies.append(shutil.copytree(store, place / f"copy{len(copies)}"))
        rename(*args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", copy_and_rename)
        keep(store, Visit(-3, {ZLIB}, only="zlib/1.3").report())
    seen = [causes(copy)["n1"] for copy in copies]
    assert seen[-4:] == [set(), set(), {"fail modulefile-error"}, {"fail modulefile-error"}]
    for copy in copies:
        keep(copy, Visit(-2, only="zlib/1.3").report())
        assert causes(copy) == {"n1": set()}
