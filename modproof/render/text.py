"""The report as text for a terminal, with one entry for each cause and the fix beside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from modproof.base import nodesets
from modproof.base.text import counted, one_line
from modproof.compliance.summary.overview import Overview
from modproof.config.inventory import short_model
from modproof.render import doctor, wording
from modproof.render.brevity import Brevity
from modproof.render.changes import change_lines
from modproof.render.entries import fault_lines, label, waiver_lines
from modproof.render.remarks import remarks
from modproof.render.verbose import details
from modproof.results.busy import only_awaits_proof
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.figures import figures_of
from modproof.results.findings import Finding, findings
from modproof.results.module_id import ModuleId
from modproof.results.report import NodeReport, Toolkit
from modproof.results.result import FAULTS, Result, Status


def render(overview: Overview, *, colour: bool = False) -> Iterator[str]:
    """Yields the text. A report of one node has tables, and one of many has a line for each verdict."""
    report = overview.report
    if len(report.nodes) == 1 and report.nodes[0].doctor:
        blocks = [doctor.lines_for(report.nodes[0])]
    elif overview.changes_only and not (overview.show_all or overview.verbose):
        blocks = _changes_only(overview, colour)
    else:
        blocks = _full_report(overview, colour)
    yield "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _full_report(overview: Overview, colour: bool) -> list[list[str]]:
    report, brevity = overview.report, Brevity(overview.show_all)
    found = findings(report)
    is_one_node = len(report.nodes) == 1
    changes = change_lines(overview.comparison, brevity)
    faults = fault_lines(found, overview, colour)
    notes = [brevity.line(line) for line in remarks(overview, with_reuse=is_one_node)]
    work = details(report, brevity) if overview.verbose else []
    if not is_one_node:
        return [changes, work, faults, waiver_lines(overview), notes, _verdicts(overview, colour)]
    (node,) = report.nodes
    tables = [_toolkit_table(node), _bench_table(node)]
    summary = [_summary(node, found), *notes]
    return [changes, [_heading(node)], work, faults, *tables, waiver_lines(overview), summary]


def _changes_only(overview: Overview, colour: bool) -> list[list[str]]:
    """Returns the text of --changes-only: what has changed, and a few lines on what is still open."""
    found = findings(overview.report)
    changes = change_lines(overview.comparison, Brevity(), found)
    still_open = f"still open: {', '.join(wording.tally(found))}; modproof report lists them"
    return [changes, [still_open, *waiver_lines(overview, shown=1), *_verdicts(overview, colour)]]


def _heading(node: NodeReport) -> str:
    parts = [
        node.node,
        wording.gpu_summary(node),
        node.driver and f"driver {node.driver}",
        node.module_system,
        node.user and f"checked as {node.user}",
    ]
    return "  ".join(one_line(part) for part in parts if part)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[one_line(cell, 160) for cell in row] for row in rows]
    return tabulate(cells, tablefmt="plain", disable_numparse=True).splitlines() if len(rows) > 1 else []


def _toolkit_table(node: NodeReport) -> list[str]:
    if node.bench_only:
        return []
    models = {index: short_model(model) for index, model in node.gpu_models.items()}
    profiles: dict[tuple[ModuleId, str], list[Result]] = defaultdict(list)
    for result in node.own:
        if result.check == Check.PROFILE and result.gpu in models:
            profiles[result.module_id, models[result.gpu]].append(result)
    columns = list(dict.fromkeys(models.values()))
    rows = [["module", "ncu", *columns]]
    toolkits: dict[ModuleId, Toolkit] = {toolkit.module_id: toolkit for toolkit in node.toolkits}
    for module_id, module in wording.toolkit_labels(node.toolkits).items():
        toolkit = toolkits[module_id]
        name = f"{module} (default)" if toolkit.default else module
        cells = [_cell(profiles[module_id, model]) for model in columns]
        rows.append([name, toolkit.ncu or "-", *cells])
    return _table(rows)


def _cell(results: Sequence[Result]) -> str:
    """Returns the worst status of a toolkit's profiles on the GPUs of one model, with its reason."""
    if not results:
        return "-"
    worst = wording.worst_result(results)
    text = str(worst.status.value)
    alike = sum(result.status is worst.status for result in results)
    if alike < len(results):
        text += f" on {alike} of {len(results)}"
    if Evidence.UNSUPPORTED in worst.evidence:
        return f"{text} (though unsupported; {worst.evidence[Evidence.UNSUPPORTED]})"
    if worst.status is Status.NOT_APPLICABLE and worst.message:
        return f"{text} ({worst.message})"
    if worst.status in FAULTS and worst.cause:
        return f"{text} ({worst.cause})"
    return text


def _bench_table(node: NodeReport) -> list[str]:
    rows = [["benchmark", "status", "figures"]]
    for result in node.own:
        if result.is_benchmark:
            name = result.check.removeprefix("bench_")
            rows.append([name, result.status.value, _figures(result) or result.message])
    return _table(rows)


def _figures(result: Result) -> str:
    """Returns the range of a benchmark's figures in each unit."""
    by_unit = defaultdict(list)
    for figure in figures_of([result]):
        by_unit[figure.unit].append(figure.value)
    parts = []
    for unit, values in by_unit.items():
        lowest, highest = f"{min(values):.4g}", f"{max(values):.4g}"
        parts.append(f"{lowest} {unit}" if lowest == highest else f"{lowest} to {highest} {unit}")
    if isinstance(gap := result.evidence.get(Evidence.GAP_PERCENT), float):
        parts.append(f"ncu {gap:+.2f}% from nsys")
    if result.status is Status.PASS and result.evidence.get(Evidence.COMPARED_WITH) == []:
        parts.append("no reference to compare with")
    return ", ".join(parts)


def _summary(node: NodeReport, found: Sequence[Finding]) -> str:
    """Returns the line that counts one node's faults and working modules, and gives the run's duration."""
    parts = wording.tally(found)
    if node.stack.modules:
        parts.append(wording.what_was_proved(node))
    if node.node_only:
        parts.append("modules not checked")
    loads = (result for result in node.stack.results if result.check == Check.LOAD)
    if reused := sum(Evidence.REUSED in load.evidence for load in loads):
        parts.append(f"{counted(reused, 'load')} reused")
    if node.seconds is not None:
        parts.append(f"{node.seconds:.0f} s" if node.seconds >= 10 else f"{node.seconds:.1f} s")
    return ", ".join(parts)


def _verdicts(overview: Overview, colour: bool) -> list[str]:
    """Returns a line for each verdict with its nodes. Nodes with different notes get separate lines."""
    lines = []
    has_several_clusters = len({node.cluster for node in overview.report.nodes}) > 1
    for status, nodes in wording.by_verdict(overview.report).items():
        by_note = defaultdict(list)
        for node in nodes:
            cluster = one_line(node.cluster or "") if has_several_clusters else ""
            busy = "busy, so not yet proved" if only_awaits_proof(node) else ""
            by_note["; ".join(filter(None, (cluster, busy, wording.reuse_note(node))))].append(node.node)
        for note, names in sorted(by_note.items()):
            folded = one_line(nodesets.fold(names), 20_000)
            line = f"{label(status, colour)} {counted(len(names), 'node')}  {folded}"
            lines.append(f"{line}  ({note})" if note else line)
    return lines or ["no nodes were reported"]
