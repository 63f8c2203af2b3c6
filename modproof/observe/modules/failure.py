"""Why a load failed, and in which modulefile."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class FailureKind(str, Enum):
    """What the module system was doing when the load went wrong."""

    MISSING = "missing"  # It did not find a module.
    PREREQUISITE = "prerequisite"  # The user must load other modules first.
    VARIANT = "variant"  # The user must give a variant's value.
    CONFLICT = "conflict"
    SWAP = "swap"  # It is set never to replace a version.
    FORBIDDEN = "forbidden"
    SYNTAX = "syntax"
    ERROR = "error"
    ENDS_THE_SHELL = "ends-the-shell"  # By the code that it gives the shell.
    STOPPED = "stopped"  # By a break, an exit, a crash or the time limit.


@dataclass(frozen=True)
class Failure:
    """The first thing that went wrong in a load."""

    kind: FailureKind
    text: str = ""  # The module system's own message.
    chain: tuple[str, ...] = ()  # The modules that were being loaded, down to the one at fault.
    # The modules that are missing or must be loaded first, or a variant's name and values.
    names: tuple[str, ...] = ()
    any_of: bool = False  # One of the names is enough.
    is_a_crash: bool = False  # The interpreter raised the error, and not the file's author.
    own_words: str = ""  # What the modulefile told the user.
    absent: tuple[str, ...] = ()  # The modules that it tested for, and did not find loaded.
    lost_levels: tuple[str, ...] = ()  # The folders that it added to MODULEPATH, and that do not exist.

    @property
    def culprit(self) -> str:
        """The module in whose file it happened. Empty if that was in none."""
        return self.chain[-1] if self.chain else ""
