"""The outcome of loading one module."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from modproof.base.redaction import Secrets
from modproof.observe.modules.failure import Failure
from modproof.observe.modules.inputs import Inputs
from modproof.observe.modules.other_shells import ShellProblem
from modproof.observe.modules.swaps import Swap


@dataclass(frozen=True)
class Load:
    """How a load ended, and what the module did in it."""

    asked: tuple[str, ...]  # One command each, in order. The last is the module under test.
    status: int = 0
    loaded: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)  # Search paths only, unless all was asked for.
    root: str | None = None
    # What the module set itself. Of each value only the paths are kept, joined by colons.
    settings: dict[str, str] = field(default_factory=dict)
    additions: dict[str, str] = field(default_factory=dict)  # To search paths.
    functions: dict[str, str] = field(default_factory=dict)  # The code of its shell functions and aliases.
    variants: tuple[str, ...] = ()  # As in flavour=plain, for each variant that has no default.
    after_login: bool = False  # It loads only while the modules that a login loads are there.

    needs: tuple[str, ...] = ()  # Each module that it asked for: the version that it got, or else the name.
    pinned: tuple[str, ...] = ()  # Those of them for which no other version would do.
    opened: tuple[str, ...] = ()  # The folders that it added to MODULEPATH itself.
    levels: tuple[str, ...] = ()  # Those that any module of this command added, if only for a while.
    includes: tuple[str, ...] = ()  # The files whose code its modulefile ran.
    reads_its_parents: bool = False  # It tested a module, or read a variable that a login does not set.
    is_personal: bool = False  # It may have put the user's name into its paths.

    failure: Failure | None = None
    swaps: tuple[Swap, ...] = ()
    said: str = ""  # The command's stderr, if it returned a failure.
    printed: str = ""  # Text that the user's shell tried to run as code.
    warning: str = ""  # From the module system or the shell, though the status may not show it.
    job_problem: str = ""  # Why it fails in a job script under `set -eu`.
    shell_problems: tuple[ShellProblem, ...] = ()
    read_stdin: bool = False
    timed_out: bool = False

    digests: tuple[str, ...] = ()  # Of all variables' names and of their values, to compare two loads.
    inputs: Inputs = field(default_factory=Inputs)
    secrets: Secrets = field(default_factory=Secrets)  # In the variables that it set.

    @property
    def succeeded(self) -> bool:
        """Whether the module is among the loaded ones. The exit status can be wrong either way."""
        return self.failure is None and self.asked[-1] in self.loaded

    @property
    def clean(self) -> bool:
        """Whether it succeeded with status 0 and no complaint, in every shell."""
        return self.succeeded and not (self.status or any(self._complaints))

    @property
    def kind(self) -> tuple[object, ...]:
        """The same for loads that end in the same way."""
        failure = self.failure and self.failure.kind
        return self.succeeded, self.status, failure, self._complaints, self.after_login

    @property
    def _complaints(self) -> tuple[bool, ...]:
        texts = (self.printed, self.warning, self.job_problem)
        return (*map(bool, texts), bool(self.shell_problems), self.read_stdin)

    def agrees_with(self, other: Load) -> bool:
        """Whether two loads of one module would get the same verdict."""
        if any(getattr(self, name) != getattr(other, name) for name in _COMPARED):
            return False
        if self.failure and other.failure:
            return replace(self.failure, own_words="") == replace(other.failure, own_words="")
        # A load that takes in the time or a command's output need not give the same values twice.
        return (
            self.digests == other.digests if self.inputs.is_steady else self.digests[:1] == other.digests[:1]
        )


_COMPARED = ("asked", "kind", "loaded", "files", "swaps")
