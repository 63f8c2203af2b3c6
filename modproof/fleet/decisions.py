"""Decides which nodes to drain and resume, and which features to give them.

Each decision is a pure function of the nodes' reports and their states in Slurm.
A node about which there is doubt is left as it is.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Union

from modproof.base import nodesets
from modproof.base.text import counted, some
from modproof.results.draining import (
    REASON_PREFIX,
    causes_in,
    checks_in,
    drain_reason,
    grounds_to_drain,
    is_in_doubt,
    is_our_reason,
    unproven_checks,
)
from modproof.results.model import NodeReport, Result, Status
from modproof.schedulers.slurm import FeatureChange, SlurmNode

_UNSEEN = "and no run has looked at that again"


@dataclass(frozen=True)
class Orders:
    """What the admin allows to be done in Slurm."""

    drain: bool = False
    drain_on: tuple[str, ...] = ()  # Profiling causes that also drain a node.
    max_percent: float = 25.0  # If more of the nodes would be drained, none is.
    resume: bool = False
    resume_matching: re.Pattern[str] | None = None  # Reasons of others that may be resumed too.
    dry_run: bool = False


@dataclass(frozen=True)
class Drain:
    """The decision to drain these nodes with this reason."""

    nodes: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Resume:
    """The decision to return these nodes to service."""

    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Notice:
    """A line for the admin. `failed` means that something that was asked for was not done."""

    text: str
    failed: bool = False


Decision = Union[Drain, Resume, Notice]


def decide_drains(
    nodes: Sequence[NodeReport], states: Mapping[str, SlurmNode], orders: Orders, nodes_in_sweep: int
) -> list[Decision]:
    """Returns what to do about the nodes that are at fault. Nodes that are alike share a decision."""
    left_alone = defaultdict(list)  # By explanation.
    to_amend = defaultdict(list)  # By reason.
    to_drain = defaultdict(list)  # By reason.
    for node in nodes:
        grounds = grounds_to_drain(node, orders.drain_on)
        if not grounds:
            continue
        state = states.get(node.node)
        if state is None:
            left_alone["Slurm knows no such node"].append(node.node)
        elif amended := _amended_reason(state.reason, grounds):
            to_amend[amended].append(node.node)
        elif state.out_of_service or state.reason:
            left_alone[f"already {state.state} ({state.reason})"].append(node.node)
        else:
            to_drain[drain_reason(grounds)].append(node.node)

    decisions: list[Decision] = []
    for why, names in left_alone.items():
        decisions.append(Notice(f"not draining {nodesets.fold(names)}: {why}"))
    # These are drained already, so the limit does not apply to them.
    for reason, names in to_amend.items():
        decisions.append(Drain(tuple(names), reason))

    count = sum(len(names) for names in to_drain.values())
    if count > max(1, nodes_in_sweep * orders.max_percent / 100):
        share = f"{counted(count, 'node')} of {nodes_in_sweep} is above {orders.max_percent:g}%"
        refusal = f"drained nothing: {share}; if that is meant, run again with --max-drain 100"
        decisions.append(Notice(refusal, failed=True))
    else:
        for reason, names in to_drain.items():
            decisions.append(Drain(tuple(names), reason))
    return decisions


def _amended_reason(reason: str, grounds: Sequence[Result]) -> str | None:
    """Returns our reason with the new causes and checks added. None if it is not ours, or nothing is new."""
    if not is_our_reason(reason):
        return None
    amended = drain_reason(grounds, reason)
    if causes_in(amended) == causes_in(reason) and checks_in(amended) == checks_in(reason):
        return None
    return amended


def decide_resumes(
    nodes: Sequence[NodeReport], states: Mapping[str, SlurmNode], orders: Orders
) -> list[Decision]:
    """Returns what to do about the nodes that are out of service. Nodes that are alike share a decision."""
    by_obstacle = defaultdict(list)
    for node in nodes:
        state = states.get(node.node)
        if state and state.out_of_service:
            by_obstacle[_obstacle_to_resuming(node, state.reason, orders)].append(node.node)

    decisions: list[Decision] = []
    for obstacle, names in by_obstacle.items():
        if obstacle is None:
            decisions.append(Resume(tuple(names)))
        else:
            decisions.append(Notice(f"not resuming {nodesets.fold(names)}: {obstacle}"))
    return decisions


def _obstacle_to_resuming(node: NodeReport, reason: str, orders: Orders) -> str | None:
    """Returns why the node must stay out of service, or None if it may be resumed."""
    is_matched = orders.resume_matching is not None and orders.resume_matching.search(reason)
    if not is_our_reason(reason) and not is_matched:
        flaw = "has been edited" if reason.startswith(REASON_PREFIX) else "is not modproof's"
        return f"its reason {flaw} ({reason})"
    for problem in node.own_notable:
        if problem.status is Status.ERROR and problem.carried_from:
            return f"{problem.check} had the error {problem.cause} on {problem.carried_from[:10]}, {_UNSEEN}"
    if is_in_doubt(node):
        return "its check was not complete and free of errors"
    # The causes that it was drained for keep it drained, even if this sweep would not drain for them.
    grounds = grounds_to_drain(node, [*orders.drain_on, *causes_in(reason)])
    if grounds and (last_seen := grounds[0].carried_from):
        return f"it failed with {grounds[0].cause} on {last_seen[:10]}, {_UNSEEN}"
    if grounds:
        return f"it fails with {grounds[0].cause}"
    unproven = unproven_checks(node, reason)
    if unproven:
        hint = "; add --bench" if unproven[0].startswith("bench_") else ""
        return f"it was drained for the check {some(unproven)}, which did not run to a pass{hint}"
    return None


def feature_settings(nodes: Sequence[NodeReport], feature: str, states: Mapping[str, SlurmNode]) -> list[str]:
    """Returns a script that adds the feature where profiling is proved, and removes it where disproved."""
    by_change = defaultdict(list)
    for node in nodes:
        state = states.get(node.node)
        if state is None:
            continue
        if _profiles_on_every_gpu(node):
            by_change[FeatureChange.adding(feature, state)].append(node.node)
        elif feature in state.available_features and _was_fully_checked(node):
            by_change[FeatureChange.removing(feature, state)].append(node.node)
    if not by_change:
        return ["# profiling is proved on no node"]

    lines = []
    for change, names in sorted(by_change.items()):
        finding = "not proved" if change.removes else "proved"
        lines.append(f"# profiling is {finding}; slurm.conf: {change.config_line(names)}")
        lines += change.commands(names)
    return lines


def _profiles_on_every_gpu(node: NodeReport) -> bool:
    return bool(node.gpus) and len(node.profiled_gpus) == len(node.gpus)


def _was_fully_checked(node: NodeReport) -> bool:
    if not node.complete or node.counts[Status.ERROR]:
        return False
    return not any(result.cause == "gpu-untested" for result in node.own)
