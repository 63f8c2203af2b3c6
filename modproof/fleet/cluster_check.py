"""Runs `modproof sweep`: chooses the nodes, checks them, delivers the report and acts on it in Slurm."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TextIO

from modproof.base.errors import InputError
from modproof.base.progress import Progress, progress_display
from modproof.base.single_instance import single_instance
from modproof.base.text import one_line
from modproof.base.versions import natural_key
from modproof.compliance.site_rules.odd_nodes import with_odd_nodes
from modproof.compliance.waivers.applying import waived
from modproof.config.site import Site
from modproof.fleet import wire
from modproof.fleet.actions import act
from modproof.fleet.benchmarks import run_with_benchmarks
from modproof.fleet.decisions import Notice
from modproof.fleet.earlier_runs import EarlierRuns
from modproof.fleet.features import feature_settings
from modproof.fleet.known_gpus import read_gpu_counts
from modproof.fleet.known_nodes import KnownNodes
from modproof.fleet.node_states import NodeStates
from modproof.fleet.node_types import one_of_each_type
from modproof.fleet.plan import SweepPlan
from modproof.fleet.request import build_request
from modproof.fleet.rerun import EarlierRun, read_earlier_run
from modproof.fleet.routes import SlurmRouter, SshRouter, own_command
from modproof.fleet.selection import choose_nodes
from modproof.fleet.store_writer import StoreWriter
from modproof.fleet.sweep import Sweep, SweepSettings
from modproof.history.store import Store
from modproof.results.report import NodeReport, Report
from modproof.results.result import Status
from modproof.results.verdict import EXIT_CODES, UNKNOWN
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import SlurmNode
from modproof.system.signals import stoppable
from modproof.system.workers import Unknown

_MAX_NOTICE_LENGTH = 100_000  # A notice may name thousands of nodes.


def check_cluster(plan: SweepPlan, deliver: Callable[[Report], int], notice_stream: TextIO) -> int:
    """Runs a sweep and returns its exit code.

    `deliver` writes the report and returns the report's exit code.
    What was done in Slurm is then printed to `notice_stream`.
    """
    request = build_request(plan)
    changes_states = plan.drain_options.drain or plan.drain_options.resume
    states = _read_states(needed=bool(changes_states or plan.feature or plan.jobs))
    earlier = read_earlier_run(plan.rerun, plan.site)
    names = choose_nodes(plan, earlier)
    reused = earlier.reusable_reports(names, plan, states)
    reused_names = {node.node for node in reused}
    to_check = [name for name in names if name not in reused_names]

    with single_instance(bool(plan.store)):
        with stoppable() as budget, progress_display() as progress:
            writer = StoreWriter(Store(plan.store, plan.site), plan.options.timeout) if plan.store else None
            nodes = _known_nodes(names, to_check, states, plan, earlier, writer)
            settings = SweepSettings(plan.fanout, plan.run_time, plan.ssh_config, plan.wait)
            sweep = Sweep(_router(plan, progress), nodes, settings, plan.site.cluster, budget, progress)
            fresh = _check_nodes(to_check, request, plan, sweep, writer)
        report = _cluster_report([*reused, *fresh], plan.site)
        code = deliver(report)
        if budget.stopped:
            if changes_states:
                print("modproof: the sweep was stopped, so nothing was drained or resumed", file=sys.stderr)
            return code or UNKNOWN
        checked = [node for node in report.nodes if node.node not in reused_names]
        notices = _act_in_slurm(checked, report, plan, len(names))

    for notice in notices:
        print(one_line(notice.text, _MAX_NOTICE_LENGTH), file=notice_stream)
    return _exit_code(code, notices)


def _exit_code(report_code: int, notices: Sequence[Notice]) -> int:
    """Returns the sweep's exit code. A failed action in Slurm is an error, unless the report fails."""
    if report_code != EXIT_CODES[Status.FAIL] and any(notice.failed for notice in notices):
        return UNKNOWN
    return report_code


def _read_states(*, needed: bool) -> dict[str, SlurmNode]:
    """Returns the state of each node in Slurm.

    If Slurm cannot be asked, there are no states. If they are `needed`, this raises InputError instead, so
    that the sweep fails before any node is checked.
    """
    if needed:
        return slurm.read_nodes()
    with suppress(InputError):
        return slurm.read_nodes()
    return {}


def _known_nodes(
    names: Sequence[str],
    to_check: Sequence[str],
    states: dict[str, SlurmNode],
    plan: SweepPlan,
    earlier: EarlierRun,
    writer: StoreWriter | None,
) -> KnownNodes:
    """Returns what is known about the sweep's nodes. The store is read only for the nodes in `to_check`."""
    node_states = NodeStates(states, changing=bool(plan.jobs or plan.wait))
    deep = one_of_each_type(to_check, states, plan) if plan.deep_per_type else set()
    return KnownNodes(names, node_states, _gpus_last_seen(to_check, plan, earlier, writer), deep)


def _gpus_last_seen(
    names: Sequence[str], plan: SweepPlan, earlier: EarlierRun, writer: StoreWriter | None
) -> dict[str, int]:
    """Returns how many GPUs each node last had, from the store or else from the run that --rerun names."""
    if not (plan.store and writer):
        return dict(earlier.gpus_last_seen)
    counts = read_gpu_counts(plan.store, plan.site, names, plan.options.timeout)
    if isinstance(counts, Unknown):
        writer.give_up(counts.message)
        return {}
    return counts


def _check_nodes(
    names: Sequence[str], request: wire.Request, plan: SweepPlan, sweep: Sweep, writer: StoreWriter | None
) -> list[NodeReport]:
    """Returns a report for each of these nodes, and saves them if the plan has a store."""
    if plan.options.bench:
        reports = run_with_benchmarks(sweep, names, request, plan.site.bench.tolerance_percent, writer)
    else:
        reports = sweep.run(names, request, writer).reports
    if writer:
        # The writer's copy of a report has an error added if saving it failed.
        reports = {**reports, **writer.reports}
    return list(reports.values())


def _router(plan: SweepPlan, progress: Progress) -> SshRouter:
    program = plan.remote_command or own_command()
    if plan.jobs is None:
        return SshRouter(program)
    return SlurmRouter(program, plan.jobs, plan.run_time, lambda line: progress.say(one_line(line)))


def _cluster_report(nodes: Sequence[NodeReport], site: Site) -> Report:
    """Returns the cluster's report: the nodes sorted by name, with `odd-node` warnings and waivers."""
    in_order = sorted(nodes, key=lambda node: natural_key(node.node))
    compared = with_odd_nodes(waived(in_order, site), site)
    # The waivers are applied again, since one may cover an `odd-node` warning.
    return waived(compared.nodes, site)


def _act_in_slurm(
    checked: Sequence[NodeReport], report: Report, plan: SweepPlan, nodes_in_sweep: int
) -> list[Notice]:
    """Drains and resumes the nodes that were just checked, and returns the lines to show to the admin.

    With --features, the lines end with the settings for every node in `report`, including reused ones.
    """
    sources = tuple(dict.fromkeys(filter(None, (plan.store, plan.rerun))))
    history = EarlierRuns(sources, plan.site, plan.options)
    notices = act(checked, plan.drain_options, nodes_in_sweep, history.with_open_faults)
    if plan.feature:
        for line in feature_settings(history.profiling(report.nodes), plan.feature, slurm.read_nodes()):
            notices.append(Notice(line))
    return notices
