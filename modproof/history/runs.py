"""Defines a stored run, and the history of one node."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from modproof.base import clock
from modproof.history.files import Damaged
from modproof.history.memory import Memory
from modproof.history.names import RunName
from modproof.results.causes import Cause
from modproof.results.report import NodeReport
from modproof.results.result import Key, Result


@dataclass(frozen=True)
class RetiredFault:
    """Names one fault of a run."""

    key: Key
    cause: Cause | None

    @classmethod
    def of(cls, fault: Result) -> RetiredFault:
        """Returns the RetiredFault that names this fault."""
        return cls(fault.key, fault.cause)


@dataclass(frozen=True)
class Retirement:
    """What an admin has retired of one run: some faults, or all of it."""

    faults: tuple[RetiredFault, ...] = ()
    whole: bool = False


@dataclass(frozen=True, eq=False)
class Run:
    """One run on one node."""

    report: NodeReport
    name: RunName | None = None  # None if the run comes from a saved report.
    memory: Memory = field(default_factory=Memory)
    # The runs that were needed before this run was saved. None if its file does not list them.
    previous: tuple[RunName, ...] | None = None
    retirement: Retirement = Retirement()
    kept: tuple[RunName, ...] = ()  # The other runs of its folder that were still needed when it was saved.

    @cached_property
    def time(self) -> str | None:
        """When the run started. None if that is in the future, since the clock was then wrong."""
        time = min(self.report.started, self.name.time) if self.name else self.report.started
        return time if time <= clock.stamp(clock.now() + clock.MAX_CLOCK_SKEW) else None

    @property
    def serial(self) -> int:
        """The run's position in the order of saves to its folder."""
        return self.name.serial if self.name else 0


@dataclass
class History:
    """The runs from which a node's current state is worked out."""

    cluster: str | None
    name: str
    runs: list[Run] = field(default_factory=list)
    runs_before: list[Run] = field(default_factory=list)  # The same, as of one run earlier.
    memory: Memory = field(default_factory=Memory)
    lost: dict[RunName, Damaged] = field(default_factory=dict)  # Needed runs that could not be read.
    skipped: list[Damaged] = field(default_factory=list)  # Every file that could not be read.
    retired: list[RunName] = field(default_factory=list)
    marked: list[RunName] = field(default_factory=list)
