"""Reads search paths such as PATH, and finds programs on them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def folders(env: Mapping[str, str], name: str) -> list[str]:
    """Returns the folders in a variable such as PATH, normalised, in order and without repeats."""
    listed = [os.path.normpath(folder) for folder in env.get(name, "").split(":") if folder]
    return list(dict.fromkeys(listed))


@cache
def names_in(folder: str) -> frozenset[str]:
    """Returns the names in a folder, or an empty set if it cannot be read.

    Each process lists a folder only once.
    """
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()


def which(name: str, search_path: list[str]) -> str | None:
    """Returns the path of the program that a shell would run for this name, or None."""
    for folder in search_path:
        if name in names_in(folder):
            path = f"{folder}/{name}"
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return None
