"""Phrases and counts that several formats share."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from modproof.base import nodesets
from modproof.base.text import counted, one_line, some
from modproof.compliance.summary.overview import Overview
from modproof.compliance.waivers.applying import WaiverNote
from modproof.config.inventory import short_model
from modproof.render.brevity import Brevity
from modproof.results.causes import EXEMPTIONS, Cause
from modproof.results.evidence import Evidence
from modproof.results.findings import Finding, Instance
from modproof.results.module_id import ModuleId, in_order
from modproof.results.modules import skipped_modules, were_links_checked
from modproof.results.report import NodeReport, Report, Toolkit
from modproof.results.result import FAULTS, WORST_FIRST, Result, Status
from modproof.results.verdict import node_verdict


def worst_result(results: Sequence[Result]) -> Result:
    """Returns the result with the worst status."""
    return min(results, key=lambda result: WORST_FIRST.index(result.status))


def by_verdict(report: Report) -> dict[Status, list[NodeReport]]:
    """Groups the nodes by their verdict, the worst first."""
    groups = defaultdict(list)
    for node in report.nodes:
        groups[node_verdict(node)].append(node)
    return {status: groups[status] for status in (*FAULTS, Status.PASS) if groups[status]}


def gpu_summary(node: NodeReport) -> str:
    """Returns how many GPUs of each model the node has, such as `4 x H100`."""
    counts = Counter(short_model(gpu.model) for gpu in node.gpus)
    return ", ".join(f"{count} x {model}" for model, count in counts.items())


def module_labels(instance: Instance, *, show_all: bool = False) -> list[str]:
    """Returns each module with its parents, such as `App/1 (under GCC/12 + MPI/4, GCC/13 + MPI/4)`."""
    parents_of = defaultdict(list)
    for module, parents in instance.module_ids:
        parents_of[module].append(parents)
    return [_label(module, parents, show_all=show_all) for module, parents in parents_of.items()]


def toolkit_labels(toolkits: Iterable[Toolkit]) -> dict[ModuleId, str]:
    """Returns a label for each toolkit, newest first. It names the parents if the name is not unique."""
    modules = {toolkit.module_id for toolkit in toolkits}
    uses = Counter(module.name for module in modules)
    newest_first = reversed(in_order(modules))
    return {module: module.label if uses[module.name] > 1 else module.name for module in newest_first}


def _label(module: str, parent_sets: Sequence[tuple[str, ...]], *, show_all: bool = False) -> str:
    if not any(parent_sets):
        return module
    chains = [" + ".join(parents) or "no parent" for parents in parent_sets]
    return f"{module} (under {', '.join(chains) if show_all else some(chains)})"


def instance_line(instance: Instance, overview: Overview) -> str:
    """Returns one line that says where a fault is, what it is, what it blocks, and its dates."""
    brevity = Brevity(overview.show_all)
    subjects = [
        nodesets.fold(instance.nodes) if len(overview.report.nodes) > 1 else "",
        instance.site_check,
        brevity.some(module_labels(instance, show_all=brevity.show_all)),
        f"GPU {','.join(map(str, instance.gpus))}" if instance.gpus else "",
    ]
    line = ": ".join(filter(None, [*subjects, instance.message]))
    if instance.blocked:
        line += f"; blocks {counted(len(instance.blocked), 'module')} ({brevity.some(instance.blocked, 2)})"
    if isinstance(waiver := instance.example.evidence.get(Evidence.WAIVER), dict):
        line += f"; waived until {waiver.get('until')}: {waiver.get('reason')}"
    line += beyond_its_waiver(instance, brevity)
    if since := overview.began(instance.reports, instance.example):
        line += f"; since {since[:10]}"
    if instance.last_seen:
        line += f"; last checked {instance.last_seen}"
    return line


def beyond_its_waiver(instance: Instance, brevity: Brevity) -> str:
    """Returns the end of a line that says why a fault is not waived despite its waiver, or else ''."""
    modules = instance.example.evidence.get(Evidence.BEYOND_WAIVER)
    if not isinstance(modules, list):
        return ""
    return f"; it blocks {brevity.some(list(map(str, modules)))}, which its waiver does not cover"


def command_line(instance: Instance) -> str:
    """Returns the command and output behind a failed assertion of a site's check, or else ''.

    This is for a command that exited 0, because the result's message leaves such a command out.
    """
    failed = instance.example.evidence.get(Evidence.FAILED_COMMAND)
    if not isinstance(failed, dict) or failed.get("status") != 0:
        return ""
    command, output = str(failed.get("command")), one_line(str(failed.get("output")), 240)
    return "" if command in instance.message else f"`{command}` exited 0: {output or 'no output'}"


def waiver_line(note: WaiverNote, brevity: Brevity) -> str:
    """Returns what a waiver covers, its reason, its last day and its owner."""
    waiver = note.waiver
    cause = str(waiver.cause or "")
    subjects = (brevity.some(waiver.module_globs), waiver.nodes, waiver.check, cause, waiver.message)
    about = ", ".join(filter(None, subjects))
    line = f"{about}: {waiver.reason}; until {waiver.until}"
    return f"{line}; owner {waiver.owner}" if waiver.owner else line


def what_was_proved(node: NodeReport) -> str:
    """Returns a phrase such as `9 of 10 modules working (2 ran, 7 only load and link)`."""
    stack = node.stack
    exempt = {result.module_id for result in stack.notable if result.cause in EXEMPTIONS}
    skipped = skipped_modules(stack)
    working = len(stack.modules) - len(stack.broken_modules | exempt | skipped)
    ran = len(stack.modules_that_ran - exempt)
    only_loaded = len(stack.modules_only_loaded - stack.modules_that_ran - exempt)
    only_load = "only load and link" if were_links_checked(node) else "only load"
    line = f"{working:,} of {counted(len(stack.modules), 'module')} working"
    if working:
        nothing = f", {only_loaded:,} only load and have no files to check" if only_loaded else ""
        line += f" ({ran:,} ran, {working - ran - only_loaded:,} {only_load}{nothing})"
    return f"{line}, {len(skipped):,} skipped" if skipped else line


def tally(found: Iterable[Finding]) -> list[str]:
    """Returns phrases that count the faults, errors, warnings, waived faults and nodes with busy GPUs."""
    counts: Counter[Status] = Counter()
    busy = []
    for finding in found:
        if is_about_busy_gpus(finding):
            busy.append(f"busy GPUs not yet proved on {counted(len(finding.nodes), 'node')}")
        else:
            counts[finding.status] += len(finding.instances)
    nouns = {Status.ERROR: "error", Status.WARN: "warning", Status.WAIVED: "waived fault"}
    others = [counted(counts[status], noun) for status, noun in nouns.items() if counts[status]]
    return [counted(counts[Status.FAIL], "fault"), *others, *busy]


def is_about_busy_gpus(finding: Finding) -> bool:
    """Returns whether the finding only says that GPUs were in use."""
    return (finding.status, finding.cause) == (Status.ERROR, Cause.GPU_BUSY)


def reuse_note(node: NodeReport) -> str:
    """Returns a note with the age of the result if a sweep did not check this node again, or else ''."""
    return f"not checked again; the result is from {node.started[:10]}" if node.reused else ""
