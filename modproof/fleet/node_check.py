"""`modproof check` from start to end: checks this node, saves and delivers the report, and may drain it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from modproof.base.progress import progress_display
from modproof.base.single_instance import single_instance
from modproof.base.text import one_line
from modproof.compliance.waivers import waived
from modproof.config.plan import Plan
from modproof.engine.run import check_node
from modproof.fleet.store_writer import StoreWriter
from modproof.history.store import Store
from modproof.results.draining import grounds_to_drain
from modproof.results.model import NodeReport, Report
from modproof.system.signals import stoppable


@dataclass(frozen=True)
class SelfDrain:
    """The order for a node to drain itself if it is at fault."""

    drain_on: tuple[str, ...] = ()  # Profiling causes that also drain it.
    dry_run: bool = False


def check_this_node(
    plan: Plan, store: Path | None, drain: SelfDrain | None, deliver: Callable[[Report], int]
) -> int:
    """Checks this node and returns the exit code. `deliver` writes the report and returns that code."""
    with single_instance(bool(store), plan.node):
        with stoppable() as budget, progress_display() as progress:
            node = check_node(plan, budget, progress)
        if store:
            node = _save(node, store, plan)
        report = waived([node], plan.site)
        code = deliver(report)
    if drain and not budget.stopped:
        _drain_if_at_fault(report.nodes[0], drain)
    return code


def _save(node: NodeReport, store: Path, plan: Plan) -> NodeReport:
    """Saves the report within the run's deadline. Returns it, with an error added if the save failed."""
    timeout = plan.options.timeout
    if plan.options.deadline:
        time_left = plan.options.deadline - (node.seconds or 0)
        timeout = min(timeout, time_left)
    writer = StoreWriter(Store(store, plan.site), max(1.0, timeout))
    writer.add(node)
    writer.save()
    return writer.reports[node.node]


def _drain_if_at_fault(node: NodeReport, drain: SelfDrain) -> None:
    # A healthy node does not ask Slurm, so it never waits for a controller that is down.
    if not grounds_to_drain(node, drain.drain_on):
        return
    # Imported here so that the many runs which drain nothing start sooner.
    from modproof.fleet.actions import act
    from modproof.fleet.decisions import Orders

    orders = Orders(drain=True, drain_on=drain.drain_on, dry_run=drain.dry_run)
    for notice in act([node], orders, nodes_in_sweep=1):
        print(one_line(notice.text), file=sys.stderr)
