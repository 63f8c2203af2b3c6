"""The remarks below a report: facts that are not faults, but that show the limits of a pass."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence

from modproof.base import nodesets
from modproof.base.patterns import pattern_matches_module
from modproof.base.text import counted
from modproof.compliance.summary.overview import Overview
from modproof.compliance.waivers.applying import SUGGESTED_EXTENT
from modproof.config.gpu_fit import Runs
from modproof.render.brevity import Brevity
from modproof.render.wording import reuse_note
from modproof.results.causes import UNSUITABLE_TOOLKIT, Cause
from modproof.results.check_ids import DEEP_CHECKS, Check
from modproof.results.evidence import Evidence
from modproof.results.modules import distinct_stacks, is_a_skipped_load
from modproof.results.report import LookedAt, NodeReport
from modproof.results.result import FAULTS, Result, Status
from modproof.results.verdict import node_verdict

_TRIED = (Status.PASS, Status.FAIL, Status.WAIVED)


def remarks(overview: Overview, *, with_reuse: bool = True) -> list[str]:
    """Returns the remarks. In a report of several nodes, each remark names the nodes that it applies to."""
    report, brevity = overview.report, Brevity(overview.show_all)
    nodes = defaultdict(list)
    for node in report.nodes:
        reuse = reuse_note(node) if with_reuse else ""
        for line in filter(None, [reuse, *_remarks_on(node, brevity)]):
            nodes[line].append(node.node)
    if len(report.nodes) == 1:
        return list(nodes)
    lines = [f"{nodesets.fold(names)}: {line}" for line, names in nodes.items()]
    return lines + _remarks_on_operating_systems(report.nodes, brevity)


def _remarks_on(node: NodeReport, brevity: Brevity) -> list[str]:
    """Returns the remarks on one node, in the order in which they are shown."""
    return [
        *_remarks_on_what_was_skipped(node, brevity),
        *_remarks_on_untested_gpus(node, brevity),
        *_remarks_on_unread_gpu_health(node),
        *_remarks_from_the_sweep(node),
        *_remarks_on_open_questions(node, brevity),
        *_remarks_on_waivers(node),
        *_remarks_on_comparisons(node, brevity),
        *_remarks_on_gpu_code(node, brevity),
        *_remarks_on_a_deep_run(node, brevity),
        *_remarks_on_proofs(node),
        *_remarks_on_earlier_faults(node),
        *_remarks_on_completeness(node),
    ]


def _remarks_on_unread_gpu_health(node: NodeReport) -> list[str]:
    unread = [result.message for result in node.own if result.cause == Cause.HEALTH_UNREAD]
    if not unread:
        return []
    return [f"GPU health that was not read: {', '.join(dict.fromkeys(unread))}"]


def _remarks_from_the_sweep(node: NodeReport) -> list[str]:
    """Returns a sweep's notes on how it reached the node, and on which machine answered."""
    lines = [result.message for result in node.own if result.cause == Cause.NODE_DRAINED]
    for result in node.own:
        if result.cause == Cause.WRONG_NODE and result.status is Status.NOT_APPLICABLE:
            lines.append(result.message)
    return lines


def _remarks_on_open_questions(node: NodeReport, brevity: Brevity) -> list[str]:
    """Names the module folders that no load opened, and the faults that a check could not rule out."""
    lines = []
    for result in node.own:
        if result.check == Check.MODULE_TREES and (unreached := result.evidence.get(Evidence.UNREACHED)):
            folders = brevity.some(list(map(str, unreached)))
            lines.append(f"not reached: no load opened {folders}, so those modules were not checked")
        if isinstance(possible_fault := result.evidence.get(Evidence.NOT_RULED_OUT), str):
            lines.append(f"not ruled out: {possible_fault}")
    return lines


def _remarks_on_proofs(node: NodeReport) -> list[str]:
    """Points out the profiles that passed on MIG, and those that come from an earlier run."""
    lines = []
    proofs = [result for result in node.own if result.check == Check.PROFILE and result.status is Status.PASS]
    mig_gpus = {gpu.index for gpu in node.gpus if gpu.mig}
    if any(proof.gpu in mig_gpus for proof in proofs):
        lines.append("on MIG, users must pass --clock-control none to ncu")
    days = set()
    for proof in proofs:
        if proof.carried_from and _is_from_an_earlier_run(proof, node):
            days.add(proof.carried_from[:10])
    for day in sorted(days):
        lines.append(f"a GPU was busy, so its result from {day} still counts")
    return lines


def _remarks_on_earlier_faults(node: NodeReport) -> list[str]:
    if any(problem.status in FAULTS and _is_from_an_earlier_run(problem, node) for problem in node.notable):
        return ["an earlier fault stays open until a run checks it again; if none will, use modproof retire"]
    return []


def _remarks_on_completeness(node: NodeReport) -> list[str]:
    """Says if the expected number of GPUs is not known, or if the report lacks results."""
    lines = []
    if any(Evidence.SLURM_NOT_ASKED in result.evidence for result in node.own):
        lines.append("Slurm could not be asked how many GPUs this node should have")
    if node_verdict(node) is Status.ERROR and Status.ERROR not in node.statuses:
        lines.append("the report is incomplete, so it proves nothing")
    return lines


