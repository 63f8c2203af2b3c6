"""Describes why a load failed, and in which modulefile."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class FailureKind(str, Enum):
    """What the module system was doing when the load went wrong."""

    MISSING = "missing"  # The module system did not find a module.
    PREREQUISITE = "prerequisite"  # The user must load other modules first.
    VARIANT = "variant"  # The user must give a variant's value.
    CONFLICT = "conflict"
    SWAP = "swap"  # The module system is configured never to replace a loaded version.
    FORBIDDEN = "forbidden"
    SYNTAX = "syntax"
    ERROR = "error"
    ENDS_THE_SHELL = "ends-the-shell"  # The module's shell code ends the user's shell.
    STOPPED = "stopped"  # A break, an exit, a crash or the time limit stopped the load.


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
    own_words: str = ""  # What the modulefile printed for the user.
    absent: tuple[str, ...] = ()  # The modules that the modulefile tested for, and that were not loaded.
    lost_levels: tuple[str, ...] = ()  # The missing folders that the modulefile added to MODULEPATH.

    @property
    def culprit(self) -> str:
        """The module in whose modulefile the load failed. Empty if it failed outside any modulefile."""
        return self.chain[-1] if self.chain else ""
