"""Defines a trial, which is one command that should succeed with a module loaded, and its outcome."""

from __future__ import annotations

from dataclasses import dataclass

from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.failures import Failure
from modproof.results.causes import Cause

# Our scripts exit with this status if they do not apply, as Automake's tests do. The last line says why.
DOES_NOT_APPLY = 77


@dataclass(frozen=True)
class Trial:
    """A shell command, to be run in an empty folder."""

    check: str
    name: str  # The trial's name in messages.
    command: str
    then: str = ""  # A second step, which runs what `command` has built.
    otherwise: tuple[str, ...] = ()  # Alternatives to the last step, tried if that step starts and fails.
    answer: str = ""  # A line that the last step must print.
    # The cause of a failure whose output shows no cause. None means the check's usual cause.
    cause: Cause | None = None
    bearing: Importance = Importance.ESSENTIAL  # What the trial's failure means for the module.
    is_own: bool = True  # A success shows that the module's own software ran.
    sharing_key: str = ""  # Trials with the same value run once, and their modules share the outcome.
    time_limit: float = 0.0  # In seconds, if less than --timeout is enough.
    left_out: str = ""  # Why the trial cannot be run, if it cannot.
    needs_toolkit: bool = False  # It uses a CUDA toolkit, which must first have run the probe kernel.
    needs_loopback: bool = False  # Its processes communicate through sockets.
    may_lack: tuple[str, ...] = ()  # The names of optional software, whose absence is not a fault.


@dataclass(frozen=True)
class Outcome:
    """How a trial ended."""

    trial: Trial
    failure: Failure | None = None
    not_judged: str = ""  # Why the trial counts as neither a pass nor a failure.
    timed_out: bool = False
    was_built: bool = False  # The trial's `command` succeeded, so any failure happened in its `then` step.
    needs_mounts: bool = False  # It may succeed in the sandbox for containers.
    starved_others: bool = False  # It started so many processes that a parallel trial may have got none.

    @property
    def passed(self) -> bool:
        """Whether the trial ran and succeeded."""
        return not (self.failure or self.not_judged or self.timed_out)


def script_to_write(file: str, text: str) -> str:
    """Returns the lines of shell code that write `text` to a file."""
    return f"cat >{file} <<'END'\n{text.strip()}\nEND\n"
