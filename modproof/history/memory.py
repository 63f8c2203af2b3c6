"""What a node's earlier runs leave to its latest, so that a report need not read them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cache

from modproof.history.merge import merge
from modproof.results.figures import figures_of, worst_by_name
from modproof.results.model import FAULTS, Key, NodeReport, Result, Status
from modproof.results.verdict import node_verdict

TREND_DAYS = 30
_LASTING = (*FAULTS, Status.WAIVED)
_KEY_DIGITS = 10


@dataclass(frozen=True)
class Day:
    verdict: Status
    figures: dict[str, float] = field(default_factory=dict)  # Each benchmark's worst cell.


@dataclass(frozen=True)
class Memory:
    since: dict[str, str] = field(default_factory=dict)  # Time -> the marks of results that date from then.
    days: dict[str, Day] = field(default_factory=dict)


@dataclass(frozen=True)
class Standing:
    """Where a node stands after some run."""

    node: NodeReport
    memory: Memory


def advance(before: Standing | None, run: NodeReport, last_heard: NodeReport | None = None) -> Standing:
    node = merge(before.node if before else None, run, last_heard)
    earlier = before.memory if before else Memory()
    day = max(run.started, node.started)[:10]
    figures = worst_by_name(figures_of(run.own)) or earlier.days.get(day, Day(Status.PASS)).figures
    days = sorted({**earlier.days, day: Day(node_verdict(node), figures)}.items())
    return Standing(node, Memory(_streaks(earlier, node, run.started), dict(days[-TREND_DAYS:])))


def _streaks(earlier: Memory, node: NodeReport, now: str) -> dict[str, str]:
    began = {mark: time for time, marks in earlier.since.items() for mark in marks.split()}
    dated = [each for each in node.notable if each.status in _LASTING]
    dated += [each for each in node.own if each.check == "profile" and each.status is Status.PASS]
    marks = {mark: began.get(mark, now) for mark in map(mark_of, dated)}
    # Not having looked does not end a streak. Seeing something else does.
    unknown = {each.key for each in node.notable if each.status is Status.ERROR}
    unseen = {
        _digest(each.key)
        for each in node.notable
        if each.key in unknown
        or each.blocked_by in unknown
        # A profile that a known fault blocks is known not to work.
        or (each.status is Status.BLOCKED and each.check != "profile")
    }
    if node.may_lack_modules:
        unseen |= {mark[:_KEY_DIGITS] for mark in began} - {_digest(each.key) for each in node.results}
    kept = {mark: time for mark, time in began.items() if mark[:_KEY_DIGITS] in unseen}
    since: dict[str, list[str]] = {}
    for mark, time in {**kept, **marks}.items():
        since.setdefault(time, []).append(mark)
    return {time: " ".join(each) for time, each in since.items()}


def mark_of(result: Result) -> str:
    """The same for as long as the result says the same. A waiver does not mend a fault."""
    saying = result.evidence.get("ncu") if result.status is Status.PASS else result.cause
    return _digest(result.key) + _digest(Key(str(saying)))[:4]


@cache
def _digest(key: Key) -> str:
    words = (key.check, key.module or "", "" if key.gpu is None else str(key.gpu), *key.parents)
    return hashlib.sha256("\0".join(words).encode("utf-8", "replace")).hexdigest()[:_KEY_DIGITS]
