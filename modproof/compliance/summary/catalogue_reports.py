"""Chooses the reports from which the catalogue of modules on the docs page is built."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from modproof.base import clock
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.merged_report import merged_report_of
from modproof.compliance.site_rules.current_report import name_of
from modproof.history.runs import History
from modproof.results.report import NodeReport


def catalogue_reports(
    histories: Sequence[History], now: datetime, max_age: timedelta | None
) -> list[NodeReport]:
    """Returns each node's state as of the last run that listed its modules.

    A stale node is included only if all nodes of its cluster are stale.
    """
    fresh: dict[str | None, list[NodeReport]] = defaultdict(list)
    stale: dict[str | None, list[NodeReport]] = defaultdict(list)
    for history in histories:
        ledger = Ledger(history.runs)
        if (listing := ledger.last_stack_listing) is None:
            continue
        # Earlier and partial runs count too, since their faults may still be open, as after a deep run.
        earlier = ledger.coverages[: ledger.coverages.index(listing) + 1]
        runs = []
        for coverage in ledger.coverages:
            if (coverage in earlier or coverage.report.is_partial) and not ledger.used_other_trees(coverage):
                runs.append(coverage.run)
        node = merged_report_of(Ledger(runs))
        is_fresh = clock.is_recent(listing.report.started, now, max_age) and not history.lost
        nodes = fresh if is_fresh else stale
        nodes[history.cluster].append(replace(node, node=name_of(history), cluster=history.cluster))
    return [node for nodes in {**stale, **fresh}.values() for node in nodes]
