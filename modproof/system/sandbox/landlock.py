"""Restricts writes with Landlock, which any user may do. Linux has Landlock from version 5.13."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence

from modproof.system.sandbox.kernel import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_ASK_VERSION = 1
_PATH_BENEATH = 1
_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_REMOVE_AND_MAKE = 0x1FF0
_SCOPE_SIGNAL = 1 << 1
_HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/random", "/dev/urandom")
# The first versions that can allow a rename across folders, stop a truncation, and stop signals.
WITH_RENAMES, WITH_TRUNCATE, WITH_SIGNALS = 2, 3, 6


def version() -> int:
    """Returns the version of this kernel's Landlock, or 0 if it has none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def allow_writes_only_in(paths: Sequence[str], version: int) -> None:
    """Forbids writes outside these files and folders. Raises OSError.

    From version `WITH_SIGNALS`, it also forbids signals to processes outside the sandbox. A program must open
    a GPU's device file for writing, so it cannot use a GPU unless that file is in `paths`.
    """
    on_files = _WRITE_FILE | (_TRUNCATE if version >= WITH_TRUNCATE else 0)
    on_folders = on_files | _REMOVE_AND_MAKE | (_REFER if version >= WITH_RENAMES else 0)
    settings = struct.pack("=Q", on_folders)
    if version >= WITH_SIGNALS:
        settings += struct.pack("=QQ", 0, _SCOPE_SIGNAL)
    ruleset = call("syscall", _CREATE_RULESET, settings, len(settings), 0)
    try:
        for path in filter(os.path.exists, [*paths, *_HARMLESS_DEVICES]):
            _allow(ruleset, path, on_folders if os.path.isdir(path) else on_files)
        call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
