"""Decides which nodes to drain and resume, and what features to give them. Doubt means: leave it."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.base.text import counted, some
from modproof.results.draining import (
    REASON_PREFIX,
    causes_in,
    checks_in,
    drain_reason,
    grounds_to_drain,
    is_in_doubt,
    unproven_checks,
)
from modproof.results.model import NodeReport, Result, Status
from modproof.schedulers import slurm
from modproof.schedulers.slurm import SlurmNode


@dataclass(frozen=True)
class Orders:
    drain: bool = False
    drain_on: tuple[str, ...] = ()
    max_percent: float = 25.0
    resume: bool = False
    resume_matching: re.Pattern[str] | None = None
    dry_run: bool = False


def act(nodes: Sequence[NodeReport], orders: Orders, asked_for: int) -> Iterator[tuple[bool, str]]:
    """Yields, for each step, whether it went well and what to tell the admin."""
    if orders.drain:
        yield from _drain(nodes, orders, asked_for)
    if orders.resume:
        yield from _resume(nodes, orders)


def _drain(nodes: Sequence[NodeReport], orders: Orders, asked_for: int) -> Iterator[tuple[bool, str]]:
    states = slurm.read_nodes()
    by_reason, amended, left = defaultdict(list), defaultdict(list), defaultdict(list)
    for node in nodes:
        if not (grounds := grounds_to_drain(node, orders.drain_on)):
            continue
        state = states.get(node.node)
        if state is None:
            left["Slurm knows no such node"].append(node.node)
        elif state.reason.startswith(REASON_PREFIX) and _adds_to(state.reason, grounds):
            amended[drain_reason(grounds, state.reason)].append(node.node)
        elif state.out_of_service or state.reason:
            left[f"already {state.state} ({state.reason})"].append(node.node)
        else:
            by_reason[drain_reason(grounds)].append(node.node)
    yield from ((True, f"not draining {nodesets.fold(names)}: {why}") for why, names in left.items())
    for reason, names in amended.items():
        yield _update(names, orders, "drain", f": {reason}", "State=DRAIN", f"Reason={reason}")
    count = sum(map(len, by_reason.values()))
    if count > max(1, asked_for * orders.max_percent / 100):
        share = f"{counted(count, 'node')} of {asked_for} is above {orders.max_percent:g}%"
        yield False, f"drained nothing: {share}; if that is meant, run again with --max-drain 100"
        return
    for reason, names in by_reason.items():
        yield _update(names, orders, "drain", f": {reason}", "State=DRAIN", f"Reason={reason}")


def _adds_to(reason: str, grounds: Sequence[Result]) -> bool:
    fresh = drain_reason(grounds, reason)
    return (causes_in(fresh), checks_in(fresh)) != (causes_in(reason), checks_in(reason))


def _resume(nodes: Sequence[NodeReport], orders: Orders) -> Iterator[tuple[bool, str]]:
    states, groups = slurm.read_nodes(), defaultdict(list)
    for node in nodes:
        if (state := states.get(node.node)) and state.out_of_service:
            groups[_why_held(node, state, orders)].append(node.node)
    for why, names in groups.items():
        yield (
            (True, f"not resuming {nodesets.fold(names)}: {why}")
            if why
            else _update(names, orders, "resume", "", "State=RESUME")
        )


def _why_held(node: NodeReport, state: SlurmNode, orders: Orders) -> str:
    ours = state.reason.startswith(REASON_PREFIX)
    if not ours and not (orders.resume_matching and orders.resume_matching.search(state.reason)):
        return f"its reason is not modproof's ({state.reason})"
    if is_in_doubt(node):
        return "its check was not complete and free of errors"
    # What it was drained for holds it, whether or not this sweep would drain for that.
    if grounds := grounds_to_drain(node, [*orders.drain_on, *causes_in(state.reason)]):
        return f"it fails with {grounds[0].cause}"
    if unproven := unproven_checks(node, state.reason):
        hint = "; add --bench" if unproven[0].startswith("bench_") else ""
        return f"it was drained for the check {some(unproven)}, which did not run to a pass{hint}"
    return ""


def _update(names: Sequence[str], orders: Orders, verb: str, detail: str, *settings: str) -> tuple[bool, str]:
    folded = nodesets.fold(names)
    if orders.dry_run:
        return True, f"would {verb} {folded}{detail}"
    try:
        slurm.command("scontrol", "update", f"NodeName={','.join(names)}", *settings)
    except InputError as problem:
        return False, f"could not {verb} {folded}: {problem}"
    return True, f"{verb.removesuffix('e')}ed {folded}{detail}"


def feature_settings(
    nodes: Sequence[NodeReport], feature: str, states: Mapping[str, SlurmNode]
) -> Iterator[str]:
    """Slurm replaces whole lists, so each line carries the node's other features too."""
    groups = defaultdict(list)
    for node in nodes:
        proved = bool(node.gpus) and len(node.profiled_gpus) == len(node.gpus)
        state = states.get(node.node)
        disproved = (
            node.complete
            and node.counts[Status.ERROR] == 0
            and not any(each.cause == "gpu-untested" for each in node.own)
        )
        if state and (proved or (disproved and feature in state.available_features)):
            lists = (state.available_features, state.active_features)
            available, active = (
                ",".join([*(name for name in each if name != feature), *[feature] * proved]) for each in lists
            )
            groups[not proved, available, active].append(node.node)
    for (dropping, available, active), names in sorted(groups.items()):
        folded = nodesets.fold(names)
        yield f"# profiling is {'not ' * dropping}proved; slurm.conf: NodeName={folded} Features={available}"
        # An active feature must be available at every step.
        for setting in (f"AvailableFeatures={available}", f"ActiveFeatures={active}")[
            :: -1 if dropping else 1
        ]:
            yield shlex.join(["scontrol", "update", f"NodeName={folded}", setting])
    if not groups:
        yield "# profiling is proved on no node"
