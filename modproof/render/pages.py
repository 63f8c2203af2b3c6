"""The report as a Markdown or an HTML page."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from modproof.base.text import some
from modproof.compliance.profiling.where_ncu_works import NcuState, NodeProfiling
from modproof.compliance.summary.health import node_health
from modproof.compliance.summary.module_table import module_table
from modproof.compliance.summary.overview import Overview
from modproof.history.names import identity
from modproof.render import plots, summary, trends, wording
from modproof.render.brevity import Brevity
from modproof.render.changes import items_of
from modproof.render.remarks import remarks
from modproof.render.templates import fill
from modproof.results.busy import is_busy
from modproof.results.causes import CAUSES
from modproof.results.check_ids import Check
from modproof.results.findings import Finding, Instance, findings
from modproof.results.module_id import NO_MODULE, ModuleId
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Result, Status
from modproof.results.verdict import node_verdict, verdict

SIGNS = {
    "pass": "✓",
    "warn": "!",
    "fail": "✗",
    "error": "?",
    "blocked": "⊘",
    "waived": "~",
    "n/a": "·",
    "absent": "",
}


@dataclass(frozen=True)
class GridRow:
    """A row of the profiling grid. Nodes with equal cells share a row, so a large cluster has few rows."""

    verdict: str
    gpus: str
    cells: tuple[tuple[str, str], ...]  # The status and its reason, for each column.
    nodes: list[str]
    health: str  # The status of the nodes themselves, ignoring faults of the stack.
    driver: str
    ncu: str  # Whether ncu works on the nodes, or why not.
    labels: tuple[str, ...]  # The text to show in each cell.


class _GridCell(NamedTuple):
    """One toolkit on one node in the profiling grid."""

    status: str
    reason: str = ""
    is_busy: bool = False

    @property
    def label(self) -> str:
        """The text of the cell. A busy GPU shows its reason, since `n/a` would hide that a proof is due."""
        return self.reason if self.is_busy else self.status


def render_markdown(overview: Overview, templates: Path | None) -> Iterator[str]:
    """Yields the Markdown page."""
    yield fill("report.md.j2", templates, **_values(overview, findings(overview.report)))


def render_html(overview: Overview, templates: Path | None) -> Iterator[str]:
    """Yields the HTML page, with its plots."""
    nodes = overview.report.nodes
    found, rows = _sorted_by_impact(findings(overview.report)), module_table(nodes)
    recent = overview.week or overview.comparison
    yield fill(
        "report.html.j2",
        templates,
        cards=[summary.node_card(nodes, found), summary.software_card(nodes, found, rows)],
        recent=[(item.kind, item.line) for item in items_of(recent, Brevity(overview.show_all))],
        period=_period(overview),
        modules=[summary.module_line(row) for row in rows],
        trend=trends.by_verdict(overview),
        charts=trends.charts(overview),
        benchmarks=plots.benchmarks(overview),
        **_values(overview, found),
    )


def _period(overview: Overview) -> str:
    """Returns the period of the recent changes, or '' if there is no earlier run to compare with."""
    if overview.week:
        return "this week"
    return "since the run before" if overview.comparison.has_changes else ""


def _sorted_by_impact(found: list[Finding]) -> list[Finding]:
    """Sorts findings by status, the worst first, and then by how many nodes and modules they affect."""
    ordered = []
    for finding in found:
        ordered.append(
            replace(finding, instances=tuple(sorted(finding.instances, key=_impact, reverse=True)))
        )
    statuses = [*FAULTS, Status.WAIVED]
    return sorted(ordered, key=lambda each: (statuses.index(each.status), -sum(map(_impact, each.instances))))


def _impact(instance: Instance) -> int:
    """Returns how much a problem affects: its nodes times its modules, including the blocked modules."""
    return len(instance.reports) * max(1, len(instance.modules) + len(instance.blocked))


def _values(overview: Overview, found: list[Finding]) -> dict[str, Any]:
    """Returns the variables that both report templates see. Their names are documented for sites."""
    report, brevity = overview.report, Brevity(overview.show_all)
    columns = wording.toolkit_labels(toolkit for node in report.nodes for toolkit in node.toolkits)
    profiling = overview.profiling_by_node()
    groups = {}
    for status, nodes in wording.by_verdict(report).items():
        groups[status.value] = [node.node for node in nodes]
    return {
        "report": report,
        "verdict": verdict(report).value,
        "clusters": sorted({node.cluster for node in report.nodes if node.cluster}),
        "latest": max((node.started for node in report.nodes), default=""),
        "groups": groups,
        "findings": [_finding_values(finding, overview) for finding in found],
        "changes": [(item.kind, item.line) for item in items_of(overview.comparison, brevity)],
        "waivers": [(note.state, wording.waiver_line(note, brevity)) for note in overview.waivers],
        "remarks": remarks(overview),
        "columns": list(columns.values()),
        "grid": _grid(report.nodes, list(columns), profiling),
        "ncu_works_on": [node.node for node in profiling.values() if node.works],
        "signs": SIGNS,
    }


def _finding_values(finding: Finding, overview: Overview) -> dict[str, Any]:
    return {
        "status": finding.status.value,
        "cause": finding.cause,
        "scope": finding.scope.value,
        "busy": wording.is_about_busy_gpus(finding),
        "meaning": CAUSES[finding.cause].meaning if finding.cause in CAUSES else "",
        "nodes": finding.nodes,
        "affected": len({name for each in finding.instances for name in (*each.modules, *each.blocked)}),
        "fixes": _fixes(finding),
        "instances": [_instance_values(instance, overview) for instance in finding.instances],
    }


def _fixes(finding: Finding) -> list[str]:
    """Returns the distinct fixes of a finding. The cause's usual fix comes first, and names its modules."""
    usual = [instance for instance in finding.instances if instance.own_remedy is None]
    fixes = [instance.own_remedy for instance in finding.instances if instance.own_remedy]
    if usual:
        modules = dict.fromkeys(name for instance in usual for name in instance.modules)
        fixes.insert(0, usual[0].remedy_for(some(list(modules))))
    return list(dict.fromkeys(fixes))


