"""The toolkits that a node has, each from the last run that saw it."""

from __future__ import annotations

from datetime import timedelta

from modproof.base import clock
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import View
from modproof.results.report import Toolkit


def installed_toolkits(ledger: Ledger, max_age: timedelta | None) -> dict[View, list[Toolkit]]:
    """The toolkits by the run that saw them. Runs on other trees than the site's are left out.

    A toolkit whose tree has left MODULEPATH is kept for `max_age`, since one such run proves little.
    """
    last_sight = ledger.last_sight
    if last_sight is None:
        return {}
    listed_at = clock.parse_time(last_sight.report.started)
    by_view: dict[View, list[Toolkit]] = {}
    for entry in ledger.toolkits:
        view, started = entry.view, entry.view.report.started
        is_recent = started >= last_sight.report.started or clock.is_recent(started, listed_at, max_age)
        if ledger.is_detour(view) or not (is_recent or view.tree_of(entry.result) in last_sight.modulepath):
            continue
        if toolkit := view.toolkit_at(entry.result.module_id):
            by_view.setdefault(view, []).append(toolkit)
    return by_view
