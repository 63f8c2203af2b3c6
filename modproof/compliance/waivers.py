"""Turns known faults into `waived`, and back again once their waiver has ended."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from datetime import date
from fnmatch import fnmatchcase

from modproof.config.site import Waiver
from modproof.results.model import NodeReport, Report, Result, StackResults, Status, unwaived


def covers(waiver: Waiver, result: Result) -> bool:
    """Nodes and dates aside. An `error` is not a known failure, so only its own cause waives it."""
    if result.status not in (Status.FAIL, Status.WARN) and not (
        result.status is Status.ERROR and waiver.cause
    ):
        return False
    if waiver.module and not (result.module and fnmatchcase(result.module, waiver.module)):
        return False
    return waiver.cause in (None, result.cause)


def apply_waivers(report: Report, waivers: Sequence[Waiver] | None, today: date) -> Report:
    """Judges by these waivers alone. With None, those noted in the report hold until they end."""
    if waivers is None:
        return _each_result(
            report, lambda _: (), lambda result, _: result if _end(result) >= str(today) else unwaived(result)
        )

    def live(node: NodeReport) -> tuple[Waiver, ...]:
        return tuple(
            each for each in waivers if each.until >= today and (not each.nodes or each.nodes.has(node.node))
        )

    return _each_result(report, live, _judged)


def _end(result: Result) -> str:
    note = result.evidence.get("waiver")
    return str(note.get("until") or "") if isinstance(note, dict) else ""


def _each_result(
    report: Report,
    waivers_for: Callable[[NodeReport], tuple[Waiver, ...]],
    judged: Callable[[Result, Sequence[Waiver]], Result],
) -> Report:
    stacks: dict[tuple[int, tuple[Waiver, ...]], StackResults] = {}
    nodes = []
    for node in report.nodes:
        live = waivers_for(node)
        key = (id(node.stack), live)
        if key not in stacks:
            unchanged = all(judged(result, live) == result for result in node.stack.notable)
            stacks[key] = (
                node.stack
                if unchanged
                else StackResults(tuple(judged(each, live) for each in node.stack.results))
            )
        nodes.append(
            dataclasses.replace(node, own=tuple(judged(each, live) for each in node.own), stack=stacks[key])
        )
    return Report(tuple(nodes))


def _judged(result: Result, waivers: Sequence[Waiver]) -> Result:
    result = unwaived(result)
    waiver = next((each for each in waivers if covers(each, result)), None)
    if waiver is None:
        return result
    note = {
        "was": result.status.value,
        "reason": waiver.reason,
        "until": str(waiver.until),
        "owner": waiver.owner,
    }
    return dataclasses.replace(result, status=Status.WAIVED, evidence={**result.evidence, "waiver": note})
