"""Finds what a load depended on, so that --quick can tell whether the load may be reused.

The facts come from the notes of trace_inputs.lua and trace_inputs.tcl. A "file use" is one letter for the
kind of use, followed by the path: "r/etc/hosts" means that the load read /etc/hosts.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from modproof.observe.modules.notes import Note

_MAX_HASHED_BYTES = 1 << 20
_PROCESS_OR_DEVICE_FILE = re.compile(r"/proc/(\d+|self)/|/dev/(?!null$)")
# The kinds of file use: read, written, only tested, or asked for its size, date or owner.
READ, _WRITTEN, TESTED, _STAT_READ = "r", "w", "t", "s"
_USES = {"reads": READ, "writes": _WRITTEN, "tests": TESTED, "stats": _STAT_READ}


@dataclass(frozen=True)
class Command:
    """A command that a modulefile or a hook ran."""

    language: str  # sh or tcl.
    text: str
    env: dict[str, str] = field(default_factory=dict)
    unset: tuple[str, ...] = ()
    ended: str = ""  # "well" or "badly", if the notes record how the command ended.
    answer: str = ""  # A digest of its status and output.


@dataclass(frozen=True)
class Inputs:
    """Everything that a load depended on, apart from the environment."""

    files: dict[str, str] = field(default_factory=dict)  # For each file use, the file's state.
    names: tuple[str, ...] = ()  # The module names that were looked up.
    commands: tuple[Command, ...] = ()
    host: str = ""  # This node's name, if the load asked for it.
    varies: str = ""  # Why the load might end differently even if none of these inputs has changed.

    @property
    def is_deterministic(self) -> bool:
        """Whether two loads in a row should set exactly the same values."""
        return not (self.varies or self.commands)

    def marked_as_varying(self, why: str) -> Inputs:
        """Returns a copy with a reason not to reuse the load. An earlier reason is kept."""
        return replace(self, varies=self.varies or why)

    def joined(self, other: Inputs) -> Inputs:
        """Returns the inputs of both loads together."""
        return Inputs(
            {**self.files, **other.files},
            tuple(dict.fromkeys((*self.names, *other.names))),
            (*self.commands, *(command for command in other.commands if command not in self.commands)),
            self.host or other.host,
            self.varies or other.varies,
        )


def read_inputs(notes: Iterable[Note], private: str) -> Inputs:
    """Returns the inputs that these notes list.

    Paths below `private` belong to this run, and are left out.
    """
    uses, names, reasons = [], [], []
    commands: list[Command] = []
    host = ""
    for kind, *details in notes:
        if kind in _USES:
            uses.append(_USES[kind] + details[0])
        elif kind == "name":
            names.append(details[0])
        elif kind == "runs":
            variables = dict(entry.partition("=")[::2] for entry in details[2:])
            commands.append(Command(details[0], details[1], variables))
        elif kind == "ended" and commands:
            commands[-1] = replace(commands[-1], ended=details[0])
        elif kind == "host":
            host = os.uname().nodename
        elif kind == "varies":
            reasons.append(details[0])
        elif kind == "creates" and _is_shared(details[0], private):
            reasons.append(f"it creates {details[0]}")
    for use in uses:
        if reason := _why_it_varies(use, uses, private, bool(commands)):
            reasons.append(reason)
    return Inputs(
        files=_states_of_shared_files(uses, private),
        names=tuple(dict.fromkeys(names)),
        commands=tuple(commands),
        host=host,
        varies=next(iter(reasons), ""),
    )


def _states_of_shared_files(uses: list[str], private: str) -> dict[str, str]:
    """Returns the file's current state for each file use outside this run's private folder."""
    states = {}
    for use in uses:
        kind, path = use[0], use[1:]
        # A file that the load writes, such as a log, keeps changing. It only has to stay writable.
        is_also_written = kind != _WRITTEN and _WRITTEN + path in uses
        if not is_also_written and _is_shared(path, private):
            states[use] = _cached_state_of(use)
    return states


def _is_shared(path: str, private: str) -> bool:
    """Returns whether the path is absolute, and outside this run's private folder."""
    return path.startswith("/") and not path.startswith(private)


def _why_it_varies(use: str, uses: list[str], private: str, has_run_commands: bool) -> str:
    """Returns why this file use can make the load end differently next time, or an empty text."""
    kind, path = use[0], use[1:]
    if not _is_shared(path, private):
        may_be_command_output = has_run_commands and kind == READ
        return "it reads a temporary file" if may_be_command_output or ".." in path.split("/") else ""
    if kind == READ and (found := _PROCESS_OR_DEVICE_FILE.match(path)):
        return f"it reads {path if found[1] is None else '/proc/self'}"
    if kind in (READ, _STAT_READ) and _WRITTEN + path in uses:
        return f"it reads and writes {path}"
    return ""


def state_of(use: str) -> str:
    """Returns a short text that changes whenever this file use could have a different result."""
    kind, path = use[0], use[1:]
    try:
        info = os.stat(path)
    except OSError as error:
        return f"absent {error.errno} {_link_state(path)}"
    except ValueError:  # The path has a NUL in it.
        return "absent"
    rights = "".join(str(int(os.access(path, right))) for right in (os.R_OK, os.W_OK, os.X_OK))
    state = f"{stat.S_IFMT(info.st_mode):o} {rights}"
    if kind == READ:
        return f"{state} {_digest_of(path, info)}"
    if kind == TESTED:
        return f"{state} {_link_state(path)}"
    if kind == _STAT_READ:
        return (
            f"{state} {_link_state(path)} {info.st_mode} {info.st_uid} {info.st_gid} {_size_and_date(info)}"
        )
    return state


_cached_state_of = lru_cache(maxsize=1 << 16)(state_of)


def _link_state(path: str) -> str:
    """Returns the real path, followed by the text of the link if the path is a link."""
    return f"{os.path.realpath(path)} {os.readlink(path) if os.path.islink(path) else ''}"


def _size_and_date(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_mtime_ns}"


def _digest_of(path: str, info: os.stat_result) -> str:
    """Returns a digest of a file's content or a folder's names.

    For a large or special file, it uses the size and the date.
    """
    try:
        if stat.S_ISDIR(info.st_mode):
            data = os.fsencode("\0".join(sorted(os.listdir(path))))
        elif stat.S_ISREG(info.st_mode) and info.st_size <= _MAX_HASHED_BYTES:
            with open(path, "rb") as file:
                data = file.read(_MAX_HASHED_BYTES)
        else:
            data = _size_and_date(info).encode()
    except OSError:
        return "unreadable"
    return hashlib.sha256(data).hexdigest()[:16]
