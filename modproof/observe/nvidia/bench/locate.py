"""Finds a benchmark's program in the places where installs keep them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from modproof.observe.search_path import names_in

_MAX_DEPTH = 5
_NOT_PROGRAMS = ("include", "easybuild", "src", "doc")


def find_program(name: str, search_path: Sequence[str], trees: Sequence[str]) -> str | None:
    """NVSHMEM keeps its tests several folders deep, off PATH."""
    shallow = [f"{folder}/{name}" for folder in search_path if name in names_in(folder)]
    return next(
        filter(_can_run, [*shallow, *(path for tree in trees for path in _below(tree, name, _MAX_DEPTH))]),
        None,
    )


def _below(place: str, name: str, depth: int) -> list[str]:
    if not os.path.isdir(place):
        return [place] if os.path.basename(place) == name or depth == _MAX_DEPTH else []
    leaves = sorted(names_in(place) - set(_NOT_PROGRAMS)) if depth else []
    return [path for leaf in leaves for path in _below(f"{place}/{leaf}", name, depth - 1)]


def _can_run(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
