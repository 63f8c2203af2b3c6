"""One command that should succeed with a module loaded, and how it ended."""

from __future__ import annotations

from dataclasses import dataclass

from modproof.observe.installs.programs import Bearing
from modproof.observe.running.failures import Failure
from modproof.results.causes import Cause

# A script of ours exits with this if it does not apply, as in Automake's tests. Its last line says why.
DOES_NOT_APPLY = 77


@dataclass(frozen=True)
class Trial:
    """A shell command, to be run in an empty folder."""

    check: str
    name: str  # As a message calls it.
    command: str
    then: str = ""  # Runs what the command has built.
    otherwise: tuple[str, ...] = ()  # Each is tried in place of the last step, if that starts and fails.
    answer: str = ""  # A line that the last step must print.
    cause: Cause | None = (
        None  # The cause of a failure whose output names none, if not the check's usual one.
    )
    bearing: Bearing = Bearing.ESSENTIAL  # What its failure means for the module.
    is_own: bool = True  # A success shows that the module's own software ran.
    same_for: str = ""  # Modules whose trials agree in this share one run.
    time_limit: float = 0.0  # Seconds, if fewer than --timeout will do.
    left_out: str = ""  # Why it cannot be run.
    needs_toolkit: bool = False  # It uses a CUDA toolkit, which must first have run the probe kernel.
    needs_loopback: bool = False  # Its processes talk to each other through sockets.
    may_lack: tuple[str, ...] = ()  # The names of optional software, whose absence is no fault.


@dataclass(frozen=True)
class Outcome:
    """How a trial ended."""

    trial: Trial
    failure: Failure | None = None
    not_judged: str = ""  # Why it shows nothing, either way.
    timed_out: bool = False
    was_built: bool = False  # The command succeeded, so any failure is that of `then`.
    needs_mounts: bool = False  # It may succeed in the sandbox for containers.
    starved_others: bool = False  # It took so many processes that a trial beside it may have got none.

    @property
    def passed(self) -> bool:
        """Whether it ran and succeeded."""
        return not (self.failure or self.not_judged or self.timed_out)


def writing(file: str, text: str) -> str:
    """The lines of shell code that write a source file."""
    return f"cat >{file} <<'END'\n{text.strip()}\nEND\n"
