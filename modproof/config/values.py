"""The types of values in the site file. Each is checked as it is read, so an error can give the line."""

from __future__ import annotations

import difflib
import re
import shlex
from enum import Enum

from modproof.base import nodesets
from modproof.base.maskable import BadValue, quoted
from modproof.results.causes import CAUSES, Cause


class VersionText(str):
    """A version such as 12.6. It is kept as typed, except that a leading v is removed."""

    def __new__(cls, text: str) -> VersionText:
        if not re.fullmatch(r"[vV]?[0-9]{1,9}(\.[0-9]{1,9})*", text):
            raise BadValue(quoted(text), " is not a version such as 12.6")
        return super().__new__(cls, text.lstrip("vV"))


class NodeSetText(str):
    """A valid node set such as ra8-[3-4]."""

    def __new__(cls, text: str) -> NodeSetText:
        nodesets.expand(text)
        return super().__new__(cls, text)

    def has(self, node: str) -> bool:
        """Returns whether the node is in the set."""
        return node in nodesets.members(self)


class AbsolutePath(str):
    """An absolute path, so that the working folder cannot change what a site file means."""

    def __new__(cls, text: str) -> AbsolutePath:
        if not text.startswith("/"):
            raise BadValue(quoted(text), " is not an absolute path")
        return super().__new__(cls, text.rstrip("/") or "/")


class VariableName(str):
    """The name of an environment variable."""

    def __new__(cls, text: str) -> VariableName:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
            raise BadValue(quoted(text), " is not the name of an environment variable")
        return super().__new__(cls, text)


class CommandLine(str):
    """A command that is split into words as a shell would split it, and is run without a shell."""

    def __new__(cls, text: str) -> CommandLine:
        try:
            words = shlex.split(text)
        except ValueError as error:  # shlex quotes no input. It says "No closing quotation", for example.
            raise BadValue(str(error)) from None
        if not words:
            raise BadValue("a command is empty")
        return super().__new__(cls, text)


def cause_named(text: str) -> Cause:
    """Returns the known cause with this code, such as gpu-busy, or raises ValueError."""
    code = text.lower().replace("_", "-")
    if Cause(code) not in CAUSES:
        nearest = difflib.get_close_matches(code, map(str, CAUSES), n=1, cutoff=0)[0]
        raise BadValue("unknown cause ", quoted(text), f"; the nearest is '{nearest}'")
    return Cause(code)


class Access(str, Enum):
    """Whether ordinary users may use a feature, such as CPU sampling."""

    OPEN = "open"
    CLOSED = "closed"


class Profiling(str, Enum):
    """Whether ordinary users may read the GPU's counters."""

    OPEN = "open"
    CLOSED = "closed"
    PENDING = "pending"  # The counters are being opened, as each node reboots.


class Shell(str, Enum):
    """A login shell that modproof can check."""

    BASH = "bash"
    TCSH = "tcsh"
    ZSH = "zsh"
