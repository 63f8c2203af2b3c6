"""Finds the toolkits that a node has, each from the last run that found it."""

from __future__ import annotations

from datetime import timedelta

from modproof.base import clock
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.results.report import Toolkit


def installed_toolkits(ledger: Ledger, max_age: timedelta | None) -> list[Toolkit]:
    """Returns the toolkits of `toolkits_by_run` as one list."""
    return [toolkit for found in toolkits_by_run(ledger, max_age).values() for toolkit in found]


def toolkits_by_run(ledger: Ledger, max_age: timedelta | None) -> dict[RunCoverage, list[Toolkit]]:
    """Returns the node's toolkits, grouped by the run that found them.

    Runs on other trees than the site's usual ones are ignored. A toolkit whose tree has left MODULEPATH is
    kept for `max_age`, since one run without the tree proves little.
    """
    last_stack_listing = ledger.last_stack_listing
    if last_stack_listing is None:
        return {}
    listed_at = clock.parse_time(last_stack_listing.report.started)
    by_run: dict[RunCoverage, list[Toolkit]] = {}
    for entry in ledger.toolkits:
        coverage, started = entry.coverage, entry.coverage.report.started
        is_recent = started >= last_stack_listing.report.started or clock.is_recent(
            started, listed_at, max_age
        )
        if ledger.used_other_trees(coverage) or not (
            is_recent or coverage.tree_of(entry.result) in last_stack_listing.modulepath
        ):
            continue
        if toolkit := coverage.toolkit_in(entry.result.module_id):
            by_run.setdefault(coverage, []).append(toolkit)
    return by_run
