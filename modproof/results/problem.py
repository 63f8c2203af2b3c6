"""A problem as a check, a rule of the site file or `doctor` reports it, before it becomes a result."""

from __future__ import annotations

from dataclasses import dataclass

from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.result import Key, Status


@dataclass(frozen=True)
class Problem:
    """One thing that a check found.

    `because` names results that may explain the problem. If one of them is a fault, this problem is
    reported as `blocked` by that fault. `scope` and `remedy` replace the cause's usual ones. `parts` names
    what is affected, such as each broken program, so that a waiver for these parts does not cover others.
    """

    status: Status
    cause: Cause
    message: str
    because: tuple[Key, ...] = ()
    scope: Scope | None = None
    remedy: str | None = None
    parts: tuple[str, ...] = ()
    user_can_fix: bool = False  # Only `doctor` sets this, for a problem in the user's own shell.

    def __post_init__(self) -> None:
        # This raises inside the check, so an undescribed cause spoils one result and not the whole report.
        if self.cause not in CAUSES:
            raise LookupError(f"'{self.cause}' is not in the catalogue of causes")
