"""Keeps the ids of a site's checks apart from ours and from each other, in the same way on every node."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from modproof.engine.blame import Judged
from modproof.results.check_ids import is_site_check
from modproof.results.model import Key


class SiteIds:
    """Gives out ids file by file. One that is taken gets its file's name in front, as in `site.load`."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def assign(self, path: Path, checks: Sequence[Judged]) -> list[Judged]:
        """The checks of one file under their final ids."""
        assigned = []
        repeats: Counter[Key] = Counter()
        for judged in checks:
            check_id = self._free_id(judged.key.check, path)
            repeats[judged.key] += 1
            if repeats[judged.key] > 1:  # Two parameters read the same.
                check_id += f"#{repeats[judged.key]}"
            assigned.append(_renamed(judged, check_id))
        # The text counts too: on another node, this file may define other checks or fail to import.
        in_the_text = [self._free_id(name, path) for name in _names_in(path)]
        self._taken.update(in_the_text, (judged.key.check for judged in assigned))
        return assigned

    def _free_id(self, check_id: str, path: Path) -> str:
        while check_id in self._taken or not is_site_check(check_id):
            check_id = f"{path.stem}.{check_id}"
        return check_id


def _renamed(judged: Judged, check_id: str) -> Judged:
    found = (
        replace(suspected, problem=replace(suspected.problem, check=check_id)) for suspected in judged.found
    )
    return Judged(tuple(found))


def _names_in(path: Path) -> list[str]:
    """The ids of the checks that the file's text defines."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    return _names_under(tree, "")


def _names_under(parent: ast.AST, prefix: str) -> list[str]:
    names = []
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, ast.ClassDef):
            names += _names_under(child, f"{child.name}.")
        elif not isinstance(child, ast.FunctionDef):
            names += _names_under(child, prefix)
        elif child.name.startswith("test"):
            names.append(prefix + child.name.removeprefix("test").removeprefix("_"))
    return names