def _remarks_on_what_was_skipped(node: NodeReport, brevity: Brevity) -> list[str]:
    lines = []
    modules_by_reason = defaultdict(list)
    for result in node.stack.notable:
        if is_a_skipped_load(result):
            modules_by_reason[result.message].append(str(result.module))
    for reason, modules in modules_by_reason.items():
        lines.append(f"skipped: {brevity.some(modules)}: {reason}")
    looked_at = node.looked_at or LookedAt()
    if looked_at.skipped_checks:
        lines.append(f"checks left out: {', '.join(looked_at.skipped_checks)}")
    for pattern in looked_at.excluded:
        if node.complete and not any(pattern_matches_module(pattern, str(name)) for name in node.stack.names):
            lines.append(f"--exclude {pattern} matches no module")
    for result in node.own:
        if result.check == Check.MODULES_FOUND and (files := result.evidence.get(Evidence.IGNORED_FILES)):
            names = brevity.some(list(map(str, files)))
            lines.append(f"ignored, since it is not a modulefile and no module needs it: {names}")
    return lines


def _remarks_on_comparisons(node: NodeReport, brevity: Brevity) -> list[str]:
    """Names the installs that were not compared with their manifest or with the store, and says why."""
    modules_by_reason = defaultdict(list)
    for result in node.stack.notable:
        if (result.status, result.cause) == (Status.NOT_APPLICABLE, Cause.NOT_COMPARED):
            modules_by_reason[result.message].append(str(result.module))
    return [f"not compared: {brevity.some(modules)}: {why}" for why, modules in modules_by_reason.items()]


def _remarks_on_operating_systems(nodes: Sequence[NodeReport], brevity: Brevity) -> list[str]:
    """Names the modules that fail on every node with one OS, and work on a node with another."""
    by_os = defaultdict(list)
    for node in nodes:
        if node.os and node.stack.modules:
            by_os[node.os].append(node)
    if len(by_os) < 2:
        return []
    lines = []
    for name, alike in by_os.items():
        stacks = distinct_stacks(alike)
        failing = frozenset.intersection(*(stack.broken_modules for stack in stacks))
        for other_name, others in by_os.items():
            other_stacks = distinct_stacks(others)
            working = {
                module_id for stack in other_stacks for module_id in stack.modules - stack.broken_modules
            }
            if modules := sorted({str(module) for module, _ in failing & working}):
                where = nodesets.fold(node.node for node in alike)
                lines.append(
                    f"{where}: broken under {name}, and working under {other_name}: {brevity.some(modules)}"
                )
    return lines


def _remarks_on_waivers(node: NodeReport) -> list[str]:
    """Points out each waiver that would keep the node in service however much its fault grew."""
    lines = []
    for problem in node.own_notable:
        note = problem.evidence.get(Evidence.WAIVER)
        if isinstance(note, dict) and (extent := note.get(SUGGESTED_EXTENT)):
            limit = f"extent: {json.dumps(extent, ensure_ascii=False)}"
            warning = f"the waiver for {problem.cause} also applies if the fault grows"
            lines.append(f"{warning}; to limit it, add {limit}")
    return list(dict.fromkeys(lines))


def _is_from_an_earlier_run(result: Result, node: NodeReport) -> bool:
    """Returns whether the result was carried over from an earlier run."""
    return result.carried_from is not None and result.carried_from <= node.started


def _remarks_on_a_deep_run(node: NodeReport, brevity: Brevity) -> list[str]:
    """Describes the sandbox of a deep run, and counts the commands that it did not run or judge."""
    if not node.deep:
        return []
    lines = [
        f"sandbox: {result.evidence[Evidence.SANDBOX]}"
        for result in node.own
        if result.check == Check.SANDBOX and Evidence.SANDBOX in result.evidence
    ]
    deep = [result for result in node.stack.results if result.check in DEEP_CHECKS]
    for key, heading in ((Evidence.NOT_REPLAYED, "not replayed"), (Evidence.NOT_JUDGED, "not judged")):
        with_some = [result for result in deep if result.evidence.get(key)]
        if with_some:
            commands = counted(sum(len(result.evidence[key]) for result in with_some), "command")
            modules = brevity.some(list(dict.fromkeys(str(result.module) for result in with_some)))
            lines.append(f"{heading}: {commands} of {modules}; -v lists them")
    return lines


def _remarks_on_gpu_code(node: NodeReport, brevity: Brevity) -> list[str]:
    lines = []
    too_new = [str(result.module) for result in node.own if Evidence.PTX_NEEDS_DRIVER in result.evidence]
    if too_new:
        names = brevity.some(list(dict.fromkeys(too_new)))
        lines.append(
            f"newer than the driver, so its PTX will not run; build for the GPU's own -arch: {names}"
        )
    by_jit = [
        str(result.module)
        for result in node.stack.with_gpu_code
        if Runs.BY_JIT.value in result.evidence.get(Evidence.RUNS, {}).values()
    ]
    if by_jit:
        lines.append(f"runs only by JIT, so its first start is slow: {brevity.some(by_jit)}")
    return lines


def _remarks_on_untested_gpus(node: NodeReport, brevity: Brevity) -> list[str]:
    """Says on which GPUs profiling was not tried, and why."""
    profiles = [result for result in node.own if result.check == Check.PROFILE]
    tried = {result.gpu for result in profiles if result.status in _TRIED}
    untried = [result for result in profiles if result.gpu not in tried]
    if not untried:
        return []
    # If a suitable toolkit could not be tried, give that reason, and do not mention the unsuitable ones.
    stopped = [result for result in untried if not _has_an_unsuitable_toolkit(result)]
    stopped.sort(key=lambda result: result.status is not Status.BLOCKED)
    reasons = list(dict.fromkeys(result.message for result in stopped or untried))
    gpus = sorted({result.gpu for result in untried if result.gpu is not None})
    where = f" on GPU {','.join(map(str, gpus))}" if tried else ""
    return [f"profiling was not tested{where}: {brevity.some(reasons, 2)}"]


def _has_an_unsuitable_toolkit(profile: Result) -> bool:
    return profile.status is Status.NOT_APPLICABLE and profile.cause in UNSUITABLE_TOOLKIT
