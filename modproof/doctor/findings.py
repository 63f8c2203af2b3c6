"""How a rule of `doctor` states a problem, and who must act on it."""

from __future__ import annotations

from dataclasses import dataclass, field

from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.result import Status

YOU, THE_ADMINS = "you", "the admins"


@dataclass(frozen=True)
class Finding:
    """One problem. `because` names the checks whose faults would explain it."""

    status: Status
    cause: Cause
    message: str
    remedy: str = ""
    who: str = YOU
    because: tuple[str, ...] = ()

    @property
    def scope(self) -> Scope:
        """Nothing in a user's own environment is a fault of the node."""
        return Scope.STACK if self.who == YOU else CAUSES[self.cause].scope


@dataclass
class Notes:
    """What one rule saw, in a line, and its problems."""

    seen: str = ""
    findings: list[Finding] = field(default_factory=list)

    def yours(self, status: Status, cause: Cause, message: str, remedy: str, *because: str) -> None:
        """Notes a problem that the user can mend."""
        self.findings.append(Finding(status, cause, message, remedy, YOU, because))

    def the_admins(self, status: Status, cause: Cause, message: str, *because: str) -> None:
        """Notes a problem that they cannot."""
        self.findings.append(Finding(status, cause, message, CAUSES[cause].remedy, THE_ADMINS, because))

    def skip(self, message: str) -> None:
        """Notes that the rule does not apply."""
        self.findings.append(Finding(Status.NOT_APPLICABLE, Cause.NOT_APPLICABLE, message))
