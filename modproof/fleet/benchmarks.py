"""Runs `sweep --bench`, with a second round for the nodes that are slower than others of the same type."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from modproof.fleet import wire
from modproof.fleet.store_writer import StoreWriter
from modproof.fleet.sweep import Sweep
from modproof.results.figures import Reference, slower_than_peers
from modproof.results.report import NodeReport


def run_with_benchmarks(
    sweep: Sweep,
    names: Sequence[str],
    request: wire.Request,
    tolerance_percent: float,
    writer: StoreWriter | None,
) -> dict[str, NodeReport]:
    """Checks the nodes with benchmarks, and returns every node's report by name.

    Which nodes are slow is known only once all have answered. The slow nodes then measure again, and compare
    their figures with those of the others. So nothing is saved until both rounds are over.
    """
    first = sweep.run(names, request)
    reports = dict(first.reports)
    finished = list(first.finished)

    slow, references = slower_than_peers(list(reports.values()), tolerance_percent)
    if slow:
        second = sweep.run(slow, _with_references(request, references))
        reports.update(second.reports)
        finished += second.finished

    if writer:
        for name in dict.fromkeys(finished):
            writer.add(reports[name])
        writer.save()
    return reports


def _with_references(request: wire.Request, references: Sequence[Reference]) -> wire.Request:
    options = dataclasses.replace(request.options, references=(*request.options.references, *references))
    return dataclasses.replace(request, options=options)
