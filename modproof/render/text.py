"""The terminal's view: one entry per cause, with the fix beside it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from modproof.base import nodesets
from modproof.base.text import counted, one_line
from modproof.base.versions import natural_key
from modproof.compliance.standing import Overview
from modproof.config.inventory import short_model
from modproof.render import wording
from modproof.results.causes import CAUSES
from modproof.results.figures import figures_of
from modproof.results.findings import Finding, findings
from modproof.results.model import DECLARED, FAULTS, NodeReport, Result, Status

_COLOURS = {Status.FAIL: "31", Status.ERROR: "35", Status.WARN: "33", Status.WAIVED: "36", Status.PASS: "32"}
_INDENT = " " * 7
_MAX_LINES = 8


def render(overview: Overview, *, colour: bool = False) -> Iterator[str]:
    report = overview.report
    found = findings(report)
    entries = [line for finding in found for line in _entry(finding, overview, colour)]
    changes = _capped(
        [f"{each.kind:<6} {one_line(wording.change_line(each))}" for each in overview.changes], 3 * _MAX_LINES
    )
    waivers = [f"waiver {note.state}: {one_line(wording.waiver_line(note))}" for note in overview.waivers]
    remarks = [one_line(line, 700) for line in wording.remarks(report)]
    if len(report.nodes) == 1:
        node = report.nodes[0]
        blocks = [
            [_heading(node)],
            changes,
            entries,
            _toolkit_table(node),
            _bench_table(node),
            waivers,
            [_summary(node, found), *remarks],
        ]
    else:
        blocks = [changes, entries, waivers, remarks, _verdicts(overview, colour)]
    yield "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _capped(lines: list[str], limit: int) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], _more(len(lines) - limit)]


def _more(number: int) -> str:
    return f"{_INDENT}and {number:,} more; --format json lists them all"


def _label(status: Status, colour: bool) -> str:
    label = f"{status.value.upper():<6}"
    return f"\x1b[1;{_COLOURS[status]}m{label}\x1b[0m" if colour else label


def _heading(node: NodeReport) -> str:
    models = Counter(short_model(gpu.model) for gpu in node.gpus)
    parts = [
        node.node,
        ", ".join(f"{count} x {model}" for model, count in models.items()),
        node.driver and f"driver {node.driver}",
        node.module_system,
        node.user and f"checked as {node.user}",
    ]
    return "  ".join(one_line(part) for part in parts if part)


def _entry(finding: Finding, overview: Overview, colour: bool) -> Iterator[str]:
    known = CAUSES.get(finding.cause)
    meaning = f"  {known.meaning}" if known else ""
    yield f"{_label(finding.status, colour)} {one_line(finding.cause)} ({finding.scope.value}){meaning}"
    shown = finding.instances[:_MAX_LINES]
    for instance, following in zip(shown, (*shown[1:], None)):
        yield _INDENT + one_line(wording.instance_line(instance, overview), 900)
        if command := wording.command_line(instance):
            yield _INDENT + one_line(command, 900)
        if following is None and len(finding.instances) > len(shown):
            yield _more(len(finding.instances) - len(shown))
        if instance.remedy and (following is None or following.remedy != instance.remedy):
            yield f"{_INDENT}fix: {one_line(instance.remedy)}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[one_line(cell, 160) for cell in row] for row in rows]
    return tabulate(cells, tablefmt="plain", disable_numparse=True).splitlines() if len(rows) > 1 else []


def _toolkit_table(node: NodeReport) -> list[str]:
    models = {index: short_model(model) for index, model in node.gpu_models.items()}
    profiles: dict[object, list[Result]] = defaultdict(list)
    for result in node.own:
        if result.check == "profile" and result.gpu in models:
            profiles[result.module, result.parents, models[result.gpu]].append(result)
    columns = list(dict.fromkeys(models.values()))
    rows = [
        [
            toolkit.module + (" (default)" if toolkit.default else ""),
            toolkit.ncu or "-",
            *(_cell(profiles[toolkit.module, toolkit.parents, model]) for model in columns),
        ]
        for toolkit in sorted(node.toolkits, key=lambda each: natural_key(each.module), reverse=True)
    ]
    return [] if node.bench_only else _table([["module", "ncu", *columns], *rows])


def _cell(results: Sequence[Result]) -> str:
    if not results:
        return "-"
    worst = wording.worst_result(results)
    alike = sum(result.status is worst.status for result in results)
    share = f" on {alike} of {len(results)}" if alike < len(results) else ""
    reason = worst.message if worst.status is Status.NOT_APPLICABLE else None
    reason = reason or (worst.cause if worst.status in FAULTS else None)
    if "unsupported" in worst.evidence:
        reason = f"though unsupported; {worst.evidence['unsupported']}"
    return worst.status.value + share + (f" ({reason})" if reason else "")


def _bench_table(node: NodeReport) -> list[str]:
    rows = [["benchmark", "status", "figures"]]
    for result in (each for each in node.own if each.is_benchmark):
        values = defaultdict(list)
        for figure in figures_of([result]):
            values[figure.unit].append(figure.value)
        spans = [
            " to ".join(dict.fromkeys(f"{end(each):.4g}" for end in (min, max))) + f" {unit}"
            for unit, each in values.items()
        ]
        if isinstance(gap := result.evidence.get("gap_percent"), float):
            spans.append(f"ncu {gap:+.2f}% from nsys")
        if result.status is Status.PASS and result.evidence.get("held_against") == []:
            spans.append("no reference to judge by")
        rows.append(
            [result.check.removeprefix("bench_"), result.status.value, ", ".join(spans) or result.message]
        )
    return _table(rows)


def _summary(node: NodeReport, found: Sequence[Finding]) -> str:
    tally: Counter[Status] = Counter()
    for finding in found:
        tally[finding.status] += len(finding.instances)
    parts = [counted(tally[Status.FAIL], "fault")]
    nouns = {Status.ERROR: "error", Status.WARN: "warning", Status.WAIVED: "waived fault"}
    parts += [counted(tally[status], noun) for status, noun in nouns.items() if tally[status]]
    if modules := len(node.stack.modules):
        excused = {(each.module, each.parents) for each in node.stack.notable if each.cause in DECLARED}
        working = modules - len(node.stack.broken_modules | excused)
        parts.append(f"{working:,} of {counted(modules, 'module')} working")
    if reused := sum("reused" in each.evidence for each in node.stack.results):
        parts.append(f"{counted(reused, 'load')} reused")
    if node.seconds is not None:
        parts.append(f"{node.seconds:.{0 if node.seconds >= 10 else 1}f} s")
    return ", ".join(parts)


def _verdicts(overview: Overview, colour: bool) -> list[str]:
    lines = []
    for status, nodes in wording.by_verdict(overview.report).items():
        names = one_line(nodesets.fold(node.node for node in nodes), 20_000)
        lines.append(f"{_label(status, colour)} {counted(len(nodes), 'node')}  {names}")
    return lines or ["no nodes were reported"]
