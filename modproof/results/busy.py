"""How reports treat a busy GPU: it is normal, so it is neither a pass nor a fault of the node."""

from __future__ import annotations

from dataclasses import replace

from modproof.results.causes import Cause
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status, unwaived
from modproof.results.verdict import node_verdict


def is_busy(problem: Result) -> bool:
    """Returns whether the result only says that a GPU was in use."""
    return problem.cause == Cause.GPU_BUSY and unwaived(problem).status in (Status.ERROR, Status.BLOCKED)


def was_too_busy_to_check(node: NodeReport) -> bool:
    """Returns whether the report is a placeholder for a node where Slurm had no room for the sweep's job."""
    return node.is_silent and any(map(is_busy, node.own))


def apart_from_busy_gpus(node: NodeReport) -> NodeReport:
    """Returns the report with each busy GPU marked as `n/a`. Use it to find what else is wrong."""
    if not any(map(is_busy, node.own_notable)):
        return node
    own = []
    for result in node.own:
        problems = [
            replace(problem, status=Status.NOT_APPLICABLE) if is_busy(problem) else problem
            for problem in result.problems
        ]
        own.append(Result.worst_of(problems))
    return replace(node, own=tuple(own))


def only_awaits_proof(node: NodeReport) -> bool:
    """Returns whether the node's verdict is `error` only because its GPUs were busy."""
    if node_verdict(node) is not Status.ERROR:
        return False
    if was_too_busy_to_check(node):
        return all(map(is_busy, node.own))
    return node_verdict(apart_from_busy_gpus(node)) is not Status.ERROR
