"""Carries out in Slurm the decisions to drain and resume nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.fleet.decisions import Decision, Drain, Notice, Orders, Resume, decide_drains, decide_resumes
from modproof.results.model import NodeReport
from modproof.schedulers import slurm

_WithHistory = Callable[[Sequence[NodeReport]], Sequence[NodeReport]]


def act(
    nodes: Sequence[NodeReport], orders: Orders, nodes_in_sweep: int, with_history: _WithHistory = list
) -> list[Notice]:
    """Drains and resumes nodes as ordered, and returns what to tell the admin.

    `with_history` adds to reports the faults of earlier runs. Those hold a node, and do not drain one.
    """
    notices = []
    if orders.drain:
        for decision in decide_drains(nodes, slurm.read_nodes(), orders, nodes_in_sweep):
            notices.append(_carry_out(decision, orders.dry_run))
    if orders.resume:
        states = slurm.read_nodes()
        out_of_service = [node for node in nodes if node.node in states and states[node.node].out_of_service]
        for decision in decide_resumes(with_history(out_of_service), states, orders):
            notices.append(_carry_out(decision, orders.dry_run))
    return notices


def _carry_out(decision: Decision, dry_run: bool) -> Notice:
    if isinstance(decision, Drain):
        return _drain(decision, dry_run)
    if isinstance(decision, Resume):
        return _resume(decision, dry_run)
    return decision


def _drain(decision: Drain, dry_run: bool) -> Notice:
    names = nodesets.fold(decision.nodes)
    if dry_run:
        return Notice(f"would drain {names}: {decision.reason}")
    try:
        slurm.drain(decision.nodes, decision.reason)
    except InputError as problem:
        return Notice(f"could not drain {names}: {problem}", failed=True)
    return Notice(f"drained {names}: {decision.reason}")


def _resume(decision: Resume, dry_run: bool) -> Notice:
    names = nodesets.fold(decision.nodes)
    if dry_run:
        return Notice(f"would resume {names}")
    try:
        slurm.resume(decision.nodes)
    except InputError as problem:
        return Notice(f"could not resume {names}: {problem}", failed=True)
    return Notice(f"resumed {names}")
