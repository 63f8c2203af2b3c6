"""The second round of `sweep --bench`, with the nodes' answers given."""

from unittest import mock

from lab.reports import node_report

from modproof.config.plan import Options
from modproof.config.site import Site
from modproof.fleet import wire
from modproof.fleet.benchmarks import run_with_benchmarks
from modproof.fleet.store_writer import StoreWriter
from modproof.fleet.sweep import Answers
from modproof.history.store import Store
from modproof.results.result import Result, Status

REQUEST = wire.Request("MARK", Options(bench=True))


def measured(**speeds):
    reports = {}
    for name, speed in speeds.items():
        figure = {"name": "copy", "cell": "0", "value": speed, "unit": "GB/s"}
        reports[name] = node_report(name, Result("bench_copy", Status.PASS, evidence={"figures": [figure]}))
    return reports


def test_only_the_slow_node_measures_again_and_its_second_report_is_saved(place):
    first, second = measured(n1=50.0, n2=50.0, n3=20.0), measured(n3=49.0)
    sweep = mock.Mock()
    sweep.run.side_effect = [Answers(first, tuple(first)), Answers(second, tuple(second))]
    writer = StoreWriter(Store(place / "store", Site()), 60)

    reports = run_with_benchmarks(sweep, list(first), REQUEST, 10, writer)

    names, request = sweep.run.call_args.args
    assert names == ["n3"]
    assert [reference.value for reference in request.options.references] == [50.0]
    assert reports == writer.reports == {**first, **second}


def test_a_node_that_did_not_settle_is_reported_but_not_saved(place):
    first = measured(n1=50.0, n2=50.0)
    sweep = mock.Mock()
    sweep.run.side_effect = [Answers(first, ("n1",))]
    writer = StoreWriter(Store(place / "store", Site()), 60)

    assert run_with_benchmarks(sweep, list(first), REQUEST, 10, writer) == first
    assert list(writer.reports) == ["n1"]
