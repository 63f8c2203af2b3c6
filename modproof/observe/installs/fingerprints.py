"""Detects whether any file that an inspection depended on has changed, with one stat for each file."""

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
class Fingerprint:
    """Some paths, and a digest of their state."""

    paths: str = ""  # Joined by NUL, which takes far less memory than a list.
    digest: str = ""  # Empty if the inspection must not be reused.

    @classmethod
    def of(
        cls, files: Iterable[str], others: Iterable[str], circumstances: str, began_ns: int
    ) -> Fingerprint:
        """Returns the fingerprint of these paths, or an empty one if a path changed after `began_ns`.

        For each of `files`, its folder counts too, because a folder changes when a name in it is added or
        removed. `others` count without their parent folders. A folder among them must end with a slash.
        """
        paths = {path for path in others if path.startswith("/")}
        for folder, _, name in (path.rpartition("/") for path in files if path.startswith("/")):
            # A link in the folder's path may get another target, so the folder is kept as it was spelled.
            paths.update((f"{folder}/", f"{real_folder(folder or '/')}/{name}"))
        in_order = sorted(paths)
        if any(_state_of(path)[1] >= began_ns for path in in_order):
            return cls()  # A path changed during the inspection, which may have seen the old state.
        return cls("\0".join(in_order), _digest_of(in_order, circumstances))

    def still_matches(self, circumstances: str) -> bool:
        """Returns whether all paths and the circumstances are unchanged."""
        return bool(self.digest) and _digest_of(self.paths.split("\0"), circumstances) == self.digest


def state_of_folders(folders: Iterable[str]) -> str:
    """Returns a digest of folders that the next run knows by itself, so no fingerprint needs to list them."""
    return _digest_of([f"{folder}/" for folder in folders], "")


def _digest_of(paths: list[str], circumstances: str) -> str:
    states = [circumstances, *(_state_of(path)[0] for path in paths)]
    return hashlib.sha256(os.fsencode("\0".join(states))).hexdigest()[:24]


@lru_cache(maxsize=1 << 16)
def _state_of(path: str) -> tuple[str, int]:
    """Returns a text that changes with the file, and the time of the file's last change.

    The result is cached, because modules share many libraries.
    """
    try:
        info = os.stat(path)
    except OSError as error:
        return f"absent {error.errno}", 0
    except ValueError:  # The path has a NUL in it.
        return "absent", 0
    if not path.startswith(FOLDERS_OF_THE_NODE):
        return f"{info.st_ino} {info.st_mode} {info.st_size} {info.st_ctime_ns}", info.st_ctime_ns
    # Each node has its own copy of this path, so its ctime and inode would differ between nodes of the same
    # type.
    if path.endswith("/"):
        return hashlib.sha256(os.fsencode("/".join(sorted(names_in(path))))).hexdigest(), 0
    return f"{info.st_mode} {info.st_size} {info.st_mtime_ns}", info.st_ctime_ns


@cache
def loader_cache_digest() -> str:
    """Returns a digest of ld.so.cache, in which the loader finds the system's libraries."""
    with suppress(OSError), open("/etc/ld.so.cache", "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()
    return ""
