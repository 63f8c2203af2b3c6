"""Collects what one rule of `doctor` saw, and who can fix each problem."""

from __future__ import annotations

from dataclasses import dataclass, field

from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.problem import Problem
from modproof.results.result import Key, Status


@dataclass
class Notes:
    """What one rule saw, in one line, and its problems.

    In the methods, `because` names the checks that may explain a problem.
    """

    seen: str = ""
    problems: list[Problem] = field(default_factory=list)

    def for_user(self, status: Status, cause: Cause, message: str, remedy: str, *because: str) -> None:
        """Records a problem that the user can fix. It is in their shell, so it is no fault of the node."""
        keys = tuple(map(Key, because))
        self.problems.append(Problem(status, cause, message, keys, Scope.STACK, remedy, user_can_fix=True))

    def for_admins(self, status: Status, cause: Cause, message: str, *because: str) -> None:
        """Records a problem that only the admins can fix."""
        keys, usual = tuple(map(Key, because)), CAUSES[cause]
        self.problems.append(Problem(status, cause, message, keys, usual.scope, usual.remedy))

    def skip(self, message: str) -> None:
        """Records that the rule does not apply."""
        self.for_user(Status.NOT_APPLICABLE, Cause.NOT_APPLICABLE, message, remedy="")
