"""Reads the modulefiles that the command line names, and finds where each belongs in the live module trees.

For example, `checkout/zlib/1.3.lua` may be a new version of `/apps/modules/zlib/1.3.lua`.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from modproof.base.accounts import Account
from modproof.base.patterns import common_suffix_length
from modproof.observe.modules.loops import is_within
from modproof.observe.modules.tree import MAX_BYTES, RC_FILES, Tree, is_meant_as_modulefile

RULE_FILES = (*RC_FILES, "default")
# A site may keep these files beside its modulefiles. They end in .lua, but they are not modules.
_LMOD_SETTINGS = ("SitePackage.lua", "StandardPackage.lua", "lmodrc.lua", "lmod_config.lua")
# The levels of two compilers hold the same modules. So for such a level, a matching folder name counts more
# than matching content.
_WEIGHT_OF_A_PARENT = 4


@dataclass(frozen=True)
class GivenFile:
    """A path on the command line, and what is there."""

    pattern: str
    path: str  # Absolute.
    content: str | None = None  # Its bytes, as Latin-1.
    link: str | None = None  # Set in place of `content`: the target of the link to create for it.
    is_unreadable: bool = False  # The file's mode does not let the checking user read it.

    @property
    def is_removed(self) -> bool:
        """Whether the path does not exist."""
        return self.content is None and self.link is None


@dataclass(frozen=True)
class Change:
    """A given file, and the path that it would have in a live tree."""

    file: GivenFile
    level: str  # A folder on MODULEPATH, or one that a parent module adds to it.
    target: str  # The path that the file would have in that folder.
    is_live: bool = False  # The live tree has this change already.


def read_given_files(patterns: Sequence[str], account: Account) -> tuple[GivenFile, ...]:
    """Returns what is at each path.

    Call it with modproof's own rights, since the checking user may be unable to read a checkout.
    """
    files = [_read(pattern, account) for pattern in patterns]
    return tuple(file for file in files if file)


def _read(pattern: str, account: Account) -> GivenFile | None:
    """Reads one path. Returns None for a folder, or anything else that cannot be a modulefile."""
    given = GivenFile(pattern, os.path.abspath(pattern))
    is_more_than_a_name = pattern.count("/") > 1
    if is_more_than_a_name and not os.path.lexists(given.path) and os.path.lexists(f"{given.path}.lua"):
        given = replace(given, path=f"{given.path}.lua")
    try:
        if os.path.islink(given.path):
            return replace(given, link=_link_target(given.path))
        info = os.stat(given.path)
        if not stat.S_ISREG(info.st_mode):
            return None
        if not _may_read(account, info):
            return replace(given, content="", is_unreadable=True)
        with open(given.path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return given
    except OSError:  # NFS may deny access to root, and allow it to the user.
        return replace(given, link=given.path)
    if len(content) > MAX_BYTES:
        return replace(given, link=given.path)
    return replace(given, content=content.decode("latin-1"))


def _link_target(link: str) -> str:
    """Returns the target of a link. For a link named `default`, that is only the name of a version.

    The target is never read with modproof's own rights.
    """
    if os.path.basename(link) == "default":
        return os.path.basename(os.readlink(link))
    return os.path.realpath(link)


def _may_read(account: Account, info: os.stat_result) -> bool:
    if account.uid in (0, info.st_uid):
        return True
    is_in_the_group = info.st_gid in (account.gid, *account.groups)
    return bool(info.st_mode & (stat.S_IRGRP if is_in_the_group else stat.S_IROTH))


def find_changes(
    files: Sequence[GivenFile], trees: Sequence[Tree], modulepath: Sequence[str], *, lua: bool
) -> tuple[Change, ...]:
    """Returns the changes that publishing these files would make. Give the most likely tree first."""
    levels = [_Level(tree, has_a_parent=tree.folder not in modulepath) for tree in trees]
    changes: list[Change] = []
    for file in files:
        changes += _changes_in_live_trees(file, levels) or _changes_for(file, levels, lua=lua)
    return tuple(changes)


def find_mistyped_paths(files: Sequence[GivenFile], trees: Sequence[Tree]) -> tuple[str, ...]:
    """Returns the patterns that name no file, and that do not even start in a folder that exists.

    Such a path does not name a removed file. It was mistyped, or is relative to another folder.
    """
    levels = [_Level(tree, has_a_parent=False) for tree in trees]
    mistyped = []
    for file in files:
        if not file.is_removed or _changes_in_live_trees(file, levels):
            continue
        above_its_package = os.path.dirname(os.path.dirname(file.path))
        is_in_a_checkout = any(level.has_a_copy_in(above_its_package) for level in levels)
        if not (is_in_a_checkout or _starts_in_a_folder_here(file.pattern)):
            mistyped.append(file.pattern)
    return tuple(mistyped)


class _Level:
    """A live folder of modules, with an index of its files and subfolders."""

    def __init__(self, tree: Tree, *, has_a_parent: bool) -> None:
        self.has_a_parent = has_a_parent
        self.folder = tree.folder
        self.real_folder = os.path.realpath(tree.folder)
        self.files = {file.path.removeprefix(f"{tree.folder}/") for file in tree.files.values()}
        self.folders: set[str] = set()
        for name in self.files:
            while name := os.path.dirname(name):
                self.folders.add(name)
        self.has_a_copy_in = cache(self._has_a_copy_in)

    def has_module(self, name: str) -> bool:
        """Returns whether this level has a Lua or Tcl modulefile for this file name."""
        name = name.removesuffix(".lua")
        return name in self.files or f"{name}.lua" in self.files

    def _has_a_copy_in(self, top: str) -> bool:
        """Returns whether the folder `top` has one of this level's modulefiles, as a checkout would."""
        with suppress(OSError):
            leaves = set(os.listdir(top))
            candidates = (name for name in self.files if name.partition("/")[0] in leaves)
            return any(os.path.lexists(f"{top}/{name}") for name in candidates)
        return False


