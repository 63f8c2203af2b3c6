"""Marks the faults that a waiver covers as `waived`, and restores them once the waiver has ended."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial

from modproof.base import clock
from modproof.base.patterns import matches
from modproof.base.text import some
from modproof.compliance.waivers.extent import DRAIN, Extent, extent_of, parts_beyond
from modproof.config.site import Site
from modproof.config.waivers import Severity, Waiver
from modproof.results.causes import Scope
from modproof.results.check_ids import names_check
from modproof.results.evidence import Evidence
from modproof.results.modules import distinct_stacks
from modproof.results.report import NodeReport, Report
from modproof.results.result import Result, Status, unwaived
from modproof.results.stack_results import StackResults

EXPIRED, EXPIRES_SOON, MATCHES_NOTHING = "expired", "expires soon", "matches nothing"
# A key in a waived fault's note. It is set if the fault would drain its node, and the waiver has no extent.
SUGGESTED_EXTENT = "suggested_extent"
_ADDED_BY_A_WAIVER = frozenset([Evidence.BEYOND_WAIVER, Evidence.MESSAGE_BEFORE_WAIVER])
# Takes a problem and all problems of the same result. Returns the problem, waived or as it was measured.
_Judge = Callable[[Result, Sequence[Result]], Result]


_ACCEPTED = {
    Severity.WARN: (Status.WARN,),
    Severity.FAIL: (Status.WARN, Status.FAIL),
    Severity.ERROR: (Status.WARN, Status.FAIL, Status.ERROR),
}


@dataclass(frozen=True)
class WaiverNote:
    """A waiver that needs attention."""

    waiver: Waiver
    state: str


def covers(waiver: Waiver, problem: Result) -> bool:
    """Returns whether the waiver matches this problem. The node, the date and the extent are not compared."""
    if problem.status not in _accepted_statuses(waiver) or waiver.cause not in (None, problem.cause):
        return False
    if waiver.check and not names_check(waiver.check, problem.check):
        return False
    if waiver.parents not in (None, problem.parents) or (waiver.gpus and problem.gpu not in waiver.gpus):
        return False
    if waiver.message and not matches(problem.message, waiver.message):
        return False
    return _covers_the_module(waiver, problem)


def _accepted_statuses(waiver: Waiver) -> tuple[Status, ...]:
    # An error is not a known failure, so only a waiver that names its cause covers it.
    default = Severity.ERROR if waiver.cause else Severity.FAIL
    return _ACCEPTED[waiver.severity or default]


def _covers_the_module(waiver: Waiver, problem: Result) -> bool:
    """Returns whether the waiver names no modules, or names the module that has this problem."""
    if not waiver.module_globs:
        return True
    # A waiver for a broken module must not cover a broken GPU that the module happened to reveal.
    if problem.scope is Scope.NODE and not (waiver.cause or waiver.nodes):
        return False
    module = problem.module
    return module is not None and any(matches(module, glob) for glob in waiver.module_globs)


def with_site_waivers(report: Report, site: Site, now: datetime) -> Report:
    """Applies the site's waivers. With no site file, the waivers noted in the report last until they end."""
    return apply_waivers(report, site.waivers if site.text else None, now.astimezone().date())


def waived(nodes: Iterable[NodeReport], site: Site) -> Report:
    """Returns a report of these nodes, with the waivers applied that are valid now."""
    return with_site_waivers(Report(tuple(nodes)), site, clock.now())


def waiver_notes(report: Report, site: Site, now: datetime) -> list[WaiverNote]:
    """Returns a note for each waiver that has expired, matches nothing, or expires soon."""
    today, notes = now.astimezone().date(), []
    for waiver in site.waivers:
        if waiver.until < today:
            notes.append(WaiverNote(waiver, EXPIRED))
        elif not _matches_anything(waiver, report):
            notes.append(WaiverNote(waiver, MATCHES_NOTHING))
        elif (waiver.until - today).days <= site.report.waiver_notice_days:
            notes.append(WaiverNote(waiver, EXPIRES_SOON))
    return notes


def _matches_anything(waiver: Waiver, report: Report) -> bool:
    nodes = [node for node in report.nodes if not waiver.nodes or waiver.nodes.has(node.node)]
    of_stacks = [stack.notable for stack in distinct_stacks(nodes)]
    for problems in (*of_stacks, *(node.own_notable for node in nodes)):
        if any(covers(waiver, as_measured(problem)) for problem in problems):
            return True
    return False


