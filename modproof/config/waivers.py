"""A waiver in the site file: a fault that the site accepts for a time."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from enum import Enum

from modproof.base.maskable import BadValue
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
    """One waiver. It covers the problems that match all of its keys, up to and including the day `until`."""

    reason: str
    until: date
    module: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()  # This means the same as `module`, and reads better with a list.
    nodes: NodeSetText | None = None
    cause: Cause | None = None
    check: str | None = None
    parents: tuple[str, ...] | None = None
    gpus: tuple[int, ...] = ()
    message: str | None = None  # A glob on the problem's message.
    blocks: tuple[str, ...] | None = None  # Globs on the modules that the fault may block. None allows any.
    # The largest number that is accepted for each part of the fault, such as broken programs. None allows
    # any.
    extent: dict[str, int] | None = field(default=None, hash=False)
    severity: Severity | None = None
    owner: str | None = None

    def __post_init__(self) -> None:
        # Every report shows the reason, so secrets are removed from it.
        object.__setattr__(self, "reason", Secrets().hide(self.reason))
        if not (self.module_globs or self.nodes or self.cause or self.check):
            raise BadValue(
                "a waiver needs a module, nodes, a cause or a check; this one would waive everything"
            )
        if self.severity is Severity.ERROR and not self.cause:
            raise BadValue("a waiver that accepts an error must name its cause")

    @property
    def module_globs(self) -> tuple[str, ...]:
        """The globs under both `module` and `modules`."""
        return (*self.module, *self.modules)
