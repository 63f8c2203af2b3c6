"""What the catalogue says about one cause."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Scope(str, Enum):
    """Where a fault lies: with one node, or with the install that all nodes share."""

    NODE = "node"
    STACK = "stack"


@dataclass(frozen=True)
class Cause:
    """One entry in the catalogue: a stable code, what it means, and how to fix it."""

    code: str
    scope: Scope  # The usual scope. A single result may have another.
    meaning: str
    remedy: str
    # The node still runs jobs, so a sweep drains for this only when told to.
    profiling_only: bool = False
