"""Turns known faults into `waived`, and back again once their waiver has ended."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from functools import partial

from modproof.config.site import Waiver
from modproof.results.evidence import Evidence
from modproof.results.model import NodeReport, Report, Result, StackResults, Status, unwaived

_Judge = Callable[[Result], Result]  # Takes one problem, and returns it waived or as measured.


def covers(waiver: Waiver, problem: Result) -> bool:
    """Whether the waiver is about this problem, whatever the node and the date."""
    # An error is not a known failure, so only a waiver that names its cause covers it.
    waivable = (Status.FAIL, Status.WARN, Status.ERROR) if waiver.cause else (Status.FAIL, Status.WARN)
    if problem.status not in waivable:
        return False
    if waiver.module and not (problem.module and fnmatchcase(problem.module, waiver.module)):
        return False
    return waiver.cause in (None, problem.cause)


def apply_waivers(report: Report, waivers: Sequence[Waiver] | None, today: date) -> Report:
    """Judges by these waivers alone. With None, those noted in the report hold until they end."""
    stacks: dict[tuple[int, tuple[Waiver, ...]], StackResults] = {}
    nodes = []
    for node in report.nodes:
        in_force = _in_force(waivers or (), node, today)
        judge = partial(_by_its_own_note, today) if waivers is None else partial(_by_waivers, in_force)
        # Like nodes share one stack, and go on sharing it.
        if (id(node.stack), in_force) not in stacks:
            stacks[id(node.stack), in_force] = _judged_stack(node.stack, judge)
        own = tuple(_judged_result(result, judge) for result in node.own)
        nodes.append(replace(node, own=own, stack=stacks[id(node.stack), in_force]))
    return Report(tuple(nodes))


def _in_force(waivers: Sequence[Waiver], node: NodeReport, today: date) -> tuple[Waiver, ...]:
    current = [waiver for waiver in waivers if waiver.until >= today]
    return tuple(waiver for waiver in current if not waiver.nodes or waiver.nodes.has(node.node))


def _judged_stack(stack: StackResults, judge: _Judge) -> StackResults:
    if all(judge(problem) == problem for problem in stack.notable):
        return stack
    return StackResults(tuple(_judged_result(result, judge) for result in stack.results))


def _judged_result(result: Result, judge: _Judge) -> Result:
    """Each problem is waived on its own, so that a waiver for one cannot hide another."""
    if result.status is Status.PASS:
        return result
    return Result.worst_of(map(judge, result.problems))


def _by_its_own_note(today: date, problem: Result) -> Result:
    note = problem.evidence.get(Evidence.WAIVER)
    until = str(note.get("until") or "") if isinstance(note, dict) else ""
    return problem if until >= str(today) else unwaived(problem)


def _by_waivers(waivers: Sequence[Waiver], problem: Result) -> Result:
    problem = unwaived(problem)
    for waiver in waivers:
        if covers(waiver, problem):
            note = {
                "was": problem.status.value,
                "reason": waiver.reason,
                "until": str(waiver.until),
                "owner": waiver.owner,
            }
            return replace(
                problem, status=Status.WAIVED, evidence={**problem.evidence, Evidence.WAIVER: note}
            )
    return problem
