"""Decides which nodes to drain and resume.

Each decision is a pure function of the nodes' reports and their states in Slurm. If there is any doubt about
a node, its state is not changed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Union

from modproof.base import clock, nodesets
from modproof.base.text import counted, some
from modproof.compliance.open_faults.run_coverage import expected_gpus
from modproof.fleet.drain_options import DrainOptions
from modproof.results.busy import apart_from_busy_gpus
from modproof.results.causes import Cause
from modproof.results.draining import (
    REASON_PREFIX,
    causes_in,
    checks_in,
    drain_reason,
    grounds_to_drain,
    hung_gpu_checks,
    is_check_inconclusive,
    is_our_reason,
    needs_the_site_file,
    node_may_drain_itself_for,
    unproven_checks,
    why_node_may_not_drain_itself,
)
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status, unwaived
from modproof.schedulers.slurm_nodes import SlurmNode

_NOT_CHECKED_SINCE = "and no run has checked that again"
# The clocks may differ by this many seconds. Slurm's boot time comes from the controller's clock, and a
# report's time from the node's clock.
_CLOCK_SLACK = 5.0


@dataclass(frozen=True)
class Drain:
    """The decision to drain these nodes with this reason."""

    nodes: tuple[str, ...]
    reason: str
    through_reboot: bool = False  # The nodes are rebooting, so Slurm may clear an ordinary drain.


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
    nodes: Sequence[NodeReport],
    states: Mapping[str, SlurmNode],
    drain_options: DrainOptions,
    nodes_in_sweep: int,
) -> list[Decision]:
    """Returns what to do about the nodes that have a fault. Nodes with the same outcome share a decision."""
    not_drained = defaultdict(list)  # The node names, by the explanation for the admin.
    # The key of these two is the reason, and whether the drain must last through a reboot.
    already_out = defaultdict(list)
    in_service = defaultdict(list)
    for node in nodes:
        state = states.get(node.node)
        grounds = _faults_to_drain_for(node, state, drain_options)
        if not grounds:
            if shared := grounds_to_drain(node, drain_options.drain_on):
                not_drained[f"{why_node_may_not_drain_itself(shared[0])}, so a sweep must decide"].append(
                    node.node
                )
            continue
        if state is None:
            not_drained["Slurm knows no such node"].append(node.node)
            continue
        reason = _reason_to_set(state, grounds)
        if reason is None:
            not_drained[f"already {state.state} ({state.reason})"].append(node.node)
        elif state.out_of_service and not state.is_rebooting:
            already_out[reason, False].append(node.node)
        else:
            in_service[reason, state.is_rebooting].append(node.node)

    decisions: list[Decision] = []
    for why, names in not_drained.items():
        decisions.append(Notice(f"not draining {nodesets.fold(names)}: {why}"))
    # These nodes already take no jobs, so --max-drain does not apply to them.
    for (reason, through_reboot), names in already_out.items():
        decisions.append(Drain(tuple(names), reason, through_reboot))

    count = sum(len(names) for names in in_service.values())
    if count > max(1, nodes_in_sweep * drain_options.max_percent / 100):
        share = f"{counted(count, 'node')} of {nodes_in_sweep} is above {drain_options.max_percent:g}%"
        refusal = f"drained nothing: {share}; if that is meant, run again with --max-drain 100"
        decisions.append(Notice(refusal, failed=True))
    else:
        for (reason, through_reboot), names in in_service.items():
            decisions.append(Drain(tuple(names), reason, through_reboot))
    return decisions


def _faults_to_drain_for(
    node: NodeReport, state: SlurmNode | None, drain_options: DrainOptions
) -> list[Result]:
    """Returns the problems for which this run may drain the node."""
    grounds = grounds_to_drain(node, drain_options.drain_on)
    if drain_options.decided_on_the_node:
        grounds = [fault for fault in grounds if node_may_drain_itself_for(fault)]
    # An error never takes a node out of service. But a driver that hangs keeps a node that is starting from
    # coming into service.
    if state and (state.is_rebooting or state.is_waking):
        grounds += hung_gpu_checks(node)
    return grounds


def _reason_to_set(state: SlurmNode, grounds: Sequence[Result]) -> str | None:
    """Returns the reason to drain a node with, or None if it will stay out of service without a change."""
    given = state.given_reason
    loses_its_drain = state.is_rebooting and bool(state.next_state) and "FAIL" not in state.flags
    stays_out = state.is_drained and not loses_its_drain
    if is_our_reason(given):
        amended = drain_reason(grounds, given)
        is_the_same = causes_in(amended) == causes_in(given) and checks_in(amended) == checks_in(given)
        return None if stays_out and is_the_same else amended
    if stays_out:
        return None
    # A node that is only DOWN is drained too, because with ReturnToService=2 DOWN ends whenever slurmd
    # registers. If someone gave a reason for DOWN, that reason is kept.
    is_meant_to_stay_down = "DOWN" in state.next_state if state.is_rebooting else "DOWN" in state.flags
    if given and is_meant_to_stay_down:
        return given
    return drain_reason(grounds)


def decide_resumes(
    nodes: Sequence[NodeReport], states: Mapping[str, SlurmNode], drain_options: DrainOptions
) -> list[Decision]:
    """Returns what to do about the nodes that take no jobs. Nodes with the same outcome share a decision."""
    by_obstacle = defaultdict(list)  # An obstacle is a reason not to resume a node. Empty means none.
    in_maintenance = []
    for node in nodes:
        state = states.get(node.node)
        if state is None:
            continue
        if state.out_of_service or state.is_invalid:
            obstacles = [
                _obstacle_in_slurm(node, state),
                _obstacle_in_the_report(node, state.reason, drain_options),
                _obstacle_in_the_reason(state, drain_options),
            ]
            by_obstacle["; ".join(filter(None, obstacles))].append(node.node)
        if state.in_maintenance:
            in_maintenance.append(node.node)

    decisions: list[Decision] = []
    for obstacle, names in by_obstacle.items():
        if obstacle:
            decisions.append(Notice(f"not resuming {nodesets.fold(names)}: {obstacle}"))
        else:
            decisions.append(Resume(tuple(names)))
    if in_maintenance:
        decisions.append(
            Notice(f"a maintenance reservation holds {nodesets.fold(in_maintenance)} until it ends")
        )
    return decisions


def _obstacle_in_slurm(node: NodeReport, state: SlurmNode) -> str | None:
    """Returns why the node's state in Slurm forbids resuming it, or None."""
    if state.reboot_pending:
        return "a reboot is pending, and resuming would cancel it"
    if state.is_rebooting:
        return "it is rebooting, and its slurmd has not registered yet"
    if state.is_invalid:
        return "its slurmd found less than slurm.conf gives it; once that is fixed, restart slurmd"
    if state.boot_time and state.boot_time > clock.parse_time(node.started).timestamp() + _CLOCK_SLACK:
        return "it has rebooted since its check"
    return None


