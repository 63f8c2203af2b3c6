"""Phrases and tallies that several formats share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from modproof.base import nodesets
from modproof.base.text import counted, one_line, some
from modproof.compliance.changes import Change
from modproof.compliance.standing import Overview, WaiverNote
from modproof.results.evidence import Evidence
from modproof.results.findings import Instance
from modproof.results.model import FAULTS, WORST_FIRST, NodeReport, Report, Result, Status
from modproof.results.verdict import node_verdict


def worst_result(results: Sequence[Result]) -> Result:
    return min(results, key=lambda result: WORST_FIRST.index(result.status))


def by_verdict(report: Report) -> dict[Status, list[NodeReport]]:
    groups = defaultdict(list)
    for node in report.nodes:
        groups[node_verdict(node)].append(node)
    return {status: groups[status] for status in (*FAULTS, Status.PASS) if groups[status]}


def instance_line(instance: Instance, overview: Overview) -> str:
    subjects = [
        nodesets.fold(instance.nodes) if len(overview.report.nodes) > 1 else "",
        instance.site_check,
        some(instance.modules),
        f"GPU {','.join(map(str, instance.gpus))}" if instance.gpus else "",
    ]
    line = ": ".join(filter(None, [*subjects, instance.message]))
    if instance.blocked:
        line += f"; blocks {counted(len(instance.blocked), 'module')} ({some(instance.blocked, 2)})"
    if isinstance(waiver := instance.example.evidence.get("waiver"), dict):
        line += f"; waived until {waiver.get('until')}: {waiver.get('reason')}"
    if since := overview.began(instance.reports, instance.example):
        line += f"; since {since[:10]}"
    return line


def change_line(change: Change) -> str:
    subjects = (nodesets.fold(change.nodes), change.cause, some(change.modules), change.message)
    return ": ".join(filter(None, subjects))


def waiver_line(note: WaiverNote) -> str:
    waiver = note.waiver
    about = ", ".join(filter(None, (waiver.module, waiver.nodes, waiver.cause)))
    return f"{about}: {waiver.reason}; until {waiver.until}" + (
        f"; owner {waiver.owner}" if waiver.owner else ""
    )


def untested(node: NodeReport) -> str:
    """Says where profiling was not tried, so that a pass is not taken for more than it is."""
    profiles = [result for result in node.own if result.check == "profile"]
    tried = {result.gpu for result in profiles if result.status in (Status.PASS, Status.FAIL, Status.WAIVED)}
    reasons = dict.fromkeys(
        each.message for each in profiles if each.gpu not in tried and each.status is not Status.BLOCKED
    )
    untried = sorted({result.gpu for result in profiles if result.gpu is not None} - tried)
    where = f" on GPU {','.join(map(str, untried))}" if tried else ""
    return f"profiling was not tested{where}: {some(list(reasons), 2)}" if reasons else ""


def remarks(report: Report) -> list[str]:
    """What is no fault and still worth knowing, folded by node set."""
    nodes = defaultdict(list)
    for node in report.nodes:
        carried = {
            str(each.evidence["carried_from"])[:10]
            for each in node.own
            if each.check == "profile" and "carried_from" in each.evidence
        }
        lines = [
            untested(node),
            *(each.message for each in node.own if each.cause == "node-drained"),
            *(f"a GPU was busy, so its result from {day} stands" for day in sorted(carried)),
            "the report is incomplete, so it proves nothing"
            * (node_verdict(node) is Status.ERROR and not node.counts[Status.ERROR]),
        ]
        for line in filter(None, lines):
            nodes[line].append(node.node)
    return [
        line if len(report.nodes) == 1 else f"{nodesets.fold(names)}: {line}" for line, names in nodes.items()
    ]


def command_line(instance: Instance) -> str:
    """The command behind a site's failed assertion, if it succeeded and so the message leaves it out."""
    failed = instance.example.evidence.get(Evidence.FAILED_COMMAND)
    if (
        not isinstance(failed, dict)
        or failed.get("status") != 0
        or str(failed.get("command")) in instance.message
    ):
        return ""
    return f"`{failed.get('command')}` exited 0: {one_line(str(failed.get('output')), 240) or 'no output'}"
