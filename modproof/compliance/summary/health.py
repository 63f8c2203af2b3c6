"""Gives two separate verdicts: one for a node itself, and one for the software that all nodes share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from modproof.base.identity import ByIdentity
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.history.runs import Run
from modproof.results.busy import apart_from_busy_gpus, is_busy
from modproof.results.causes import Scope
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status
from modproof.results.stack_results import StackResults
from modproof.results.verdict import node_verdict, worst


def node_health(node: NodeReport) -> Status:
    """Returns the worst status among the faults of the node itself.

    Returns `n/a` if there is no such fault and a busy GPU is not yet proved. Returns `error` for a report
    that proves nothing.
    """
    if node_verdict(node) is Status.ERROR and Status.ERROR not in node.statuses:
        return Status.ERROR
    health = _worst_in(apart_from_busy_gpus(node), Scope.NODE)
    is_unproved = any(problem.status is Status.ERROR and is_busy(problem) for problem in node.own_notable)
    return Status.NOT_APPLICABLE if health is Status.PASS and is_unproved else health


def software_health(nodes: Sequence[NodeReport]) -> Status:
    """Returns the worst status among the faults of the stack.

    If no node has checked the stack, that counts as an error, so the answer is never a pass.
    """
    statuses = [_worst_in(node, Scope.STACK) for node in nodes]
    if not any(map(_has_checked_the_stack, nodes)):
        statuses.append(Status.ERROR)
    return worst(statuses)


def _worst_in(node: NodeReport, scope: Scope) -> Status:
    return worst([_worst_of(node.own_notable, scope), _worst_in_stack(ByIdentity(node.stack), scope)])


@lru_cache(maxsize=256)
def _worst_in_stack(shared: ByIdentity[StackResults], scope: Scope) -> Status:
    return _worst_of(shared.value.notable, scope)


def _worst_of(problems: Iterable[Result], scope: Scope) -> Status:
    return worst(problem.status for problem in problems if problem.scope is scope)


def _has_checked_the_stack(node: NodeReport) -> bool:
    """Returns whether this node's report is fresh and complete enough to show the state of the stack."""
    is_stale = any(problem.check == Check.FRESH for problem in node.own_notable)
    has_all_results = len(node.own) + len(node.stack.results) >= node.planned
    has_node_faults = _worst_in_stack(ByIdentity(node.stack), Scope.NODE) is not Status.PASS
    return (
        has_all_results and RunCoverage(Run(node)).has_listed_the_stack and not (is_stale or has_node_faults)
    )
