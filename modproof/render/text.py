"""The terminal's view: one entry per cause, with the fix beside it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from modproof.base import nodesets
from modproof.base.text import counted, one_line, some
from modproof.base.versions import natural_key
from modproof.results.causes import CAUSES
from modproof.results.findings import Finding, Instance, findings
from modproof.results.model import FAULTS, NodeReport, Report, Result, Status
from modproof.results.verdict import node_verdict

_COLOURS = {Status.FAIL: "31", Status.ERROR: "35", Status.WARN: "33", Status.WAIVED: "36", Status.PASS: "32"}
_WORST_FIRST = (*FAULTS, Status.BLOCKED, Status.WAIVED, Status.PASS, Status.NOT_APPLICABLE)
_INDENT = " " * 7
_MAX_INSTANCES = 8


def report_text(report: Report, *, colour: bool = False) -> str:
    found = findings(report)
    single = report.nodes[0] if len(report.nodes) == 1 else None
    entries = [line for finding in found for line in _entry(finding, single is None, colour)]
    if single:
        blocks = [[_heading(single)], entries, _toolkit_table(single), _summary(single, found)]
    else:
        blocks = [entries, _verdicts(report, colour)]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def short_model(model: str) -> str:
    """'NVIDIA H100 80GB HBM3' is an H100."""
    words = [word for word in model.replace("-", " ").split() if word not in ("NVIDIA", "Tesla", "GeForce")]
    numbered = next((index for index, word in enumerate(words) if any(map(str.isdigit, word))), len(words))
    return " ".join(words[: numbered + 1]) or model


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


def _entry(finding: Finding, name_nodes: bool, colour: bool) -> Iterator[str]:
    known = CAUSES.get(finding.cause)
    meaning = f"  {known.meaning}" if known else ""
    yield f"{_label(finding.status, colour)} {one_line(finding.cause)} ({finding.scope.value}){meaning}"
    shown = finding.instances[:_MAX_INSTANCES]
    for instance, following in zip(shown, (*shown[1:], None)):
        yield _INDENT + one_line(_instance(instance, name_nodes), 700)
        if following is None and len(finding.instances) > len(shown):
            yield f"{_INDENT}and {len(finding.instances) - len(shown):,} more; --format json lists them all"
        if instance.remedy and (following is None or following.remedy != instance.remedy):
            yield f"{_INDENT}fix: {one_line(instance.remedy)}"


def _instance(instance: Instance, name_nodes: bool) -> str:
    subjects = [
        nodesets.fold(instance.nodes) if name_nodes else "",
        some(instance.modules),
        f"GPU {','.join(map(str, instance.gpus))}" if instance.gpus else "",
    ]
    line = ": ".join(filter(None, [*subjects, instance.message]))
    if instance.blocked:
        line += f"; blocks {counted(len(instance.blocked), 'module')} ({some(instance.blocked, 2)})"
    if isinstance(waiver := instance.example.evidence.get("waiver"), dict):
        line += f"; waived until {waiver.get('until')}: {waiver.get('reason')}"
    return line


def _toolkit_table(node: NodeReport) -> list[str]:
    models = {
        position if gpu.index is None else gpu.index: gpu.model for position, gpu in enumerate(node.gpus)
    }
    profiles: dict[object, list[Result]] = defaultdict(list)
    for result in node.own:
        if result.check == "profile" and result.gpu in models:
            profiles[result.module, result.parents, short_model(models[result.gpu])].append(result)
    columns = list(dict.fromkeys(map(short_model, models.values())))
    rows = [
        [
            toolkit.module + (" (default)" if toolkit.default else ""),
            toolkit.ncu or "-",
            *(_cell(profiles[toolkit.module, toolkit.parents, model]) for model in columns),
        ]
        for toolkit in sorted(node.toolkits, key=lambda each: natural_key(each.module), reverse=True)
    ]
    table = [[one_line(cell) for cell in row] for row in (["module", "ncu", *columns], *rows)]
    return tabulate(table, tablefmt="plain", disable_numparse=True).splitlines() if rows else []


def _cell(results: Sequence[Result]) -> str:
    if not results:
        return "-"
    worst = min(results, key=lambda result: _WORST_FIRST.index(result.status))
    alike = sum(result.status is worst.status for result in results)
    share = f" on {alike} of {len(results)}" if alike < len(results) else ""
    reason = worst.message if worst.status is Status.NOT_APPLICABLE else None
    reason = reason or (worst.cause if worst.status in FAULTS else None)
    return worst.status.value + share + (f" ({reason})" if reason else "")


def _summary(node: NodeReport, found: Sequence[Finding]) -> list[str]:
    tally: Counter[Status] = Counter()
    for finding in found:
        tally[finding.status] += len(finding.instances)
    parts = [counted(tally[Status.FAIL], "fault")]
    nouns = {Status.ERROR: "error", Status.WARN: "warning", Status.WAIVED: "waived fault"}
    parts += [counted(tally[status], noun) for status, noun in nouns.items() if tally[status]]
    if modules := len(node.stack.modules):
        not_run = {(each.module, each.parents) for each in node.stack.notable if each.check == "load"}
        not_run &= {(each.module, each.parents) for each in node.stack.notable if each.cause in _DECLARED}
        working = modules - len(node.stack.broken_modules | not_run)
        parts.append(f"{working:,} of {counted(modules, 'module')} working")
    if node.seconds is not None:
        parts.append(f"{node.seconds:.{0 if node.seconds >= 10 else 1}f} s")
    lines = [", ".join(parts)]
    if node_verdict(node) is Status.ERROR and not tally[Status.ERROR]:
        lines.append("the report is incomplete, so it proves nothing")
    return lines + _untested(node)


_DECLARED = ("declared-refusal", "group-restricted")


def _untested(node: NodeReport) -> list[str]:
    profiles = [result for result in node.own if result.check == "profile"]
    if not profiles:
        return []
    tried = {result.gpu for result in profiles if result.status in (Status.PASS, Status.FAIL, Status.WAIVED)}
    reasons = dict.fromkeys(one_line(result.message) for result in profiles if result.gpu not in tried)
    if not reasons:
        return []
    untried = sorted({result.gpu for result in profiles if result.gpu is not None} - tried)
    where = f" on GPU {','.join(map(str, untried))}" if tried else ""
    return [f"profiling was not tested{where}: {some(list(reasons), 2)}"]


def _verdicts(report: Report, colour: bool) -> list[str]:
    names: dict[Status, list[str]] = defaultdict(list)
    for node in report.nodes:
        names[node_verdict(node)].append(node.node)
    return [
        f"{_label(status, colour)} {counted(len(names[status]), 'node')}  {one_line(nodesets.fold(names[status]), 2000)}"
        for status in (*FAULTS, Status.PASS)
        if names[status]
    ] or ["no nodes were reported"]