@dataclass(frozen=True)
class _PathSplit:
    """One way to split a path: `top` corresponds to the level, and `name` is the file's name in the level.

    For /src/tree/zlib/1.3.lua, one split has the top /src/tree and the name zlib/1.3.lua.
    """

    level: _Level
    top: str
    name: str

    @property
    def score(self) -> int:
        """A count of the facts that support this split. The highest count wins."""
        steps = self.name.split("/")
        folders = ["/".join(steps[:end]) for end in range(1, len(steps))]
        weight = _WEIGHT_OF_A_PARENT if self.level.has_a_parent else 1
        return (
            common_suffix_length(self.top, self.level.folder) * weight
            + sum(folder in self.level.folders for folder in folders)
            + self.level.has_module(self.name)
            + self.level.has_a_copy_in(self.top)
        )


def _changes_in_live_trees(file: GivenFile, levels: Sequence[_Level]) -> list[Change]:
    """Returns a change, marked as live, for each level that the file is already inside."""
    path = os.path.join(os.path.realpath(os.path.dirname(file.path)), os.path.basename(file.path))
    changes = []
    for level in levels:
        if is_within(path, level.real_folder):
            target = f"{level.folder}/{os.path.relpath(path, level.real_folder)}"
            changes.append(Change(file, level.folder, target, is_live=True))
    return changes


def _changes_for(file: GivenFile, levels: Sequence[_Level], *, lua: bool) -> list[Change]:
    """Returns the changes for a file outside the live trees, in the levels that fit its path best."""
    usual_slashes = _usual_slashes(file)
    ranks = {
        split: (split.score, -abs(split.name.count("/") - usual_slashes))
        for split in _splits(file.path, levels)
    }
    top_rank = max(ranks.values(), default=None)
    best = [split for split, rank in ranks.items() if rank == top_rank]
    # A short path may fit several levels equally well. A new module then goes into the first.
    best = [split for split in best if split.level.has_module(split.name)] or best[:1]
    changes = []
    for split in best:
        if _is_a_change(file, split, lua=lua):
            target = f"{split.level.folder}/{split.name}"
            changes.append(Change(file, split.level.folder, target, is_live=_is_live(file, target)))
    return changes


def _usual_slashes(file: GivenFile) -> int:
    """Returns how many slashes the file's name in its tree probably has.

    Most files are PACKAGE/VERSION. An rc file with no version file beside it is at the top of its tree.
    """
    folder, leaf = os.path.split(file.path)
    if leaf in RC_FILES:
        with suppress(OSError), os.scandir(folder) as entries:
            return int(any(entry.is_file() and entry.name[0].isdigit() for entry in entries))
    return 1


def _splits(path: str, levels: Sequence[_Level]) -> Iterator[_PathSplit]:
    """Yields each way to split the path, for each level."""
    for level in levels:
        top = path
        while top != "/":
            top = os.path.dirname(top)
            yield _PathSplit(level, top, os.path.relpath(path, top))


def _is_a_change(file: GivenFile, split: _PathSplit, *, lua: bool) -> bool:
    """Returns whether the path is a file of a module tree, and not a README or just a module's name."""
    level, leaf = split.level, os.path.basename(file.path)
    if file.is_removed:
        is_known = split.name in level.files or (leaf in RULE_FILES and split.score > 0)
        return is_known and _starts_in_a_checkout(file, split)
    if leaf in RULE_FILES or level.has_module(split.name):
        return True
    if leaf in _LMOD_SETTINGS:
        return False
    return is_meant_as_modulefile(file.path, (file.content or "").encode("latin-1"), lua=lua)


def _starts_in_a_checkout(removed: GivenFile, split: _PathSplit) -> bool:
    """Returns whether the first part of a removed file's path exists.

    The rest may be gone, because Git removes the folders that a change leaves empty.
    """
    if split.level.has_a_copy_in(split.top):
        return True
    if not os.path.isabs(removed.pattern):
        return _starts_in_a_folder_here(removed.pattern)
    start = split.top
    for _ in range(common_suffix_length(split.top, split.level.folder)):
        start = os.path.dirname(start)
    return start != "/" and os.path.isdir(start)


def _starts_in_a_folder_here(path: str) -> bool:
    """Returns whether the first folder that a relative path names exists."""
    start = re.match(r"(\.\./)*[^/]*", os.path.normpath(path))
    return start is not None and os.path.isdir(start[0])


def _is_live(file: GivenFile, target: str) -> bool:
    """Returns whether the live tree has this change at `target` already."""
    if file.is_removed:
        return not os.path.lexists(target)
    if file.link:
        return os.path.realpath(target) == os.path.realpath(os.path.join(os.path.dirname(target), file.link))
    if file.is_unreadable or os.path.lexists(f"{target}.lua"):
        return False
    with suppress(OSError), open(target, "rb") as live:
        is_public = os.fstat(live.fileno()).st_mode & stat.S_IROTH
        return bool(is_public) and live.read(MAX_BYTES + 1).decode("latin-1") == file.content
    return False
