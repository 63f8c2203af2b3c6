"""Finds the names of the checks in a site's file by reading the file, without running it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from pathlib import Path

from modproof.base.text import decode

_DEFINITION = re.compile(r"(?m)^([ \t]*)(?:async +)?(class|def) +(\w+)")


def name_of(function: str, owner: str | None = None) -> str:
    """Returns the id that a site's check would like to have: its function's name without `test_`.

    `owner` is the check's class, if it has one. The method `test_mpi` of `TestApps` gives `TestApps.mpi`.
    """
    name = function.removeprefix("test").removeprefix("_") or function
    return f"{owner}.{name}" if owner else name


def names_in(path: Path) -> list[str]:
    """Returns the id, as `name_of` gives it, of each check in the file."""
    try:
        source = path.read_bytes()
    except OSError:
        return []
    try:
        return _names_under(ast.parse(source))
    # This Python cannot parse the file, but the Python of another node may be able to.
    except (SyntaxError, ValueError, RecursionError):
        return _names_by_line(decode(source))


def _names_under(parent: ast.AST, owner: str | None = None) -> list[str]:
    """Returns the ids of the checks below a node of the syntax tree. `owner` is the class around them."""
    names = []
    for child in ast.iter_child_nodes(parent):
        if isinstance(child, ast.ClassDef):
            names += _names_under(child, child.name)
        elif not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            names += _names_under(child, owner)
        elif child.name.startswith("test"):
            names.append(name_of(child.name, owner))
    return names


def _names_by_line(source: str) -> list[str]:
    """Returns the ids of the checks in code that cannot be parsed, from its `def` and `class` lines."""
    names, owner = [], None
    for indent, keyword, name in _DEFINITION.findall(source):
        if not indent:
            owner = name if keyword == "class" else None
        if keyword == "def" and name.startswith("test"):
            names.append(name_of(name, owner))
    return names


def repeated_checks(path: Path) -> list[str]:
    """Returns the names that the file, or one class in it, gives to more than one check."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    repeated = []
    for body in (tree.body, *(child.body for child in tree.body if isinstance(child, ast.ClassDef))):
        names = Counter(child.name for child in body if isinstance(child, ast.FunctionDef))
        repeated += [name for name, count in names.items() if count > 1 and name.startswith("test")]
    return repeated
