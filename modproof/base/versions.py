"""Comparing and ordering versions."""

from __future__ import annotations

import re

from packaging.version import InvalidVersion, Version


def release(text: str) -> tuple[int, ...]:
    """The numbers of a CUDA, ncu or driver version; empty if it is not one."""
    try:
        return Version(text).release
    except InvalidVersion:
        return ()


def agree(first: str, second: str, fields: int = 3) -> bool:
    """Equal as far as both go. ncu's fourth field differs between its package and its own word."""
    ours, theirs = release(first), release(second)
    shared = min(len(ours), len(theirs), fields)
    return shared > 0 and ours[:shared] == theirs[:shared]


def below(version: str, floor: str) -> bool:
    return Version(version) < Version(floor)


def above(version: str, ceiling: str) -> bool:
    """A ceiling of 12 admits 12.9.1: only the fields that it names count."""
    limit = release(ceiling)
    return release(version)[: len(limit)] > limit


def natural_key(name: str) -> tuple[tuple[int, int, str], ...]:
    """Sorts any names with their numbers as numbers; `packaging` rejects most module versions."""
    parts = re.split(r"([0-9]{1,30})", name)
    key = [(1, int(part), "") if index % 2 else (0, 0, part.lower()) for index, part in enumerate(parts)]
    return (*key, (-1, 0, name))