def _obstacle_in_the_report(node: NodeReport, reason: str, drain_options: DrainOptions) -> str | None:
    """Returns why the node's report forbids resuming it, or None. `reason` is its reason in Slurm."""
    # The causes that the node was drained for keep it drained, even if this run would not drain for them.
    grounds = grounds_to_drain(node, [*drain_options.drain_on, *causes_in(reason)])
    if fresh := [fault for fault in grounds if not fault.carried_from]:
        return f"it fails with {fresh[0].cause}"
    if causes_in(reason):
        # A busy GPU does not hold a node that modproof drained, since its jobs may run for days. The checks
        # in the reason must still pass, so a node with a broken GPU stays drained.
        node = apart_from_busy_gpus(node)
    return (
        _error_or_incomplete_run(node)
        or _earlier_failure(grounds)
        or _check_not_passed_again(node, reason)
        or _missing_expectation(node, reason, drain_options)
    )


def _error_or_incomplete_run(node: NodeReport) -> str | None:
    """Returns an obstacle if an earlier run's error is still open, or this run is incomplete or has one."""
    errors = [problem for problem in node.own_notable if unwaived(problem).status is Status.ERROR]
    for error in errors:
        if error.carried_from:
            day = error.carried_from[:10]
            return f"{error.check} had the error {error.cause} on {day}, {_NOT_CHECKED_SINCE}"
    if is_check_inconclusive(node):
        which = f" ({errors[0].cause})" if errors else ""
        return f"its check did not finish, or had an error{which}"
    return None


