"""What a node's earlier runs leave to its latest, so that a report need not read them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cache

from modproof.results.evidence import Evidence
from modproof.results.result import Key, Result, Status

TREND_DAYS = 30


@dataclass(frozen=True)
class Day:
    """How a node stood at the end of a day."""

    verdict: Status
    figures: dict[str, float] = field(default_factory=dict)  # Each benchmark's worst cell.
    health: Status = Status.NOT_APPLICABLE  # Of the node alone.
    broken_modules: int | None = None  # None if its modules were not seen.


@dataclass(frozen=True)
class Memory:
    """Since when each fault and proof has stood, and the recent days."""

    since: dict[str, str] = field(default_factory=dict)  # By time, the marks of results that date from then.
    days: dict[str, Day] = field(default_factory=dict)
    has_profiled: bool = False  # Whether a user's profile has ever passed.


def fingerprint_of(result: Result) -> str:
    """A short hash that stays the same for as long as the result says the same, waived or not."""
    detail = result.evidence.get(Evidence.NCU) if result.status is Status.PASS else result.cause
    return _digest(result.key) + _digest(Key(str(detail)))[:4]


@cache
def _digest(key: Key) -> str:
    words = (key.check, key.module or "", "" if key.gpu is None else str(key.gpu), *key.parents)
    return hashlib.sha256("\0".join(words).encode("utf-8", "replace")).hexdigest()[:10]
