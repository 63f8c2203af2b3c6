"""`modproof sweep` from start to end: chooses the nodes, checks them, delivers the report and acts on it."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TextIO

from modproof.base.progress import Progress, progress_display
from modproof.base.single_instance import single_instance
from modproof.base.text import one_line
from modproof.base.versions import natural_key
from modproof.compliance.peers import with_odd_nodes
from modproof.compliance.waivers import waived
from modproof.config.site import Site
from modproof.fleet import wire
from modproof.fleet.actions import act
from modproof.fleet.benchmarks import run_with_benchmarks
from modproof.fleet.decisions import Notice, feature_settings
from modproof.fleet.holds import with_standing_faults
from modproof.fleet.plan import SweepPlan
from modproof.fleet.request import build_request
from modproof.fleet.rerun import read_earlier_run
from modproof.fleet.routes import SlurmRouter, SshRouter, own_command
from modproof.fleet.selection import choose_nodes
from modproof.fleet.store_writer import StoreWriter
from modproof.fleet.sweep import Sweep, SweepSettings
from modproof.history.store import Store
from modproof.results.model import NodeReport, Report, Status
from modproof.results.verdict import EXIT_CODES, UNKNOWN
from modproof.schedulers import slurm
from modproof.system.signals import stoppable
from modproof.system.workers import Budget

_MAX_NOTICE_LENGTH = 100_000  # A notice may name thousands of nodes.


def check_cluster(plan: SweepPlan, deliver: Callable[[Report], int], notice_stream: TextIO) -> int:
    """Runs a sweep and returns its exit code.

    `deliver` writes the report and returns the report's exit code.
    What was done in Slurm is then printed to `notice_stream`.
    """
    request = build_request(plan)
    changes_states = plan.orders.drain or plan.orders.resume
    states = {}
    if changes_states or plan.feature:
        states = slurm.read_nodes()  # If Slurm is out of reach, this fails before any node is checked.
    earlier = read_earlier_run(plan.rerun, plan.site)
    names = choose_nodes(plan, earlier)
    reused = earlier.reusable_reports(names, plan, states)
    reused_names = {node.node for node in reused}
    to_check = [name for name in names if name not in reused_names]

    with single_instance(bool(plan.store)):
        with stoppable() as budget, progress_display() as progress:
            fresh = _check_nodes(to_check, request, plan, budget, progress)
        report = _cluster_report([*reused, *fresh], plan.site)
        code = deliver(report)
        if budget.stopped:
            if changes_states:
                print("modproof: the sweep was stopped, so nothing was drained or resumed", file=sys.stderr)
            return code or UNKNOWN
        checked = [node for node in report.nodes if node.node not in reused_names]
        notices = act(checked, plan.orders, len(names), partial(with_standing_faults, plan=plan))
        if plan.feature:
            for line in feature_settings(report.nodes, plan.feature, slurm.read_nodes()):
                notices.append(Notice(line))

    for notice in notices:
        print(one_line(notice.text, _MAX_NOTICE_LENGTH), file=notice_stream)
    # An action that failed is an error, but a fault in the report outranks it.
    if code != EXIT_CODES[Status.FAIL] and any(notice.failed for notice in notices):
        return UNKNOWN
    return code


def _check_nodes(
    names: Sequence[str], request: wire.Request, plan: SweepPlan, budget: Budget, progress: Progress
) -> list[NodeReport]:
    """Returns a report for each of these nodes, and saves them if the plan has a store."""
    settings = SweepSettings(plan.fanout, plan.run_time, plan.ssh_config, plan.wait)
    sweep = Sweep(_router(plan, progress), settings, plan.site.cluster, budget, progress)
    writer = None
    if plan.store:
        writer = StoreWriter(Store(plan.store, plan.site), plan.options.timeout)

    if plan.options.bench:
        reports = run_with_benchmarks(sweep, names, request, plan.site.bench.tolerance_percent, writer)
    else:
        reports = sweep.run(names, request, writer).reports
    if writer:
        reports = {**reports, **writer.reports}  # The writer's copies say if a save failed.
    return list(reports.values())


def _router(plan: SweepPlan, progress: Progress) -> SshRouter:
    program = shlex.split(plan.remote_command or "") or own_command()
    if plan.jobs is None:
        return SshRouter(program)
    return SlurmRouter(program, plan.jobs, plan.run_time, lambda line: progress.say(one_line(line)))


def _cluster_report(nodes: Sequence[NodeReport], site: Site) -> Report:
    """Returns the nodes in order of name, with the odd ones pointed out and waivers applied."""
    in_order = sorted(nodes, key=lambda node: natural_key(node.node))
    compared = with_odd_nodes(waived(in_order, site), site)
    return waived(compared.nodes, site)  # Again, since a waiver may cover an odd-node warning.