def apply_waivers(report: Report, waivers: Sequence[Waiver] | None, today: date) -> Report:
    """Returns the report with only these waivers applied.

    If `waivers` is None, the waivers that are noted in the report last until their end dates.
    """
    stacks: dict[tuple[int, tuple[Waiver, ...]], StackResults] = {}
    nodes = []
    for node in report.nodes:
        in_force = _in_force(waivers or (), node, today)
        judge: _Judge = partial(_by_waivers, in_force, node)
        if waivers is None:
            judge = partial(_by_the_noted_waiver, today)
        # Nodes of the same type share one stack. They still share it after the waivers are applied.
        if (id(node.stack), in_force) not in stacks:
            stacks[id(node.stack), in_force] = _judged_stack(node.stack, judge)
        own = tuple(_judged_result(result, judge) for result in node.own)
        nodes.append(replace(node, own=own, stack=stacks[id(node.stack), in_force]))
    return Report(tuple(nodes))


def _in_force(waivers: Sequence[Waiver], node: NodeReport, today: date) -> tuple[Waiver, ...]:
    current = [waiver for waiver in waivers if waiver.until >= today]
    return tuple(waiver for waiver in current if not waiver.nodes or waiver.nodes.has(node.node))


def _judged_stack(stack: StackResults, judge: _Judge) -> StackResults:
    results = tuple(_judged_result(result, judge) for result in stack.results)
    return stack if results == stack.results else StackResults(results)


def _judged_result(result: Result, judge: _Judge) -> Result:
    """Applies `judge` to each problem separately, so that a waiver for one problem cannot hide another."""
    if result.status is Status.PASS:
        return result
    problems = result.problems
    judged = tuple(judge(problem, problems) for problem in problems)
    return result if judged == problems else Result.worst_of(judged)


def _by_the_noted_waiver(today: date, problem: Result, _: Sequence[Result]) -> Result:
    """Returns the problem still waived if the waiver in its evidence has not ended, or else unwaived."""
    note = problem.evidence.get(Evidence.WAIVER)
    until = str(note.get("until") or "") if isinstance(note, dict) else ""
    return problem if until >= str(today) else unwaived(problem)


def as_measured(problem: Result) -> Result:
    """Returns the problem as its check stated it, without anything that a waiver added."""
    problem = unwaived(problem)
    message = problem.evidence.get(Evidence.MESSAGE_BEFORE_WAIVER)
    if not isinstance(message, str):
        message = problem.message
    if message == problem.message and _ADDED_BY_A_WAIVER.isdisjoint(problem.evidence):
        return problem
    evidence = {key: value for key, value in problem.evidence.items() if key not in _ADDED_BY_A_WAIVER}
    return replace(problem, message=message, evidence=evidence)


def _outgrown(problem: Result, new_parts: Sequence[str]) -> Result:
    """Returns the problem with the parts that its waiver does not cover added to its message."""
    message = f"{problem.message}; it has grown, and its waiver does not cover {some(new_parts)}"
    evidence = {**problem.evidence, Evidence.MESSAGE_BEFORE_WAIVER: problem.message}
    return replace(problem, message=message, evidence=evidence)


def _by_waivers(
    waivers: Sequence[Waiver], node: NodeReport, problem: Result, result_problems: Sequence[Result]
) -> Result:
    """Returns the problem waived, or else with the reason why a matching waiver does not cover it."""
    judged = problem = as_measured(problem)
    matching = [waiver for waiver in waivers if covers(waiver, problem)]
    if not matching:
        return problem
    extent = extent_of(problem, map(as_measured, result_problems), node)
    for waiver in matching:
        if waiver.extent is not None and (more := parts_beyond(extent, waiver.extent)):
            judged = _outgrown(problem, more)
        elif blocked := _blocked_beyond(waiver, node.stack.blocked_by.get(problem.key, ())):
            judged = replace(problem, evidence={**problem.evidence, Evidence.BEYOND_WAIVER: blocked})
        else:
            return _waived_by(waiver, problem, extent)
    return judged


def _waived_by(waiver: Waiver, problem: Result, extent: Extent) -> Result:
    note: dict[str, object] = {
        "was": problem.status.value,
        "reason": waiver.reason,
        "until": str(waiver.until),
        "owner": waiver.owner,
    }
    can_grow = len(extent) > 1
    if waiver.extent is None and DRAIN in extent and can_grow:
        note[SUGGESTED_EXTENT] = dict(extent)
    return replace(problem, status=Status.WAIVED, evidence={**problem.evidence, Evidence.WAIVER: note})


def _blocked_beyond(waiver: Waiver, blocked: Sequence[str]) -> list[str]:
    """Returns the blocked modules that the waiver does not accept.

    If a known fault now breaks more modules, the admin must hear of it.
    """
    if waiver.blocks is None:
        return []
    accepted = (*waiver.blocks, *waiver.module_globs)
    return [module for module in blocked if not any(matches(module, glob) for glob in accepted)]
