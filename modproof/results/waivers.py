"""Turns known faults into `waived`, and back again once their waiver has ended."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from datetime import date
from fnmatch import fnmatchcase

from modproof.config.site import Waiver
from modproof.results.model import Report, Result, StackResults, Status


def unwaived(result: Result) -> Result:
    """The result as it was measured."""
    if result.status is not Status.WAIVED:
        return result
    evidence = dict(result.evidence)
    note = evidence.pop("waiver", None)
    was = note.get("was") if isinstance(note, dict) else None
    status = Status(was) if was in ("warn", "error") else Status.FAIL
    return dataclasses.replace(result, status=status, evidence=evidence)


def covers(waiver: Waiver, result: Result) -> bool:
    """Nodes and dates aside. An `error` is not a known failure, so only its own cause waives it."""
    if result.status not in (Status.FAIL, Status.WARN) and not (
        result.status is Status.ERROR and waiver.cause
    ):
        return False
    if waiver.module and not (result.module and fnmatchcase(result.module, waiver.module)):
        return False
    return waiver.cause in (None, result.cause)


def apply_waivers(report: Report, waivers: Sequence[Waiver], today: date) -> Report:
    """Judges by these waivers alone, whatever was waived when the report was made."""
    stacks: dict[tuple[int, tuple[Waiver, ...]], StackResults] = {}
    nodes = []
    for node in report.nodes:
        live = tuple(w for w in waivers if w.until >= today and (not w.nodes or w.nodes.has(node.node)))
        key = (id(node.stack), live)
        if key not in stacks:
            unchanged = all(_judged(result, live) == result for result in node.stack.notable)
            stacks[key] = node.stack if unchanged else StackResults(_all_judged(node.stack.results, live))
        nodes.append(dataclasses.replace(node, own=_all_judged(node.own, live), stack=stacks[key]))
    return Report(tuple(nodes))


def _all_judged(results: Sequence[Result], waivers: Sequence[Waiver]) -> tuple[Result, ...]:
    return tuple(_judged(result, waivers) for result in results)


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
