"""Holds each node's latest standing against the site file, as of now."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from modproof.base import clock
from modproof.base.nodesets import Hosts
from modproof.base.versions import natural_key
from modproof.compliance.changes import Change, identity
from modproof.compliance.peers import with_odd_nodes
from modproof.compliance.policy import Policy
from modproof.compliance.waivers import apply_waivers, covers
from modproof.config.site import Site, Waiver
from modproof.history.memory import Memory, advance, mark_of
from modproof.history.store import History
from modproof.results.model import NodeReport, Report, Result, Status, unwaived


@dataclass(frozen=True)
class WaiverNote:
    waiver: Waiver
    state: str  # expired, expires soon, or matches nothing.


@dataclass(frozen=True)
class Overview:
    """A report with what is known around it. Renderers take this."""

    report: Report
    memories: Mapping[str, Memory] = field(default_factory=dict)
    changes: Sequence[Change] = ()
    waivers: Sequence[WaiverNote] = ()

    def began(self, nodes: Iterable[NodeReport], result: Result) -> str | None:
        """Since when it has stood on any of these nodes."""
        mark = mark_of(result)
        memories = filter(None, (self.memories.get(identity(node)) for node in nodes))
        return min(
            (time for each in memories for time, marks in each.since.items() if mark in marks), default=None
        )


def memories_of(histories: Iterable[History]) -> dict[str, Memory]:
    return {
        identity(each.standings[0].node): each.standings[0].memory for each in histories if each.standings
    }


def without_old_proofs(history: History, site: Site, now: datetime) -> NodeReport:
    """A stale node still says what is installed, but no longer that it works."""
    node = history.standings[0].node
    return replace(node, own=()) if _doubts(history, site, now, None) else node


def histories_of(runs: Iterable[NodeReport], stored: Iterable[History] = ()) -> list[History]:
    """Lays runs over what a store holds, oldest first."""
    histories = {(each.cluster, each.name): each for each in stored}
    for run in sorted(runs, key=lambda run: run.started):
        history = histories.setdefault((run.cluster, run.node), History(run.cluster, run.node))
        latest = history.standings[0] if history.standings else None
        history.standings[:] = [advance(latest, run), *history.standings[:1]]
    # A run made with no site file names no cluster. It must not linger as a second node.
    named = {each.name: each.started for each in histories.values() if each.cluster}

    def superseded(history: History) -> bool:
        return not history.cluster and "" < history.started <= named.get(history.name, "")

    current = (each for each in histories.values() if not superseded(each))
    return sorted(current, key=lambda each: (each.cluster or "", natural_key(each.name)))


def standing_now(
    histories: Sequence[History], site: Site, now: datetime, *, back: int = 0, max_age: float | None = None
) -> Report:
    """With `back=1`, as things stood one run earlier, for the nodes that have one."""
    nodes, policy = [], Policy(site)
    for history in histories:
        if len(history.standings) > back:
            node = history.standings[back].node
            added = policy.breaches(node) if _is_ours(node.cluster, site) else []
            nodes.append(node.adding(*added, *([] if back else _doubts(history, site, now, max_age))))
        elif not back:
            nodes.append(
                NodeReport.unchecked(
                    history.name, history.cluster, "store", "store-damaged", history.damaged[0]
                )
            )
    if not back:
        heard = Hosts(each.name for each in histories if _is_ours(each.cluster, site))
        silent = (name for name in site.expected_nodes() if name not in heard)
        nodes += [
            NodeReport.unchecked(name, site.cluster, "reported", "never-reported", "it has never reported")
            for name in silent
        ]
    return with_odd_nodes(Report(tuple(nodes)), site)


def under_waivers(report: Report, site: Site, now: datetime) -> Report:
    """Without a site file, a report's own waivers hold until their end dates."""
    return apply_waivers(report, site.waivers if site.text else None, now.astimezone().date())


def waived(nodes: Iterable[NodeReport], site: Site) -> Report:
    """Returns a report of these nodes with the waivers applied that hold now."""
    return under_waivers(Report(tuple(nodes)), site, clock.now())


def waiver_notes(report: Report, site: Site, now: datetime) -> list[WaiverNote]:
    today, notes = now.astimezone().date(), []
    for waiver in site.waivers:
        nodes = [node for node in report.nodes if not waiver.nodes or waiver.nodes.has(node.node)]
        stacks = {id(node.stack): node.stack.notable for node in nodes}
        results = (
            result for group in (*stacks.values(), *(node.own_notable for node in nodes)) for result in group
        )
        if waiver.until < today:
            notes.append(WaiverNote(waiver, "expired"))
        elif not any(covers(waiver, unwaived(result)) for result in results):
            notes.append(WaiverNote(waiver, "matches nothing"))
        elif (waiver.until - today).days <= site.report.waiver_notice_days:
            notes.append(WaiverNote(waiver, "expires soon"))
    return notes


def _is_ours(cluster: str | None, site: Site) -> bool:
    return cluster is None or site.cluster in (None, cluster)


def _doubts(history: History, site: Site, now: datetime, max_age: float | None) -> list[Result]:
    node, doubts = history.standings[0].node, []
    age = now - clock.parse_time(node.started)
    if history.newest_is_lost:
        doubts.append(Result.of("store", Status.ERROR, "store-damaged", history.damaged[0]))
    if age.total_seconds() > (max_age or site.report.max_age_hours) * 3600:
        doubts.append(
            Result.of("fresh", Status.ERROR, "stale-report", f"last checked on {node.started[:10]}")
        )
    elif age < -clock.SLACK:
        doubts.append(
            Result.of(
                "fresh",
                Status.ERROR,
                "stale-report",
                f"its report is dated {node.started[:10]}, in the future",
            )
        )
    elif node.is_partial and any(nodes.has(node.node) for nodes in site.nodes):
        doubts.append(
            Result.of("fresh", Status.ERROR, "stale-report", "only part of it has ever been checked")
        )
    return doubts
