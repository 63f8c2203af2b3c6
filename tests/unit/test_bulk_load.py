"""When the loads of the fast path are trusted."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from lab.facts import failed_load, load, module, plan, session

from modproof.observe.modules.failure import Failure, FailureKind
from modproof.observe.modules.inputs import Inputs
from modproof.observe.modules.lmod_server import PlainLoadNeeded
from modproof.survey.modules import bulk_load

MODULES = [module(f"App{number}/1") for number in range(30)]
NAMES = [each.name for each in MODULES]


def broken(name):
    return failed_load(name, Failure(FailureKind.ERROR, "no"))


@pytest.fixture
def run(monkeypatch):
    """Returns a function that gives the bulk loader, its loads, and the names that it loaded plainly."""

    def run(fast=load, plain=load, modules=MODULES, is_lmod=True, **options):
        plainly = []

        def loader(_, runner=None, versions_of=None):
            def examine(order):
                plainly.extend(() if runner else order)
                return (fast if runner else plain)(order[-1])

            return SimpleNamespace(examine=examine)

        monkeypatch.setattr(bulk_load, "Loader", loader)
        context = SimpleNamespace(
            plan=plan(**options),
            session=session(is_lmod=is_lmod),
            job=lambda kind, work, steps: work,
            run_by_key=lambda label, jobs: {key: work() for key, work in jobs.items()},
        )
        bulk = bulk_load.BulkLoader(context, lambda _: (), is_for_reuse=False)
        return bulk, {found.name: each for found, each in bulk.load(modules).items()}, plainly

    return run


def test_one_plain_load_confirms_all_of_its_kind(run):
    bulk, loads, plainly = run()
    assert (bulk.fast_loads, len(loads), len(plainly)) == (30, 30, 1)


@pytest.mark.parametrize("why", [{"modules": MODULES[:5]}, {"is_lmod": False}, {"plain_loads": True}])
def test_where_the_fast_path_is_not_tried(run, why):
    bulk, loads, plainly = run(fast=broken, **why)
    assert bulk.fast_loads == 0 and list(loads) == plainly and all(each.clean for each in loads.values())


@pytest.mark.parametrize("plain", [broken, lambda name: load(name, digests=("names", "other values"))])
def test_a_clean_load_that_differs_ends_the_fast_path(run, plain):
    bulk, loads, plainly = run(fast=lambda name: load(name, digests=("names", "values")), plain=plain)
    assert (bulk.fast_loads, sorted(plainly)) == (0, sorted(NAMES))
    assert "differed on App" in bulk.plain_because and loads["App0/1"] == plain("App0/1")


@pytest.mark.parametrize(("names", "fast_loads"), [("names", 30), ("other names", 0)])
def test_a_load_that_reads_the_time_must_set_the_same_variables(run, names, fast_loads):
    def fast(name):
        return load(name, digests=("names", "values"), inputs=Inputs(varies="it asks for the time"))

    bulk, _, _ = run(fast=fast, plain=lambda name: replace(fast(name), digests=(names, "later")))
    assert bulk.fast_loads == fast_loads


def test_failures_are_sampled_and_all_are_repeated_if_one_differs(run):
    def fast(name):
        return broken(name) if name in NAMES[:10] else load(name)

    assert len(run(fast=fast, plain=fast)[2]) == 3
    bulk, loads, _ = run(fast=fast)
    assert bulk.fast_loads == 20 and all(each.clean for each in loads.values())


def test_what_the_fast_path_does_not_finish_is_loaded_plainly(run):
    def fast(name):
        if name == "App0/1":
            raise PlainLoadNeeded("it breaks")
        return failed_load(name, timed_out=True) if name == "App1/1" else load(name)

    bulk, loads, plainly = run(fast=fast)
    assert bulk.fast_loads == 28 and {"App0/1", "App1/1"} < set(plainly)
    assert all(each.clean for each in loads.values())
