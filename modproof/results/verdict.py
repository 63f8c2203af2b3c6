"""The one place where results become an exit code. The codes are Nagios's."""

from __future__ import annotations

from collections.abc import Iterable

from modproof.results.report import NodeReport, Report
from modproof.results.result import FAULTS, Status

EXIT_CODES = {Status.PASS: 0, Status.WARN: 1, Status.FAIL: 2, Status.ERROR: 3}
UNKNOWN = EXIT_CODES[Status.ERROR]


def worst(statuses: Iterable[Status]) -> Status:
    """The worst fault among these statuses, or else a pass."""
    present = set(statuses)
    for status in FAULTS:
        if status in present:
            return status
    return Status.PASS


def node_verdict(node: NodeReport) -> Status:
    """Pass, warn, fail or error. A blocked result counts as its blocker, which is in the report too."""
    statuses = node.statuses
    found = worst(statuses)
    if found in (Status.FAIL, Status.ERROR):
        return found
    proved_nothing = statuses <= {Status.NOT_APPLICABLE, Status.BLOCKED}
    lacks_results = len(node.own) + len(node.stack.results) < node.planned
    if proved_nothing or lacks_results or (Status.BLOCKED in statuses and _lacks_a_blocker(node)):
        return Status.ERROR
    return found


def verdict(report: Report) -> Status:
    """The worst verdict of any node. A report of no nodes is an error."""
    return worst(map(node_verdict, report.nodes)) if report.nodes else Status.ERROR


def exit_code(report: Report) -> int:
    """The exit code for the report's verdict."""
    return EXIT_CODES[verdict(report)]


def _lacks_a_blocker(node: NodeReport) -> bool:
    problems = node.notable
    blockers = {problem.key for problem in problems if problem.status in (*FAULTS, Status.WAIVED)}
    return any(
        problem.status is Status.BLOCKED and problem.blocked_by not in blockers for problem in problems
    )