def _instance_values(instance: Instance, overview: Overview) -> dict[str, Any]:
    evidence = {}
    for name, value in instance.example.evidence.items():
        evidence[name] = value if isinstance(value, str) else json.dumps(value)
    return {
        "line": wording.instance_line(instance, overview),
        "remedy": instance.remedy,
        "modules": [*instance.modules, *instance.blocked],
        "labels": [*wording.module_labels(instance, show_all=True), *instance.blocked],
        "evidence": evidence,
        "check": instance.example.check,
    }


def _grid(
    nodes: tuple[NodeReport, ...], columns: list[ModuleId], profiling: Mapping[str, NodeProfiling]
) -> list[GridRow]:
    """Returns the rows of the profiling grid, with the least healthy nodes first."""
    alike = defaultdict(list)
    for node in nodes:
        ncu = profiling.get(identity(node)) or NodeProfiling(node.node, node.cluster, NcuState.UNPROVED)
        ncu_text = f"{ncu.state.value} ({ncu.cause})" if ncu.cause else ncu.state.value
        hardware = wording.gpu_summary(node), node.driver or "", ncu_text
        alike[node_verdict(node), node_health(node), hardware, _cells(node, columns, ncu)].append(node.node)
    rows = []
    for (status, health, (gpus, driver, ncu_text), cells), names in alike.items():
        pairs = tuple((cell.status, cell.reason) for cell in cells)
        labels = tuple(cell.label for cell in cells)
        rows.append(GridRow(status.value, gpus, pairs, names, health.value, driver, ncu_text, labels))
    worst_first = [status.value for status in (*FAULTS, Status.NOT_APPLICABLE, Status.PASS)]
    return sorted(rows, key=lambda row: (worst_first.index(row.health), row.gpus, row.driver))


def _cells(node: NodeReport, columns: list[ModuleId], ncu: NodeProfiling) -> tuple[_GridCell, ...]:
    """Returns the node's cell for each toolkit in `columns`."""
    profiles: dict[ModuleId, list[Result]] = defaultdict(list)
    for result in node.own:
        if result.check == Check.PROFILE:
            profiles[result.module_id].append(result)
    present = {toolkit.module_id for toolkit in node.toolkits}
    proved = {proof.toolkit for proof in ncu.usable_proofs}
    cells = []
    for module_id in columns:
        if module_id in proved:
            cells.append(_GridCell(Status.PASS.value))
        elif module_id in present:
            # A result that names no module applies to every toolkit on the node.
            cells.append(_cell(profiles[module_id] or profiles[NO_MODULE]))
        else:
            cells.append(_GridCell("absent"))
    return tuple(cells)


def _cell(results: list[Result]) -> _GridCell:
    """Returns the cell for a toolkit that has no valid proof, from its profiles on the node."""
    if not results:
        return _GridCell(Status.NOT_APPLICABLE.value, "not tested")
    worst = wording.worst_result(results)
    if is_busy(worst):
        return _GridCell(Status.NOT_APPLICABLE.value, NcuState.UNPROVED.value, is_busy=True)
    if worst.status is Status.PASS:
        return _GridCell(
            Status.NOT_APPLICABLE.value, "a profile passed, but it does not count as a proof now"
        )
    if worst.status is Status.NOT_APPLICABLE:
        return _GridCell(worst.status.value, worst.message)
    return _GridCell(worst.status.value, str(worst.cause or ""))
