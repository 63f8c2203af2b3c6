"""Builds today's report, together with the changes that have not been reported yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from modproof.compliance.changes.comparison import Comparison
from modproof.compliance.changes.differences import Difference, differences_between
from modproof.compliance.changes.faults import compare, faults_by_node
from modproof.compliance.changes.last_notified import Notified
from modproof.compliance.changes.snapshots import Snapshot, snapshot_of
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.site_rules.current_report import memories_of, name_of, report_before, report_today
from modproof.compliance.summary.overview import Overview
from modproof.compliance.waivers.applying import EXPIRES_SOON, waiver_notes
from modproof.config.site import Site
from modproof.history.names import NodeName, identity
from modproof.history.runs import History


@dataclass(frozen=True)
class UnreportedChanges:
    """An overview with the changes, and the state to compare the next one with."""

    overview: Overview
    notified: Notified
    is_worth_a_mail: bool


def unreported_changes(
    histories: Sequence[History],
    site: Site,
    now: datetime,
    *,
    max_age_hours: float | None = None,
    notified: Notified | None = None,
    report_first_runs: bool = False,
) -> UnreportedChanges:
    """Compares today's state with `notified`, or with each node's previous run if that is None."""
    report = report_today(histories, site, now, max_age_hours)
    before = (
        faults_by_node(report_before(histories, site, now).nodes) if notified is None else notified.faults
    )
    changes, faults = compare(before, report.nodes)
    if not (before or report_first_runs):
        changes = []
    differences, snapshots = _differences(histories, notified or Notified())
    comparison = Comparison(changes, differences)
    notes = waiver_notes(report, site, now)
    last_days = {str(note.waiver.until) for note in notes if note.state == EXPIRES_SOON}
    has_new_notice = notified is not None and not last_days <= set(notified.last_days)
    return UnreportedChanges(
        Overview(report, memories_of(histories), comparison, notes),
        Notified(faults, snapshots, tuple(sorted(last_days))),
        is_worth_a_mail=comparison.has_changes or has_new_notice,
    )


def _differences(
    histories: Sequence[History], notified: Notified
) -> tuple[list[Difference], dict[str, Snapshot]]:
    """Returns the differences, and the snapshots to compare with next time."""
    pairs, snapshots = [], {}
    for history in histories:
        name = name_of(history)
        node = identity(NodeName(history.cluster, name))
        before = notified.snapshots.get(node)
        if before is None and history.runs_before:
            before = snapshot_of(Ledger(history.runs_before))
        now = snapshot_of(Ledger(history.runs)) if history.runs else Snapshot()
        snapshots[node] = now.filled_from(before) if before else now
        if before:
            pairs.append((name, before, now))
    return differences_between(pairs), snapshots
