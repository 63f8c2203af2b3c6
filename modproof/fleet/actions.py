"""Carries out in Slurm the decisions to drain and resume nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.fleet.decisions import Decision, Drain, Notice, Resume, decide_drains, decide_resumes
from modproof.fleet.drain_options import DrainOptions
from modproof.fleet.flapping import SelfResumes
from modproof.results.draining import as_flapping
from modproof.results.report import NodeReport
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import SlurmNode

_WithHistory = Callable[[Sequence[NodeReport]], Sequence[NodeReport]]


def act(
    nodes: Sequence[NodeReport], drain_options: DrainOptions, nodes_in_sweep: int, with_history: _WithHistory
) -> list[Notice]:
    """Drains and resumes nodes as the options allow, and returns the lines to show to the admin.

    `with_history` adds the open faults of earlier runs to the reports. Such a fault keeps a node from being
    resumed, but it does not drain a node.
    """
    notices = []
    only = nodes[0].node if len(nodes) == 1 else None  # For a single node, ask Slurm only about it.
    try:
        if drain_options.drain:
            for decision in decide_drains(nodes, slurm.read_nodes(only), drain_options, nodes_in_sweep):
                notices.append(_carry_out(decision, drain_options.dry_run))
        if drain_options.resume:
            notices += _resume_healthy_nodes(nodes, only, drain_options, with_history)
    except InputError as problem:
        notices.append(Notice(f"could not ask Slurm: {problem}", failed=True))
    return notices


def _resume_healthy_nodes(
    nodes: Sequence[NodeReport], only: str | None, drain_options: DrainOptions, with_history: _WithHistory
) -> list[Notice]:
    """Resumes the nodes that are healthy again, and returns the lines to show to the admin."""
    states = slurm.read_nodes(only)
    if held := {name for name, state in states.items() if state.out_of_service}:
        nodes = [
            *with_history([node for node in nodes if node.node in held]),
            *(node for node in nodes if node.node not in held),
        ]
        # Reading the history takes time, so the states are read again. A node that went out of service in the
        # meantime is ignored.
        states = {
            name: state
            for name, state in slurm.read_nodes(only).items()
            if name in held or not state.out_of_service
        }
    notices = []
    for decision in decide_resumes(nodes, states, drain_options):
        if isinstance(decision, Resume) and drain_options.decided_on_the_node:
            notices.append(_resume_unless_it_flaps(states[decision.nodes[0]], drain_options.dry_run))
        else:
            notices.append(_carry_out(decision, drain_options.dry_run))
    return notices


def _resume_unless_it_flaps(state: SlurmNode, dry_run: bool) -> Notice:
    """Resumes the node that we run on, unless it has resumed itself too often.

    In that case `node-flapping` is added to its reason, and a person must resume it.
    """
    try:
        resumes = SelfResumes.of(state.name)
        if resumes.are_too_many:
            notice = _drain(Drain((state.name,), as_flapping(state.given_reason)), dry_run)
            if not (dry_run or notice.failed):
                resumes.clear()
            return notice
        if not dry_run:
            resumes.add_one()
    except InputError as problem:
        return Notice(f"could not resume {state.name}: {problem}", failed=True)
    return _resume(Resume((state.name,)), dry_run)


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
        slurm.drain(decision.nodes, decision.reason, through_reboot=decision.through_reboot)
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
