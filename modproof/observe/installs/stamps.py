"""Tells whether any file that a look at an install depended on has changed, with one stat for each."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

from modproof.observe.installs.library_folders import FOLDERS_OF_THE_NODE, real_folder
from modproof.observe.search_path import names_in


@dataclass(frozen=True)
class Stamp:
    """Some paths, and a digest of how they were."""

    paths: str = ""  # Joined by NUL, which takes far less memory than a list.
    digest: str = ""  # Empty if the look must not be reused.

    @classmethod
    def of(cls, files: Iterable[str], others: Iterable[str], circumstances: str, began_ns: int) -> Stamp:
        """The folder of each file counts too, since it changes when a name in it comes or goes.

        `others` count alone. The path of a folder among them ends with a slash.
        """
        paths = {path for path in others if path.startswith("/")}
        for folder, _, name in (path.rpartition("/") for path in files if path.startswith("/")):
            # A link on the way may come to lead elsewhere, so the folder is kept as it was spelled.
            paths.update((f"{folder}/", f"{real_folder(folder or '/')}/{name}"))
        in_order = sorted(paths)
        if any(_state_of(path)[1] >= began_ns for path in in_order):
            return cls()  # It changed during the look, which may have seen it as it was before.
        return cls("\0".join(in_order), _digest_of(in_order, circumstances))

    def holds(self, circumstances: str) -> bool:
        """Whether all is as it was."""
        return bool(self.digest) and _digest_of(self.paths.split("\0"), circumstances) == self.digest


def state_of_folders(folders: Iterable[str]) -> str:
    """A digest of folders that the next run can name again, so that a stamp need not list them."""
    return _digest_of([f"{folder}/" for folder in folders], "")


def _digest_of(paths: list[str], circumstances: str) -> str:
    states = [circumstances, *(_state_of(path)[0] for path in paths)]
    return hashlib.sha256(os.fsencode("\0".join(states))).hexdigest()[:24]


@lru_cache(maxsize=1 << 16)
def _state_of(path: str) -> tuple[str, int]:
    """A text that changes with the file, and the time of its last change. Modules share many libraries."""
    try:
        info = os.stat(path)
    except OSError as error:
        return f"absent {error.errno}", 0
    except ValueError:  # The path has a NUL in it.
        return "absent", 0
    if not path.startswith(FOLDERS_OF_THE_NODE):
        return f"{info.st_ino} {info.st_mode} {info.st_size} {info.st_ctime_ns}", info.st_ctime_ns
    # The date of change and the inode of a node's own copy would differ between nodes of one type.
    if path.endswith("/"):
        return hashlib.sha256(os.fsencode("/".join(sorted(names_in(path))))).hexdigest(), 0
    return f"{info.st_mode} {info.st_size} {info.st_mtime_ns}", info.st_ctime_ns


@cache
def loader_cache_digest() -> str:
    """A digest of the table by which the loader finds the system's libraries."""
    with suppress(OSError), open("/etc/ld.so.cache", "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()
    return ""
