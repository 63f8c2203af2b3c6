"""Reads the easyconfig that EasyBuild left in an install, for the facts that the log lacks.

The file is parsed, never executed. Entries that need Python or a template are ignored.
"""

from __future__ import annotations

import ast
import warnings
from functools import cache

from modproof.base.files import contents
from modproof.observe.search_path import names_in


def easyconfigs_of(root: str) -> list[str]:
    """Returns the paths of the easyconfigs in an install, sorted."""
    names = sorted(name for name in names_in(f"{root}/easybuild") if name.endswith(".eb"))
    return [f"{root}/easybuild/{name}" for name in names]


def paths_in_easyconfig(root: str) -> list[tuple[str, tuple[str, ...]]]:
    """Returns the sanity paths of the easyconfig in an install."""
    return sanity_paths(_easyconfig_in(root))


@cache
def module_names(root: str) -> dict[str, str]:
    """Returns the `modulename` of each extension that has one, by the extension's name."""
    source = _easyconfig_in(root)
    # An easyconfig for one package has its options at the top level.
    extensions = [(_last_value_of("name", source), _last_value_of("options", source))]
    for entry in _entries(_last_value_of("exts_list", source) or ast.List([])):
        if isinstance(entry, ast.Tuple) and len(entry.elts) == 3:
            is_the_main_one = isinstance(entry.elts[0], ast.Name) and entry.elts[0].id == "name"
            extensions.append((extensions[0][0] if is_the_main_one else entry.elts[0], entry.elts[2]))
    names = {}
    for name, options in extensions:
        if not isinstance(options, ast.Dict):
            continue
        for key, value in zip(options.keys, options.values):
            if _text(key) == "modulename" and _text(value):
                names[_text(name)] = _text(value)
    return names


def _easyconfig_in(root: str) -> str:
    """Returns the text of the install's easyconfig, or an empty string unless there is exactly one."""
    paths = easyconfigs_of(root)
    # Several easyconfigs mean that the install was redone, and it is not known which one applies.
    return contents(paths[0]) if len(paths) == 1 else ""


def sanity_paths(source: str) -> list[tuple[str, tuple[str, ...]]]:
    """Returns an easyconfig's sanity paths. Each is 'files' or 'dirs', with paths of which one must exist."""
    table = _last_value_of("sanity_check_paths", source)
    if not isinstance(table, ast.Dict):
        return []
    paths = []
    for key, listing in zip(table.keys, table.values):
        kind = _text(key)
        if kind not in ("files", "dirs"):
            continue
        for entry in _entries(listing):
            choices = _choices(entry)
            if choices and all(choices):
                paths.append((kind, choices))
    return paths


def _last_value_of(name: str, source: str) -> ast.expr | None:
    """Returns the expression that is last assigned to a name at the top level, if the source parses."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for statement in reversed(statements):
        if isinstance(statement, ast.Assign):
            target = statement.targets[0]
            if isinstance(target, ast.Name) and target.id == name:
                return statement.value
    return None


def _choices(entry: ast.expr) -> tuple[str, ...]:
    """Returns the paths in an entry, which is one path or a tuple of alternatives."""
    if isinstance(entry, ast.Tuple):
        return tuple(_text(choice) for choice in entry.elts)
    return (_text(entry),)


def _entries(listing: ast.expr) -> list[ast.expr]:
    """Returns the items of a literal list, or of the literal lists in a sum such as ['a'] + ['b']."""
    if isinstance(listing, ast.BinOp) and isinstance(listing.op, ast.Add):
        return _entries(listing.left) + _entries(listing.right)
    return list(listing.elts) if isinstance(listing, ast.List) else []


def _text(node: ast.expr | None) -> str:
    """Returns the value of a literal string with no template in it, or else an empty string."""
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        return ""
    if "%" in node.value or "\0" in node.value:
        return ""
    return node.value
