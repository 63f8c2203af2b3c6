"""Defines the summary of earlier runs that is saved with each run, so that a report need not read them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cache

from modproof.results.evidence import Evidence
from modproof.results.result import Key, Result, Status

TREND_DAYS = 30


@dataclass(frozen=True)
class Day:
    """A node's state at the end of a day."""

    verdict: Status
    figures: dict[str, float] = field(default_factory=dict)  # Each benchmark's worst cell.
    health: Status = Status.NOT_APPLICABLE  # The verdict for the node alone, without the stack.
    broken_modules: int | None = None  # None if the run did not list the modules.


@dataclass(frozen=True)
class Memory:
    """When each open fault and each proof began, and the node's state on recent days."""

    # For each time, the fingerprints of the results that began then, separated by spaces.
    since: dict[str, str] = field(default_factory=dict)
    days: dict[str, Day] = field(default_factory=dict)
    has_profiled: bool = False  # Whether a user's profile has ever passed.


def fingerprint_of(result: Result) -> str:
    """Returns a short hash of the result's key and cause, or of its key and ncu version for a pass.

    A waiver does not change the hash.
    """
    detail = result.evidence.get(Evidence.NCU) if result.status is Status.PASS else result.cause
    return _digest(result.key) + _digest(Key(str(detail)))[:4]


@cache
def _digest(key: Key) -> str:
    words = (key.check, key.module or "", "" if key.gpu is None else str(key.gpu), *key.parents)
    return hashlib.sha256("\0".join(words).encode("utf-8", "replace")).hexdigest()[:10]
