"""How a check ends with anything but a pass."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

from modproof.results.causes import Scope
from modproof.results.model import Key, Status
from modproof.system.workers import Unknown

T = TypeVar("T")


class Outcome(Exception):
    """`because` names results that may explain this one. If one of them is a fault, this is `blocked`."""

    def __init__(
        self,
        status: Status,
        cause: str,
        message: str,
        *,
        because: Iterable[Key] = (),
        scope: Scope | None = None,
        remedy: str | None = None,
        **evidence: Any,
    ) -> None:
        super().__init__(f"{cause}: {message}")
        self.status, self.cause, self.message, self.because = status, cause, message, tuple(because)
        self.scope, self.remedy, self.evidence = scope, remedy, evidence


def fail(cause: str, message: str, **more: Any) -> NoReturn:
    raise Outcome(Status.FAIL, cause, message, **more)


def warn(cause: str, message: str, **more: Any) -> NoReturn:
    raise Outcome(Status.WARN, cause, message, **more)


def error(cause: str, message: str, **more: Any) -> NoReturn:
    raise Outcome(Status.ERROR, cause, message, **more)


def not_applicable(cause: str, message: str, **more: Any) -> NoReturn:
    raise Outcome(Status.NOT_APPLICABLE, cause, message, **more)


def blocked(message: str, *because: Key) -> NoReturn:
    """Should none of them turn out to be a fault, this stands as an error: it is never a pass."""
    error("not-reached", message, because=because)


def known(fact: T | Unknown) -> T:
    if isinstance(fact, Unknown):
        error(fact.cause, fact.message)
    return fact