def _earlier_failure(grounds: Sequence[Result]) -> str | None:
    """Returns an obstacle if a failure from an earlier run is still open."""
    if grounds and (last_seen := grounds[0].carried_from):
        return f"it failed with {grounds[0].cause} on {last_seen[:10]}, {_NOT_CHECKED_SINCE}"
    return None


def _check_not_passed_again(node: NodeReport, reason: str) -> str | None:
    """Returns an obstacle if a check that the drain reason lists did not pass in this run."""
    unproven = unproven_checks(node, reason)
    if not unproven:
        return None
    hint = _hint_for_unproven_check(node, unproven[0])
    return f"it was drained for the check {some(unproven)}, which did not run to a pass{hint}"


def _hint_for_unproven_check(node: NodeReport, check: str) -> str:
    """Returns the end of a message with the likely reason why the check did not run, or an empty string."""
    if any(problem.cause == Cause.GPU_BUSY for problem in node.own_notable):
        return "; a GPU is busy"
    if any(Evidence.UNTESTED in result.evidence for result in node.own):
        return "; a GPU is hidden from this check"
    if node.node_only:
        return "; try without --node-only"
    if check.startswith("bench_"):
        return "; add --bench"
    return ""


def _missing_expectation(node: NodeReport, reason: str, drain_options: DrainOptions) -> str | None:
    """Returns why a pass proves nothing because the run did not know what the node should have, or None.

    For example, without a site file the check `driver` passes with any version of the driver.
    """
    if needs_the_site_file(reason) and node.looked_at and not node.looked_at.site_file:
        causes = [str(cause) for cause in causes_in(reason)]
        return f"it was drained for {some(causes)}, and this check had no site file"
    knows_its_gpus = any(any(expected_gpus(result).values()) for result in node.own)
    if drain_options.decided_on_the_node and Cause.GPU_MISSING in causes_in(reason) and not knows_its_gpus:
        return "nothing here says how many GPUs it should have, so a sweep must decide"
    return None


def _obstacle_in_the_reason(state: SlurmNode, drain_options: DrainOptions) -> str | None:
    """Returns why the node's reason in Slurm forbids resuming it, or None."""
    given = state.given_reason
    if drain_options.decided_on_the_node and (obstacle := _why_only_a_sweep_may_resume(state)):
        return obstacle
    if is_our_reason(given) or (
        drain_options.resume_matching and drain_options.resume_matching.search(state.reason)
    ):
        return None
    if given.startswith(REASON_PREFIX):
        return f"its reason has been edited ({state.reason})"
    if state.reboot_pending or state.is_rebooting or state.is_invalid:
        return None  # `_obstacle_in_slurm` holds the node, and its message already explains this reason.
    return _obstacle_in_a_foreign_reason(state, drain_options)


def _why_only_a_sweep_may_resume(state: SlurmNode) -> str | None:
    """Returns why a node in this state may not resume itself, although a sweep may resume it, or None."""
    given = state.given_reason
    if Cause.NODE_FLAPPING in causes_in(given):
        return "it has failed and returned too often; once that is fixed, run modproof sweep --resume"
    if "DOWN" in state.flags and is_our_reason(given):
        # Our reason has replaced Slurm's own, as after a reboot with nextstate=DOWN. Slurm would keep even a
        # healthy node down.
        return "Slurm also has it down, so only modproof sweep --resume returns it"
    return None


def _obstacle_in_a_foreign_reason(state: SlurmNode, drain_options: DrainOptions) -> str | None:
    """Returns the obstacle for a reason that modproof did not write, or None if --resume-rebooted applies."""
    see = "see sweep" if drain_options.decided_on_the_node else "see"
    if state.had_invalid_registration:
        # Since Slurm 23.02.7 this reason replaces any other, so it may have replaced ours.
        what_slurm_did = "drained it"
    elif state.reason and not state.given_reason and not state.is_drained:
        # The reason has only Slurm's own remarks. That proves nothing for a drained node: a second reboot
        # replaces the reason, so an admin may have drained the node.
        what_slurm_did = "has it down"
    elif drain_options.resume_matching:
        return f"its reason ({state.reason}) does not match '{drain_options.resume_matching.pattern}'"
    else:
        return f"its reason is not modproof's ({state.reason}); {see} --resume-matching"
    if drain_options.resume_rebooted:
        return None
    return f"Slurm {what_slurm_did} ({state.reason}); {see} --resume-rebooted"
