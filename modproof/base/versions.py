"""Compares and sorts versions."""

from __future__ import annotations

import re
from functools import lru_cache

from packaging.version import InvalidVersion, Version


def release(text: str) -> tuple[int, ...]:
    """Returns the numbers of a CUDA, ncu or driver version, or an empty tuple if the text is no version."""
    try:
        return Version(text).release
    except InvalidVersion:
        return ()


def agree(first: str, second: str, fields: int = 3) -> bool:
    """Returns whether two versions are equal in the fields that both have, up to `fields`.

    The default is three, because ncu's package and `ncu --version` differ in the fourth.
    """
    ours, theirs = release(first), release(second)
    shared = min(len(ours), len(theirs), fields)
    return shared > 0 and ours[:shared] == theirs[:shared]


def below(version: str, floor: str) -> bool:
    """Returns whether the version is older than `floor`."""
    return Version(version) < Version(floor)


def above(version: str, ceiling: str) -> bool:
    """Returns whether the version is newer than `ceiling`.

    Only as many fields as `ceiling` has are compared, so 12.9.1 is not above 12.
    """
    limit = release(ceiling)
    return release(version)[: len(limit)] > limit


@lru_cache(maxsize=1 << 16)
def natural_key(name: str) -> tuple[tuple[int, int, str], ...]:
    """Returns a sort key that compares the digits in a name as numbers, so that n2 comes before n10.

    `packaging` cannot do this, because it rejects most module versions.
    """
    key = []
    for index, part in enumerate(re.split(r"([0-9]{1,30})", name)):
        if index % 2:  # re.split puts the digits at the odd positions.
            key.append((1, int(part), ""))
        else:
            key.append((0, 0, part.lower()))
    key.append((-1, 0, name))  # This breaks ties, and sorts a name before longer names that start with it.
    return tuple(key)
