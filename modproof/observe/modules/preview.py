"""Builds a preview: the module trees as they would be with some files changed.

A preview is a folder that mirrors `/`. Only the folders in the path of a changed file are real folders.
Everything else is a link to the live path. So a modulefile that computes a path from its own location still
finds that path.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from modproof.observe.modules.given_files import Change
from modproof.observe.modules.tree import Tree

# These match a command that changes MODULEPATH, up to its folder. The last group is the leading / if the
# folder is a literal path.
_LUA_COMMAND = re.compile(
    r"""\b((?:prepend|append|remove)_path)(\s*[({]\s*["']MODULEPATH["']\s*,\s*["']?)(/?)"""
)
_TCL_COMMAND = re.compile(
    r"""\b((?:prepend|append|remove)-path(?=[^\n]*[\s"{]MODULEPATH["}]?\s)|module(?=[ \t]+(?:un)?use\s))"""
    r"""((?:[ \t]+(?:-\S+|["{]?MODULEPATH["}]?|(?:un)?use))*[ \t]+["{]?)(/?)"""
)
# If the modulefile computes the folder, these wrappers redirect the command into the preview.
_LUA_WRAPPER = (
    "local function in_preview(command) return function(first, folder, ...) "
    "local function moved(path) if path:find('@ROOT@', 1, true) or path:find('@OWN@', 1, true) "
    "then return path end return (path:gsub('^/', '@ROOT@/'):gsub(':/', ':@ROOT@/')) end "
    "if type(first) == 'table' then first[2] = moved(first[2]) return command(first) end "
    "return command(first, moved(folder), ...) end end; "
)
_TCL_WRAPPER = (
    "proc in_preview {args} {set words {}; foreach word $args {"
    "if {![string match {@ROOT@/*} $word] && ![string match {@OWN@/*} $word]} "
    "{regsub -all {(^|:)/} $word {\\1@ROOT@/} word}; lappend words $word}; uplevel 1 $words}; "
)


@dataclass(frozen=True)
class Preview:
    """The files that a run was given, and the folder in which they replace the live files."""

    changes: tuple[Change, ...] = ()
    root: str = ""  # Empty if the live trees are checked, since every file is live already.
    mistyped_paths: tuple[str, ...] = ()  # The patterns that name no file, and are not paths in any checkout.

    def paths_for(self, pattern: str) -> list[str]:
        """Returns the paths at which this run finds the file that a pattern names.

        Other patterns have none.
        """
        return [self.root + change.target for change in self.changes if change.file.pattern == pattern]

    def has_a_file_for(self, pattern: str) -> bool:
        """Returns whether the pattern names a modulefile that is not live yet, so this run must check it."""
        for change in self.changes:
            file = change.file
            if file.pattern == pattern and not (change.is_live or file.is_removed):
                return True
        return False

    def removes(self, module: str) -> bool:
        """Returns whether one of the given files is the removed modulefile of this module."""
        removed = [change for change in self.changes if change.file.is_removed]
        return any(change.target.removesuffix(".lua") == f"{change.level}/{module}" for change in removed)


def build_preview(preview: Preview, trees: Sequence[Tree], own_folder: str) -> bool:
    """Fills the preview's folder. Call it as the user. Paths below `own_folder` are not redirected."""
    builder = _Builder(preview.root, own_folder)
    for tree in trees:
        if tree.files:
            builder.open_folder(tree.folder)
        for file in tree.files.values():
            if file.hints.extends_path:
                with open(file.path, "rb") as live:
                    builder.write(file.path, live.read().decode("latin-1"))
    for change in preview.changes:
        if not change.is_live:
            builder.apply(change)
    return True


def changes_through_links(changes: Sequence[Change], trees: Sequence[Tree]) -> Iterator[Change]:
    """Yields the same change for each live modulefile that is a link to a changed one."""
    real_folder = cache(os.path.realpath)

    def real_location(path: str) -> str:
        folder, leaf = os.path.split(path)
        return f"{real_folder(folder)}/{leaf}"

    by_location = {real_location(change.target): change for change in changes if not change.is_live}
    if not by_location:
        return
    targets = {change.target for change in changes}
    for tree in trees:
        for path in {file.path for file in tree.files.values()} - targets:
            location = os.path.realpath(path) if os.path.islink(path) else real_location(path)
            if change := by_location.get(location):
                yield Change(change.file, tree.folder, path)


class _Builder:
    """Writes files into a preview. Its methods take live paths, without the preview's root."""

    def __init__(self, root: str, own_folder: str) -> None:
        self._root = root
        self._own_folder = own_folder
        self._real_folders: set[str] = set()
        self.open_folder("/")

    def apply(self, change: Change) -> None:
        file, target = change.file, change.target
        if file.is_removed:
            self._clear(target)
            return
        if not os.path.basename(target).startswith(".modulerc"):
            self._clear(f"{target}.lua")  # Lmod would prefer the Lua file to a Tcl file.
        if file.link:
            self._clear(target)
            os.symlink(file.link, self._root + target)
        else:
            self.write(target, file.content or "")
        if file.is_unreadable:
            os.chmod(self._root + target, 0)

    def write(self, path: str, text: str) -> None:
        self._clear(path)
        with open(self._root + path, "xb") as file:
            redirected = self._redirected_into_the_preview(text, is_lua=path.endswith(".lua"))
            file.write(redirected.encode("latin-1"))

    def _clear(self, path: str) -> None:
        self.open_folder(os.path.dirname(path))
        with suppress(FileNotFoundError):
            os.unlink(self._root + path)

    def open_folder(self, folder: str) -> None:
        """Replaces the link to a folder by a real folder, which has a link to each of its entries."""
        if folder in self._real_folders:
            return
        if folder != "/":
            self._clear(folder)
        os.mkdir(self._root + folder)
        self._real_folders.add(folder)
        for leaf in _entries_of(folder):
            path = os.path.join(folder, leaf)
            is_a_default = leaf == "default" and os.path.islink(path) and not os.path.isdir(path)
            os.symlink(os.path.basename(os.readlink(path)) if is_a_default else path, self._root + path)

    def _redirected_into_the_preview(self, text: str, *, is_lua: bool) -> str:
        """Returns a modulefile's text, changed so that its MODULEPATH commands point into the preview."""
        call = "in_preview({})" if is_lua else "in_preview {}"

        def redirected(found: re.Match[str]) -> str:
            command, arguments, slash = found.groups()
            if slash:
                return f"{command}{arguments}{self._root}/"
            return call.format(command) + arguments

        changed = (_LUA_COMMAND if is_lua else _TCL_COMMAND).sub(redirected, text)
        if "in_preview" not in changed:
            return changed
        wrapper = _LUA_WRAPPER if is_lua else _TCL_WRAPPER
        wrapper = wrapper.replace("@ROOT@", self._root).replace("@OWN@", self._own_folder)
        # Add no line, so that the line numbers in error messages still match the original file.
        start = 0 if is_lua else changed.find("\n") + 1
        return changed[:start] + wrapper + changed[start:]


def _entries_of(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError:
        if os.access(folder, os.X_OK):  # Users may enter it but not list it, like many home folders.
            return []
        raise
