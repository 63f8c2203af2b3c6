"""Decides whether a missing tree of modules or software is a fault of the node or of the stack.

The health check runs on all nodes at once, so a wrong guess would drain them all. A node is blamed only on
evidence.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modproof.base.text import some
from modproof.engine.outcome import Problems
from modproof.observe.gaps import Gap
from modproof.results.causes import Cause, Scope
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Status


def report_lost_trees(
    what: str, gaps: Sequence[Gap], problems: Problems, evidence: dict[str, Any], *, is_most: bool
) -> None:
    """Reports a failure for each lost tree.

    `what` starts the message, with {} for the folders, as in "the module tree {}". `is_most` says that
    little of the stack is left without these trees.
    """
    maybe_retired, node_faults, stack_faults = [], [], []
    for gap in gaps:
        if gap.mount and gap.holds_little:
            # A forgotten line in /etc/fstab is on all nodes, and looks just like a mount that one node lost.
            maybe_retired.append(gap)
        elif gap.mount or (is_most and not gap.shared):
            node_faults.append(gap)
        else:
            stack_faults.append(gap)

    if maybe_retired:
        remedy = "mount it; if it is no longer used, remove its modules and its line in /etc/fstab"
        problems.add(_stack_fault(_message(what, maybe_retired), remedy))
    if node_faults:
        evidence[Evidence.LOST_MOUNTS] = list(dict.fromkeys(gap.point for gap in node_faults))
        problems.fail(Cause.TREE_MISSING, _message(what, node_faults))
        # A filesystem that is not mounted leaves an empty folder. Anything else may be a renamed tree.
        if not any(gap.may_be_a_mount for gap in node_faults):
            evidence[Evidence.MAY_BE_SHARED] = True
    if stack_faults:
        remedy = "restore the tree, or take it out of use; if it is a mount, list it in /etc/fstab"
        problems.add(_stack_fault(_message(what, stack_faults), remedy))


def _stack_fault(message: str, remedy: str) -> Problem:
    return Problem(Status.FAIL, Cause.TREE_MISSING, message, scope=Scope.STACK, remedy=remedy)


def _message(what: str, gaps: Sequence[Gap]) -> str:
    message = f"{what.format(some([gap.folder for gap in gaps]))} is empty, absent or unreadable"
    if mount_points := [gap.point for gap in gaps if gap.mount and gap.point != gap.folder]:
        message += f"; look at the mount {some(list(dict.fromkeys(mount_points)))}"
    return message
