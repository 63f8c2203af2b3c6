"""What a load consulted, by the notes of trace_inputs.lua and trace_inputs.tcl, and how that is now."""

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
_OF_ONE_PROCESS = re.compile(r"/proc/(\d+|self)/|/dev/(?!null$)")
# A file was read, written, only tested, or asked for its size, date or owner.
READ, _WRITTEN, TESTED, _STATED = "r", "w", "t", "s"
_USES = {"reads": READ, "writes": _WRITTEN, "tests": TESTED, "stats": _STATED}


@dataclass(frozen=True)
class Command:
    """A command that a modulefile or a hook ran."""

    language: str  # sh or tcl.
    text: str
    env: dict[str, str] = field(default_factory=dict)
    unset: tuple[str, ...] = ()
    ended: str = ""  # "well" or "badly", if the notes say.
    answer: str = ""  # A digest of its status and output.


@dataclass(frozen=True)
class Inputs:
    """All but the environment that a load depended on."""

    files: dict[str, str] = field(default_factory=dict)  # The state of each, by its use and its path.
    names: tuple[str, ...] = ()  # The module names that were looked up.
    commands: tuple[Command, ...] = ()
    host: str = ""  # This node's name, if the load asked for it.
    varies: str = ""  # Why it might end differently though none of that has changed.

    @property
    def is_steady(self) -> bool:
        """Whether two loads in a row should set the very same values."""
        return not (self.varies or self.commands)

    def varying(self, why: str) -> Inputs:
        """The same, with a reason not to reuse the load if it has none yet."""
        return replace(self, varies=self.varies or why)

    def joined(self, other: Inputs) -> Inputs:
        """What this and the other consulted."""
        return Inputs(
            {**self.files, **other.files},
            tuple(dict.fromkeys((*self.names, *other.names))),
            (*self.commands, *(command for command in other.commands if command not in self.commands)),
            self.host or other.host,
            self.varies or other.varies,
        )


def read_inputs(notes: Iterable[Note], private: str) -> Inputs:
    """The inputs in these notes. Paths below `private` are this run's own, and are left out."""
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
    reasons += filter(None, (_why_it_varies(use, uses, private, bool(commands)) for use in uses))
    # A log grows, and only has to stay writable.
    uses = [use for use in uses if use[0] == _WRITTEN or _WRITTEN + use[1:] not in uses]
    files = {use: _remembered_state_of(use) for use in uses if _is_shared(use[1:], private)}
    return Inputs(files, tuple(dict.fromkeys(names)), tuple(commands), host, next(iter(reasons), ""))


def _is_shared(path: str, private: str) -> bool:
    return path.startswith("/") and not path.startswith(private)


def _why_it_varies(use: str, uses: list[str], private: str, has_run_commands: bool) -> str:
    kind, path = use[0], use[1:]
    if not _is_shared(path, private):
        is_commands_output = has_run_commands and kind == READ
        return "it reads a temporary file" if is_commands_output or ".." in path.split("/") else ""
    if kind == READ and (found := _OF_ONE_PROCESS.match(path)):
        return f"it reads {path if found[1] is None else '/proc/self'}"
    if kind in (READ, _STATED) and _WRITTEN + path in uses:
        return f"it reads and writes {path}"
    return ""


def state_of(use: str) -> str:
    """A short text that changes whenever that use of the file could end differently."""
    kind, path = use[0], use[1:]
    try:
        info = os.stat(path)
    except OSError as error:
        return f"absent {error.errno} {_way_to(path)}"
    except ValueError:  # The path has a NUL in it.
        return "absent"
    rights = "".join(str(int(os.access(path, right))) for right in (os.R_OK, os.W_OK, os.X_OK))
    state = f"{stat.S_IFMT(info.st_mode):o} {rights}"
    if kind == READ:
        return f"{state} {_digest_of(path, info)}"
    if kind == TESTED:
        return f"{state} {_way_to(path)}"
    if kind == _STATED:
        return f"{state} {_way_to(path)} {info.st_mode} {info.st_uid} {info.st_gid} {_size_and_date(info)}"
    return state


_remembered_state_of = lru_cache(maxsize=1 << 16)(state_of)


def _way_to(path: str) -> str:
    """Where the path leads, and the text of the link if it is one."""
    return f"{os.path.realpath(path)} {os.readlink(path) if os.path.islink(path) else ''}"


def _size_and_date(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_mtime_ns}"


def _digest_of(path: str, info: os.stat_result) -> str:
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
