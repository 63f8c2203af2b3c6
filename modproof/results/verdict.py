"""The one place where results become an exit code. The codes are Nagios's."""

from __future__ import annotations

from collections.abc import Iterable

from modproof.results.model import FAULTS, NodeReport, Report, Status

EXIT_CODES = {Status.PASS: 0, Status.WARN: 1, Status.FAIL: 2, Status.ERROR: 3}
UNKNOWN = EXIT_CODES[Status.ERROR]


def worst(statuses: Iterable[Status]) -> Status:
    present = set(statuses)
    return next((status for status in FAULTS if status in present), Status.PASS)


def node_verdict(node: NodeReport) -> Status:
    """Pass, warn, fail or error. A blocked result counts as its blocker, which is in the report too."""
    counts = node.counts
    statuses = {status for status, count in counts.items() if count}
    proved_nothing = not statuses - {Status.NOT_APPLICABLE, Status.BLOCKED}
    if proved_nothing or sum(counts.values()) < node.planned:
        statuses.add(Status.ERROR)
    elif Status.BLOCKED in statuses and worst(statuses) in (Status.PASS, Status.WARN):
        blockers = {each.key for each in node.notable if each.status in (*FAULTS, Status.WAIVED)}
        if any(each.status is Status.BLOCKED and each.blocked_by not in blockers for each in node.notable):
            statuses.add(Status.ERROR)
    return worst(statuses)


def verdict(report: Report) -> Status:
    return worst(map(node_verdict, report.nodes)) if report.nodes else Status.ERROR


def exit_code(report: Report) -> int:
    return EXIT_CODES[verdict(report)]
