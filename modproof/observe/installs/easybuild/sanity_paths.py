"""Checks that an install still has the paths that EasyBuild's sanity check found in it."""

from __future__ import annotations

import glob
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class SanityPath:
    """Files or folders, of which one must exist."""

    kind: str  # files or dirs.
    choices: tuple[str, ...]


def missing_sanity_paths(root: str, paths: Iterable[SanityPath]) -> tuple[str, ...]:
    """Returns the sanity paths that the install lacks, such as "lib/libz.a or lib/libz.so"."""
    missing = []
    for path in paths:
        if not any(_exists_in(root, path.kind, choice) for choice in path.choices):
            missing.append(" or ".join(path.choices))
    return tuple(dict.fromkeys(missing))


def _exists_in(root: str, kind: str, path: str) -> bool:
    is_right_kind = _is_file if kind == "files" else _is_folder_with_files
    for spelling in _spellings(path):
        if is_right_kind(os.path.join(root, spelling)):
            return True
        for match in glob.glob(os.path.join(glob.escape(root), spelling)):
            if is_right_kind(match):
                return True
    return False


def _spellings(path: str) -> list[str]:
    """Returns the accepted spellings of a path. EasyBuild accepts lib64 for lib, and the reverse."""
    top, _, rest = path.partition("/")
    if top in ("lib", "lib64"):
        return [f"lib/{rest}".rstrip("/"), f"lib64/{rest}".rstrip("/")]
    return [path]


def _is_file(path: str) -> bool:
    """Returns whether a file exists. A file in a folder that the user cannot enter is assumed to exist."""
    try:
        return not stat.S_ISDIR(os.stat(path).st_mode)
    except PermissionError:
        return True
    except OSError:
        return False


def _is_folder_with_files(path: str) -> bool:
    """Returns whether a folder has entries. A folder that the user cannot list is assumed to have some."""
    try:
        return bool(os.listdir(path))
    except PermissionError:
        return True
    except OSError:
        return False
