"""Runs `modproof check`: checks this node, saves and delivers the report, and acts on it in Slurm."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from modproof.base.progress import progress_display
from modproof.base.single_instance import single_instance
from modproof.base.text import one_line
from modproof.compliance.waivers.applying import waived
from modproof.config.plan import Plan
from modproof.engine.run import check_node
from modproof.fleet.drain_options import DrainOptions
from modproof.fleet.known_gpus import read_gpu_counts
from modproof.fleet.store_writer import StoreWriter
from modproof.history.store import Store
from modproof.results.causes import Cause
from modproof.results.draining import grounds_to_drain, hung_gpu_checks
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport, Report
from modproof.schedulers import slurm
from modproof.system.signals import stoppable
from modproof.system.workers import Unknown


def check_this_node(
    plan: Plan, store: Path | None, drain_options: DrainOptions, deliver: Callable[[Report], int]
) -> int:
    """Checks this node and returns the exit code. `deliver` writes the report and returns that code."""
    with single_instance(bool(store), plan.node):
        writer = None
        if store:
            plan, writer = _open_store(plan, store)
        with stoppable() as budget, progress_display() as progress:
            node = check_node(plan, budget, progress)
        if writer:
            node = _save(node, writer, plan)
        report = waived([node], plan.site)
        code = deliver(report)
    if not budget.stopped:
        _act_in_slurm(report.nodes[0], drain_options, plan)
    return code


def _open_store(plan: Plan, store: Path) -> tuple[Plan, StoreWriter]:
    """Returns the plan with the node's last GPU count from the store, and a writer for that store.

    The time for reading the store is taken off the plan's deadline.
    """
    options, began = plan.options, time.monotonic()
    writer = StoreWriter(Store(store, plan.site), options.timeout)
    timeout = min(options.timeout, max(1.0, options.deadline / 5)) if options.deadline else options.timeout
    counts = read_gpu_counts(store, plan.site, [plan.node], timeout)
    if isinstance(counts, Unknown):
        writer.give_up(counts.message)
    else:
        options = replace(options, gpus_last_seen=counts[plan.node])
    if options.deadline:
        options = replace(options, deadline=max(0.001, options.deadline - (time.monotonic() - began)))
    return replace(plan, options=options), writer


def _save(node: NodeReport, writer: StoreWriter, plan: Plan) -> NodeReport:
    """Saves the report within the run's deadline. Returns it, with an error added if the save failed."""
    if plan.options.deadline:
        time_left = plan.options.deadline - (node.seconds or 0)
        writer.timeout = max(1.0, min(writer.timeout, time_left))
    if plan.options.store and (mount := _lost_mount_above(plan.options.store, node)):
        writer.give_up(f"nothing was written, since {mount} seems not to be mounted")
    writer.add(node)
    writer.save()
    return writer.reports[node.node]


def _lost_mount_above(store: Path, node: NodeReport) -> str | None:
    """Returns a folder above the store that seems to have lost its mount, or None.

    This run found that folder empty or gone, although no mount table lists it.
    """
    for result in node.own:
        if result.cause == Cause.TREE_MISSING:
            for mount in result.evidence.get(Evidence.LOST_MOUNTS, ()):
                if store.is_relative_to(mount):
                    return str(mount)
    return None


def _act_in_slurm(node: NodeReport, drain_options: DrainOptions, plan: Plan) -> None:
    """Drains or resumes this node as the options allow, and prints what was done."""
    is_at_fault = bool(grounds_to_drain(node, drain_options.drain_on) or hung_gpu_checks(node))
    drain_options = replace(drain_options, drain=drain_options.drain and is_at_fault)
    if not (drain_options.drain or drain_options.resume):
        return
    # These are imported here, so that the many runs which change nothing start sooner.
    from modproof.fleet.actions import act
    from modproof.fleet.earlier_runs import EarlierRuns
    from modproof.fleet.identity import why_not_this_machine

    def with_open_faults(held: Sequence[NodeReport]) -> list[NodeReport]:
        """Adds the open faults from the store, which knows the node by our name for it and not by Slurm's."""
        earlier = EarlierRuns(tuple(filter(None, [plan.options.store])), plan.site, plan.options)
        return [replace(earlier.with_open_faults([node])[0], node=other.node) for other in held]

    slurm.use_own_cluster()
    in_slurm = replace(node, node=slurm.name_of_this_node(node.node))
    if plan.options.node_name and (objection := why_not_this_machine(in_slurm.node)):
        print(f"not draining or resuming {in_slurm.node}: {objection}", file=sys.stderr)
        return
    for notice in act([in_slurm], drain_options, 1, with_open_faults):
        print(one_line(notice.text), file=sys.stderr)
