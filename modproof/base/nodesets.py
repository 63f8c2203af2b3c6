"""Node sets such as ra8-[3-4], with a bound on their size and on the characters in a name."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from modproof.base.errors import InputError
from modproof.base.versions import natural_key

MAX_NODES = 200_000
# Such a name cannot pass for an option, a path or shell code.
NODE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}\Z")


@lru_cache(maxsize=1024)
def expand(pattern: str) -> tuple[str, ...]:
    """The names in a node set. `@group` is looked up in ClusterShell's configuration."""
    if _size_bound(pattern) > MAX_NODES:
        raise InputError(f"the node set '{pattern}' holds more than the limit of {MAX_NODES:,} nodes")
    try:
        names = tuple(NodeSet(pattern, resolver=None if "@" in pattern else RESOLVER_NOGROUP))
    except Exception as error:  # Parser and group resolver share no base class.
        raise InputError(f"'{pattern}' is not a node set: {error}") from None
    for name in names:
        if not NODE_NAME.match(name):
            raise InputError(f"{name!r} is not a node name")
    if not names:
        raise InputError(f"the node set '{pattern}' is empty")
    return names


class Hosts:
    """Host names have no letter case, and either side may leave the domain out."""

    def __init__(self, names: Iterable[str]) -> None:
        self._whole = {name.lower() for name in names}
        self._short = {name.partition(".")[0] for name in self._whole}

    def __contains__(self, node: str) -> bool:
        name = node.lower()
        return name in self._whole or name in self._short or name.partition(".")[0] in self._whole


@lru_cache(maxsize=1024)
def members(pattern: str) -> Hosts:
    return Hosts(expand(pattern))


def fold(names: Iterable[str]) -> str:
    return _folded(tuple(sorted(set(names))))


@lru_cache(maxsize=64)  # Each fault of the stack names the same nodes.
def _folded(unique: tuple[str, ...]) -> str:
    if all(NODE_NAME.match(name) for name in unique):
        try:
            folded = str(NodeSet.fromlist(unique, resolver=RESOLVER_NOGROUP))
            return ",".join(sorted(_terms(folded), key=lambda term: natural_key(term.replace("[", ""))))
        except NodeSetException:
            pass
    return ",".join(unique)


def _terms(pattern: str) -> list[str]:
    return re.findall(r"(?:[^,!&^\[]|\[[^\]]*\])+", pattern)


def _size_bound(pattern: str) -> int:
    """Worked out from the brackets, because ClusterShell would build the whole set first."""
    terms = _terms(pattern)
    return sum(math.prod(map(_range_size, re.findall(r"\[([^\]]*)\]", term))) for term in terms)


def _range_size(ranges: str) -> int:
    spans = re.findall(r"([0-9]+)(?:\s*-\s*([0-9]+))?", ranges)
    return sum(abs(int(last[:18] or first[:18]) - int(first[:18])) + 1 for first, last in spans)
