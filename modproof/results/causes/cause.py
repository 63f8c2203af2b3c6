"""What the catalogue says about one cause."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Scope(str, Enum):
    NODE = "node"
    STACK = "stack"


@dataclass(frozen=True)
class Cause:
    code: str
    scope: Scope  # The usual one: a result may know better.
    meaning: str
    remedy: str
    # The node still runs jobs, so a sweep drains for this only when told to.
    profiling_only: bool = False
