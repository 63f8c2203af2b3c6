"""Describes loops of symbolic links in a module tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from modproof.base.text import some


@dataclass(frozen=True)
class Loop:
    """One loop. Its paths are real paths, so the loop is equal wherever the walk enters it."""

    links: frozenset[str]
    folders: frozenset[str]
    leaves_the_tree: bool


def is_within(path: str, folder: str) -> bool:
    """Returns whether the path is the folder or is below it. Both must be real paths."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def are_endless(loops: Sequence[Loop]) -> bool:
    """Returns whether a module system that follows these loops cannot be expected to finish.

    It follows a single loop until the kernel refuses the 41st link. If two loops share a folder, it has a
    choice in each round, which makes 2**40 paths. A loop through a folder above the tree makes it read
    everything in that folder 40 times.
    """
    if any(loop.leaves_the_tree for loop in loops):
        return True
    return any(first.folders & second.folders for first, second in combinations(loops, 2))


def describe(loops: Sequence[Loop]) -> str:
    """Returns a message that names the links in these loops, and gives the fix."""
    links: set[str] = set()
    for loop in loops:
        links.update(loop.links)
    # Waivers that release 1.0.0 drafted may quote these messages, so their words must stay.
    if len(links) == 1:
        return f"the link {links.pop()} leads to a folder that holds it; remove the link"
    return f"the links {some(sorted(links), 5)} lead round in a loop; remove them"
