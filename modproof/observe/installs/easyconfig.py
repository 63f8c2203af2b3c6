"""The plain sanity-check paths in the easyconfig that EasyBuild left in an install.

The file is parsed, never executed. Entries that need Python or a template are passed over.
"""

from __future__ import annotations

import ast
import glob
import os
import warnings
from collections.abc import Iterator

from modproof.observe.host import contents


def missing_sanity_paths(root: str) -> list[str]:
    try:
        names = [name for name in os.listdir(f"{root}/easybuild") if name.endswith(".eb")]
    except OSError:
        return []
    # Several mean that the install was redone, and there is no telling which applies.
    expected = sanity_paths(contents(f"{root}/easybuild/{names[0]}")) if len(names) == 1 else ()
    return [
        " or ".join(choices) for kind, choices in expected if not any(_holds(root, kind, c) for c in choices)
    ]


def sanity_paths(source: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """('files' or 'dirs', the paths of which one must exist)."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    values = [
        statement.value
        for statement in statements
        if isinstance(statement, ast.Assign)
        and getattr(statement.targets[0], "id", "") == "sanity_check_paths"
    ]
    if values and isinstance(values[-1], ast.Dict):
        for key, listing in zip(values[-1].keys, values[-1].values):
            if (kind := _text(key)) in ("files", "dirs"):
                for entry in _entries(listing):
                    choices = [
                        _text(each) for each in (entry.elts if isinstance(entry, ast.Tuple) else [entry])
                    ]
                    if choices and all(choices):
                        yield kind, tuple(choices)


def _entries(listing: ast.expr) -> list[ast.expr]:
    if isinstance(listing, ast.BinOp) and isinstance(listing.op, ast.Add):
        return _entries(listing.left) + _entries(listing.right)
    return list(listing.elts) if isinstance(listing, ast.List) else []


def _text(node: ast.expr | None) -> str:
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, str) and "%" not in value and "\0" not in value else ""


def _holds(root: str, kind: str, path: str) -> bool:
    # EasyBuild takes lib and lib64 for each other.
    top, _, rest = path.partition("/")
    spellings = (
        [f"{each}/{rest}".rstrip("/") for each in ("lib", "lib64")] if top in ("lib", "lib64") else [path]
    )
    matches = (match for each in spellings for match in glob.glob(os.path.join(glob.escape(root), each)))
    if kind == "files":
        return any(os.path.exists(match) and not os.path.isdir(match) for match in matches)
    return any(
        os.path.isdir(match) and (not os.access(match, os.R_OK) or os.listdir(match)) for match in matches
    )
