"""Builds the report of each node's current state, with today's site file applied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from modproof.base import clock
from modproof.base.nodesets import Hosts
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.merged_report import merged_report_of
from modproof.compliance.site_rules.odd_nodes import with_odd_nodes
from modproof.compliance.site_rules.policy import Policy
from modproof.compliance.waivers.applying import with_site_waivers
from modproof.config.site import Site
from modproof.history.memory import Memory
from modproof.history.names import NodeName, identity
from modproof.history.runs import History, Run
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport, Report
from modproof.results.result import Result, Status


def report_today(
    histories: Sequence[History], site: Site, now: datetime, max_age_hours: float | None = None
) -> Report:
    """Returns every node's current state, including nodes of the site file that have never reported."""
    max_age = timedelta(hours=max_age_hours or site.report.max_age_hours)
    policy = Policy(site)
    nodes = []
    for history in histories:
        if not history.runs:
            nodes.append(_placeholder_for_lost_runs(history))
            continue
        node = _with_policy_faults(history.runs, history, policy, site)
        errors = _lost_run_errors(history)
        if reason := why_stale(node, now, max_age):
            busy = Ledger(history.runs).too_busy
            if busy and clock.is_recent(busy.report.started, now, max_age):
                errors.append(
                    Result.of(
                        Check.FRESH, Status.ERROR, Cause.GPU_BUSY, f"{reason}; jobs have filled it since"
                    )
                )
            else:
                errors.append(_stale_error(reason, history, histories))
        nodes.append(node.adding(*errors))
    reported = Hosts(history.name for history in histories if belongs_to_site(history.cluster, site))
    for name in site.expected_nodes():
        if name not in reported:
            why = "it has never reported"
            nodes.append(NodeReport.unchecked(name, site.cluster, Check.REPORTED, Cause.NEVER_REPORTED, why))
    return with_site_waivers(with_odd_nodes(Report(tuple(nodes)), site), site, now)


def report_before(histories: Sequence[History], site: Site, now: datetime) -> Report:
    """Returns each node's state one run earlier, for the nodes that have an earlier run."""
    policy = Policy(site)
    nodes = []
    for history in histories:
        if history.runs and history.runs_before:
            node = _with_policy_faults(history.runs_before, history, policy, site)
            nodes.append(replace(node, node=name_of(history)))
    return with_site_waivers(with_odd_nodes(Report(tuple(nodes)), site), site, now)


def memories_of(histories: Sequence[History]) -> dict[str, Memory]:
    """Returns each node's memory, by the node's identity."""
    return {
        identity(NodeName(history.cluster, name_of(history))): history.memory
        for history in histories
        if history.runs
    }


def name_of(history: History) -> str:
    """Returns the node's name as its latest run spells it."""
    names = {run.report.node for run in history.runs}
    return Ledger(history.runs).latest.report.node if len(names) > 1 else min(names, default=history.name)


def why_stale(node: NodeReport, now: datetime, max_age: timedelta) -> str | None:
    """Returns why this report is too old or too incomplete to be a pass, or None."""
    age = now - clock.parse_time(node.started)
    if age > max_age:
        return f"last checked on {node.started[:10]}"
    if age < -clock.MAX_CLOCK_SKEW:
        return f"its report is dated {node.started[:10]}, in the future"
    if node.is_partial:
        return "only part of it has ever been checked"
    return None


def _with_policy_faults(runs: Sequence[Run], history: History, policy: Policy, site: Site) -> NodeReport:
    ledger = Ledger(runs, site)
    node = replace(merged_report_of(ledger), cluster=history.cluster, reused=False)
    return node.adding(*policy.problems(node, ledger)) if belongs_to_site(history.cluster, site) else node


def belongs_to_site(cluster: str | None, site: Site) -> bool:
    """Returns whether the site file is about this cluster."""
    return cluster is None or site.cluster is None or cluster.lower() == site.cluster.lower()


def store_damage(problem: object) -> Result:
    """Returns the error for a part of the store that could not be read."""
    return Result.of(Check.STORE, Status.ERROR, Cause.STORE_DAMAGED, str(problem))


def _lost_run_errors(history: History) -> list[Result]:
    """Returns an error for the first needed run that is damaged, or an empty list."""
    return [store_damage(problem) for problem in history.lost.values()][:1]


def _placeholder_for_lost_runs(history: History) -> NodeReport:
    (lost,) = _lost_run_errors(history)
    return NodeReport.unchecked(history.name, history.cluster, Check.STORE, Cause.STORE_DAMAGED, lost.message)


def _stale_error(reason: str, history: History, histories: Sequence[History]) -> Result:
    """Returns the error for a stale node, with a hint if the node now reports under another cluster.

    That usually means that the cluster was renamed.
    """
    stale = Result.of(Check.FRESH, Status.ERROR, Cause.STALE_REPORT, reason)
    for other in histories:
        if other.name == history.name and other.cluster and _last_heard(other) > _last_heard(history):
            old = f"cluster {history.cluster}" if history.cluster else "no cluster"
            return replace(
                stale,
                message=f"{reason} under {old}, and since then under cluster {other.cluster}",
                remedy="if the cluster was renamed, run modproof retire with --cause stale-report",
            )
    return stale


def _last_heard(history: History) -> str:
    return max((run.time or "" for run in history.runs), default="")
