"""Reads the sanity check step from the log that EasyBuild wrote when it made an install.

The log has the paths and commands with their templates resolved, and includes those that the easyblock adds.
A log can hold hundreds of MB, and the sanity check step is near its end.
"""

from __future__ import annotations

import ast
import bz2
import gzip
import lzma
import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from modproof.observe.installs.easybuild.sanity_paths import SanityPath
from modproof.observe.search_path import names_in
from modproof.system.workers import sign_of_life

_OPENERS: dict[str, Callable[[str], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# easybuild-zlib-1.2.13-20230712.101112.log.bz2
_LOG_NAME = re.compile(r"easybuild-.*?(\d{8}\.\d{6})?\.log(\.gz|\.bz2|\.xz)?")
_START = b" INFO Starting sanitycheck step"
# Each component of a Bundle logs a step called sanity_check, inside the sanitycheck step that we read.
_NEXT_STEP = re.compile(rb" INFO Starting (?!sanity_check )\w+ step")
_RECORD = re.compile(r"(?m)^== \d{4}-\d\d-\d\d [\d:,]+ \S+ [A-Z]+ ")
_PATHS = re.compile(r" INFO (?:Using|Enhanced) [^:\n]*sanity check paths[^:\n]*: (\{.*\})")
_INSTALL_FOLDER = re.compile(r"\binstalldir='([^']+)'")
_CHUNK = 1 << 18
_MAX_TAIL = 64 << 20
_MAX_UNPACKED = 4 << 30
_MAX_LITERAL = 1 << 20


@dataclass(frozen=True)
class SanityStep:
    """The text of the sanity check step in a log."""

    text: str = ""

    @property
    def install_folder(self) -> str | None:
        """The install folder at the time of the build."""
        found = _INSTALL_FOLDER.search(self.text)
        return found[1] if found else None

    @property
    def records(self) -> list[str]:
        """The log messages of the step, without their dates and levels."""
        return _RECORD.split(self.text)

    @property
    def paths(self) -> tuple[SanityPath, ...]:
        """The paths that were checked, for the install and for each of its components and extensions."""
        paths = (path for literal in _PATHS.findall(self.text) for path in _paths_in(literal))
        return tuple(dict.fromkeys(paths))


def logs_of(root: str) -> list[str]:
    """Returns the paths of an install's logs, the newest first."""
    matches = filter(None, map(_LOG_NAME.fullmatch, names_in(f"{root}/easybuild")))
    newest_first = sorted(((found[1] or "", found[0]) for found in matches), reverse=True)
    return [f"{root}/easybuild/{name}" for _, name in newest_first]


def is_compressed(log: str) -> bool:
    """Returns whether a log is compressed, which makes it slow to reach its end."""
    return os.path.splitext(log)[1] in _OPENERS


def sanity_step_of(root: str) -> SanityStep:
    """Returns the sanity check step of the newest log that has one, or an empty step if none can be read."""
    for log in filter(os.path.isfile, logs_of(root)):
        try:
            tail = _decompressed_tail(log) if is_compressed(log) else _tail(log)
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            continue
        for text in reversed(tail.split(_START)[1:]):
            end = _NEXT_STEP.search(text)
            # A step with no end is truncated. A failed step lists paths that the install may never have had.
            if end and b"Sanity check failed" not in text:
                step = SanityStep(text[: end.start()].decode("utf-8", "replace"))
                if _belongs_to_install(step, root):
                    return step
    return SanityStep()


def _belongs_to_install(step: SanityStep, root: str) -> bool:
    """Returns whether the step belongs to this install. Old logs can hold the records of other builds.

    Only the last two parts of the path are compared, because the whole tree may have been moved.
    """
    if step.install_folder is None:
        return True
    ending = step.install_folder.split("/")[-2:]
    return ending in (root.split("/")[-2:], os.path.realpath(root).split("/")[-2:])


def _tail(log: str) -> bytes:
    """Returns the end of an uncompressed log, long enough to hold the start of the step if possible."""
    with open(log, "rb", buffering=0) as file:
        size, wanted = os.fstat(file.fileno()).st_size, _CHUNK
        while True:
            tail = os.pread(file.fileno(), wanted, max(0, size - wanted))
            if _START in tail or wanted >= min(size, _MAX_TAIL):
                return tail
            wanted *= 4


def _decompressed_tail(log: str) -> bytes:
    """Decompresses a log piece by piece, and returns the part from the last sanity check step onwards."""
    tail = bytearray()
    with _OPENERS[os.path.splitext(log)[1]](log) as file:
        while (chunk := file.read(16 * _CHUNK)) and file.tell() < _MAX_UNPACKED:
            sign_of_life()
            tail += chunk
            start = tail.rfind(_START)
            is_near = start >= 0 and len(tail) - start < _MAX_TAIL
            del tail[: start if is_near else -len(_START)]
    return bytes(tail)


def _paths_in(literal: str) -> Iterator[SanityPath]:
    """Yields the sanity paths in a logged Python dict, such as {'files': ['bin/gcc'], 'dirs': []}."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            table = ast.literal_eval(literal[:_MAX_LITERAL])
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return
    for kind in ("files", "dirs"):
        entries = table.get(kind) if isinstance(table, dict) else None
        for entry in entries if isinstance(entries, list) else ():
            choices = entry if isinstance(entry, tuple) else (entry,)
            if choices and all(map(_is_inside_the_install, choices)):
                yield SanityPath(kind, choices)


def _is_inside_the_install(path: object) -> bool:
    """Returns whether an entry is a plain path relative to the install.

    An entry may also be a table by architecture, or a path in the build folder.
    """
    return isinstance(path, str) and not path.startswith("/") and "\0" not in path and "%(" not in path
