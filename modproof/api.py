"""What a site's checks may import. Everything else in the package may change between releases."""

from __future__ import annotations

from typing import NoReturn

from modproof.engine import outcome
from modproof.engine.fixtures import Loaded, Node, User
from modproof.results.causes import Cause
from modproof.results.problem import Problem
from modproof.results.report import Gpu
from modproof.results.result import Status
from modproof.system.process import Completed

__all__ = ["Completed", "Gpu", "Loaded", "Node", "User", "not_applicable", "warn"]


def warn(message: str) -> NoReturn:
    """Ends the check with a warning: the thing works, but differs from what is expected or will break."""
    raise outcome.CheckEnded(Problem(Status.WARN, Cause.CHECK_FAILED, message))


def not_applicable(reason: str) -> NoReturn:
    """Ends the check with the status `n/a`, because it does not apply here."""
    outcome.not_applicable(Cause.NOT_APPLICABLE, reason)
