"""Turns results into a verdict and an exit code. The codes are those of Nagios."""

from __future__ import annotations

from collections.abc import Iterable

from modproof.results.report import NodeReport, Report
from modproof.results.result import FAULTS, Status

EXIT_CODES = {Status.PASS: 0, Status.WARN: 1, Status.FAIL: 2, Status.ERROR: 3}
UNKNOWN = EXIT_CODES[Status.ERROR]


def worst(statuses: Iterable[Status]) -> Status:
    """Returns the worst fault among these statuses, or a pass if there is no fault."""
    present = set(statuses)
    for status in FAULTS:
        if status in present:
            return status
    return Status.PASS


def node_verdict(node: NodeReport) -> Status:
    """Returns pass, warn, fail or error for one node.

    A blocked result counts as the result that blocks it, which is in the report too.
    """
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
    """Returns the worst verdict of any node. A report with no nodes is an error."""
    return worst(map(node_verdict, report.nodes)) if report.nodes else Status.ERROR


def exit_code(report: Report) -> int:
    """Returns the exit code for the report's verdict."""
    return EXIT_CODES[verdict(report)]


def _lacks_a_blocker(node: NodeReport) -> bool:
    """Returns whether some result is blocked by a fault that is not in the report."""
    problems = node.notable
    blockers = {problem.key for problem in problems if problem.status in (*FAULTS, Status.WAIVED)}
    return any(
        problem.status is Status.BLOCKED and problem.blocked_by not in blockers for problem in problems
    )
