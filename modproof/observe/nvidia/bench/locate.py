"""Finds a benchmark's program in the places where installs keep them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from modproof.observe.search_path import names_in

_MAX_DEPTH = 5
_NOT_PROGRAMS = ("include", "easybuild", "src", "doc")


def find_program(name: str, search_path: Sequence[str], trees: Sequence[str]) -> str | None:
    """Returns the path of the program with this name, from the search path or else from the trees, or None.

    NVSHMEM keeps its tests several folders deep, and not on PATH. If an entry of `trees` is a file, it is
    taken as the program.
    """
    candidates = [f"{folder}/{name}" for folder in search_path if name in names_in(folder)]
    for tree in trees:
        if os.path.isdir(tree):
            candidates += _files_named(name, tree, _MAX_DEPTH)
        else:
            candidates.append(tree)
    for path in candidates:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def _files_named(name: str, folder: str, depth: int) -> list[str]:
    if depth == 0:
        return []
    paths = []
    for entry in sorted(names_in(folder) - set(_NOT_PROGRAMS)):
        path = f"{folder}/{entry}"
        if os.path.isdir(path):
            paths += _files_named(name, path, depth - 1)
        elif entry == name:
            paths.append(path)
    return paths
