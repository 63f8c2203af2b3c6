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
    """How a load ended, and what the module did during the load.

    The store keeps loads for --quick, by the names of these fields.
    """

    asked: tuple[str, ...]  # The modules, in order, with one command each. The last is the module under test.
    status: int = 0
    loaded: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)  # Only the search paths, unless `whole_env` was set.
    root: str | None = None
    # The variables that the module set itself. Only the paths in each value are kept, joined by colons.
    settings: dict[str, str] = field(default_factory=dict)
    additions: dict[str, str] = field(default_factory=dict)  # What the module added to each search path.
    functions: dict[str, str] = field(default_factory=dict)  # The code of its shell functions and aliases.
    variants: tuple[str, ...] = ()  # Such as flavour=plain, for each variant that has no default.
    after_login: bool = False  # The module loads only if the modules that a login loads are still loaded.

    # Each module that the module asked for: the version that it got, or else the name that it asked for.
    needs: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()  # The needs for which the module accepts no other version.
    opened: tuple[str, ...] = ()  # The folders that the module itself added to MODULEPATH.
    # The folders that any module of this command added to MODULEPATH, even if it removed them again.
    levels: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()  # The files whose code its modulefile ran.
    # The module tested whether another module is loaded, or read a variable that a login does not set.
    reads_its_parents: bool = False
    is_personal: bool = False  # The module may have put the user's name into its paths.

    failure: Failure | None = None
    swaps: tuple[Swap, ...] = ()
    said: str = ""  # The command's stderr, if it returned a failure.
    printed: str = ""  # Text that the user's shell tried to run as code.
    warning: str = ""  # A warning from the module system or the shell. The exit status may still be 0.
    job_problem: str = ""  # Why the load fails in a job script under `set -eu`.
    shell_problems: tuple[ShellProblem, ...] = ()
    read_stdin: bool = False
    timed_out: bool = False

    # One digest of all variable names and one of their values, to compare two loads.
    digests: tuple[str, ...] = ()
    inputs: Inputs = field(default_factory=Inputs)
    secrets: Secrets = field(default_factory=Secrets)  # The secrets in the variables that the load set.

    @property
    def succeeded(self) -> bool:
        """Whether the module is loaded.

        The exit status is ignored, since it can be wrong in both directions.
        """
        return self.failure is None and self.asked[-1] in self.loaded

    @property
    def clean(self) -> bool:
        """Whether the load succeeded with status 0 and without any warning or problem, in every shell."""
        return self.succeeded and not (self.status or any(self._complaints))

    @property
    def kind(self) -> tuple[object, ...]:
        """A value that is equal for loads that end in the same way."""
        failure = self.failure and self.failure.kind
        return self.succeeded, self.status, failure, self._complaints, self.after_login

    @property
    def _complaints(self) -> tuple[bool, ...]:
        texts = (self.printed, self.warning, self.job_problem)
        return (*map(bool, texts), bool(self.shell_problems), self.read_stdin)

    def agrees_with(self, other: Load) -> bool:
        """Returns whether two loads of one module would get the same verdict."""
        if any(getattr(self, name) != getattr(other, name) for name in _COMPARED):
            return False
        if self.failure and other.failure:
            return replace(self.failure, own_words="") == replace(other.failure, own_words="")
        # A load that uses the time or a command's output may set other values each time. For such a load,
        # compare only the names of the variables.
        if not self.inputs.is_deterministic:
            return self.digests[:1] == other.digests[:1]
        return self.digests == other.digests


_COMPARED = ("asked", "kind", "loaded", "files", "swaps")
