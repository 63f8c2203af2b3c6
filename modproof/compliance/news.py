"""Today's report with what has changed, and the record of what --changes-only has told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from modproof.compliance.changes import Faults, compare, faults_by_node
from modproof.compliance.overview import Overview
from modproof.compliance.today import memories_of, report_before, report_today
from modproof.compliance.waivers import waiver_notes
from modproof.config.site import Site
from modproof.history.runs import History


@dataclass(frozen=True)
class News:
    """An overview, and the faults to compare the next one with."""

    overview: Overview
    faults: dict[str, Faults]


def news_of(
    histories: Sequence[History],
    site: Site,
    now: datetime,
    *,
    max_age_hours: float | None = None,
    told: Mapping[str, Faults] | None = None,
    first_runs_are_news: bool = False,
) -> News:
    """Compares today with what was `told`, or else with each node's previous run."""
    report = report_today(histories, site, now, max_age_hours)
    before = faults_by_node(report_before(histories, site, now).nodes) if told is None else told
    changes, faults = compare(before, report.nodes)
    if not (before or first_runs_are_news):
        changes = []
    return News(Overview(report, memories_of(histories), changes, waiver_notes(report, site, now)), faults)
