"""A waiver in the site file: a fault that the site accepts for a time."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from enum import Enum

from modproof.base.redaction import Secrets
from modproof.config.values import NodeSetText
from modproof.results.causes import Cause


class Severity(str, Enum):
    """The worst status that a waiver accepts."""

    WARN = "warn"
    FAIL = "fail"
    ERROR = "error"


@dataclass(frozen=True)
class Waiver:
    """It covers the problems that match all that it names, through its last day."""

    reason: str
    until: date
    module: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # The same as `module`, for whoever writes a list.
    nodes: NodeSetText | None = None
    cause: Cause | None = None
    check: str | None = None
    parents: tuple[str, ...] | None = None
    gpus: tuple[int, ...] = ()
    message: str | None = None  # A glob.
    blocks: tuple[str, ...] | None = None  # Globs on the modules that the fault may block. None allows any.
    # How many there may be of each part of the fault, such as a broken program. None allows any.
    extent: dict[str, int] | None = field(default=None, hash=False)
    severity: Severity | None = None
    owner: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason", Secrets().hide(self.reason))  # Every report shows it.
        if not (self.module_globs or self.nodes or self.cause or self.check):
            raise ValueError(
                "a waiver needs a module, nodes, a cause or a check; this one would waive everything"
            )
        if self.severity is Severity.ERROR and not self.cause:
            raise ValueError("a waiver that accepts an error must name its cause")

    @property
    def module_globs(self) -> tuple[str, ...]:
        """The modules that it names, under either key."""
        return (*self.module, *self.modules)
