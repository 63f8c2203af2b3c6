"""Links that lead a walk of a module tree back to where it has already been."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from modproof.base.text import some


@dataclass(frozen=True)
class Loop:
    """One way round. Its paths are real ones, so a loop is the same wherever the walk enters it."""

    links: frozenset[str]
    folders: frozenset[str]
    leaves_the_tree: bool


def is_within(path: str, folder: str) -> bool:
    """Whether the path is the folder or lies below it. Both must be real paths."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def are_endless(loops: Sequence[Loop]) -> bool:
    """Whether a module system that follows these loops cannot be expected to finish.

    It goes round a lone loop until the kernel refuses the 41st link. Where two loops share a folder, it
    has a choice each time round, which makes 2**40 paths. A loop through a folder above the tree has it
    read all that lies there, 40 times over.
    """
    if any(loop.leaves_the_tree for loop in loops):
        return True
    return any(first.folders & second.folders for first, second in combinations(loops, 2))


def describe(loops: Sequence[Loop]) -> str:
    """Names the links that make these loops, and the fix."""
    links: set[str] = set()
    for loop in loops:
        links.update(loop.links)
    if len(links) == 1:
        return f"the link {links.pop()} leads to a folder that holds it; remove the link"
    return f"the links {some(sorted(links), 5)} lead round in a loop; remove them"
