"""Finds the nodes of an earlier run for `sweep --rerun`, and which of them need not be checked again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from modproof.base import clock, nodesets, watchdog
from modproof.compliance.open_faults.gpu_count import gpus_last_seen
from modproof.compliance.open_faults.histories import read_histories
from modproof.compliance.site_rules.current_report import name_of, report_today
from modproof.config.site import Site
from modproof.config.skips import Skips
from modproof.fleet.plan import SweepPlan
from modproof.history.runs import History
from modproof.history.store import Store
from modproof.results.jsonform import read_report
from modproof.results.report import LookedAt, NodeReport
from modproof.results.result import Status
from modproof.results.verdict import node_verdict
from modproof.schedulers.slurm_nodes import SlurmNode


@dataclass(frozen=True)
class EarlierRun:
    """The current state of the nodes in a saved report or a store."""

    reports: Mapping[str, NodeReport]  # By node.
    gpus_last_seen: Mapping[str, int]

    def node_names(self) -> list[str]:
        """Returns the names of the nodes. Raises InputError if one is not a valid node name."""
        names: list[str] = []
        for name in self.reports:
            names += nodesets.expand(name)
        return names

    def reusable_reports(
        self, names: Sequence[str], plan: SweepPlan, states: Mapping[str, SlurmNode]
    ) -> list[NodeReport]:
        """Returns the earlier report of each node in `names` that need not be checked again."""
        reusable = []
        for name in names:
            report = self.reports.get(name)
            if report and _is_reusable(report, plan, states.get(name)):
                reusable.append(replace(report, reused=True))
        return reusable


def read_earlier_run(source: Path | None, site: Site) -> EarlierRun:
    """Returns this cluster's nodes in a JSON report or a store. With no source, there are none."""
    if source is None:
        return EarlierRun({}, {})
    histories = read_source(source, site)
    report = report_today(histories, site, clock.now())
    ours = [history for history in histories if site.cluster in (None, history.cluster)]
    return EarlierRun(
        {node.node: node for node in report.nodes if site.cluster in (None, node.cluster)},
        {name_of(history): gpus_last_seen(history) for history in ours},
    )


def read_source(source: Path, site: Site, also: Sequence[NodeReport] = ()) -> list[History]:
    """Returns each node's history from a JSON report or a store, with the runs in `also` added."""
    with watchdog.waiting_for(f"the earlier run in {source}"):
        is_store = source.is_dir()
    if is_store:
        return read_histories(Store(source, site), also)
    return read_histories(None, [*read_report(source).nodes, *also])


def _is_reusable(report: NodeReport, plan: SweepPlan, state: SlurmNode | None) -> bool:
    """Returns whether the report is a pass that is still valid and covers all that this sweep asks for."""
    if plan.drain_options.resume and state and state.out_of_service:
        return False  # Only a fresh run may resume a node.
    if _is_from_an_earlier_boot(report, plan, state) or not _covers_the_plan(report, plan):
        return False
    return report.complete and node_verdict(report) is Status.PASS


def _is_from_an_earlier_boot(report: NodeReport, plan: SweepPlan, state: SlurmNode | None) -> bool:
    """Returns whether the node has rebooted since the report, or --booted-after asks for a later boot."""
    if state and state.boot_time and state.boot_time > clock.parse_time(report.started).timestamp():
        return True
    return bool(plan.booted_after and (report.booted or "") <= plan.booted_after)


def _covers_the_plan(report: NodeReport, plan: SweepPlan) -> bool:
    """Returns whether the earlier run left out nothing that this sweep would check."""
    if plan.options.is_deep_under(plan.site) and not report.deep:
        return False
    seen = report.looked_at or LookedAt()
    skips = Skips.of(plan.site.skip_checks, plan.options.skip)
    if set(seen.excluded) - set(plan.options.exclude) or set(seen.skipped_checks) - set(skips.reasons):
        return False
    return not plan.options.bench or any(result.is_benchmark for result in report.own)
