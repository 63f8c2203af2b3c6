"""Walks a module tree as the user, to find the files that `module avail` silently ignores."""

from __future__ import annotations

import codecs
import errno
import hashlib
import os
import re
import stat
from dataclasses import dataclass, field, replace

from modproof.base.redaction import Secrets
from modproof.base.text import decode
from modproof.observe.modules.loops import Loop, are_endless, describe, is_within
from modproof.observe.modules.modulefile import (
    Hints,
    dates_passed,
    description,
    hints,
    marked_defaults,
    settings,
)
from modproof.results.causes import Cause

RC_FILES = (".version", ".modulerc", ".modulerc.lua")
# This matches files such as OpenHPC's .version.1.1, to which .version may be a link. They start with
# #%Module, but they are not modules.
SPARE_RC_FILE = re.compile(r"\.(version|modulerc)[-._]")
IGNORED = re.compile(r"\.git|\.svn|\.hg|\.bzr|CVS$|lost\+found$|\.snapshot|\.?#|__|\.nfs|.*(~|\.swp)$")
_TCL_COMMAND = re.compile(rb"(?m)^\s*(prepend-path|setenv)\s")
_TCL_MARK = b"#%Module"
_MAX_DEPTH = 12
MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Modulefile:
    """A file in a module tree, or a broken link or folder where modules should be."""

    path: str
    hints: Hints = field(default_factory=Hints)
    cause: Cause | None = None  # Why no module system could use it.
    problem: str = ""
    digest: str = ""
    description: str = ""
    # This is a placeholder, named NAME/*, for a folder that could not be walked.
    is_folder_placeholder: bool = False
    is_private: bool = False  # The checking user can read the file, but not every user can.
    secrets: Secrets = field(default_factory=Secrets)
    linked_from: str = ""  # A module of the same tree whose file is a link to this one.


@dataclass(frozen=True)
class Tree:
    """What one folder on MODULEPATH holds."""

    folder: str
    files: dict[str, Modulefile] = field(default_factory=dict)  # By full name.
    defaults: tuple[str, ...] = ()  # The full names that are marked as defaults.
    rules_digest: str = ""  # A digest of the rc files, default links and loops, which can change any load.
    problem: str = ""  # Why the walk stopped early.
    error_number: int | None = None
    loop_names: tuple[str, ...] = ()  # The name in the tree of each link that closes a loop.
    endless_because: str = ""  # Set if loops would keep a module system from ever reading the whole tree.

    def is_behind_a_loop(self, name: str) -> bool:
        """Returns whether the module system lists this name only because it followed a loop."""
        return any(name.startswith(f"{loop_name}/") for loop_name in self.loop_names)


def walk(folder: str, *, lua: bool) -> Tree:
    """Reads every modulefile below the folder. Without `lua`, Lua files are ignored."""
    walker = _Walker(lua)
    problem, error_number = "", None
    try:
        is_private = not os.stat(folder).st_mode & stat.S_IXOTH
        walker.visit_folder(_Folder(folder, "", os.path.realpath(folder), is_private=is_private))
    except OSError as error:
        problem, error_number = f"{error.filename or folder}: {error.strerror}", error.errno
    return Tree(
        folder=folder,
        files=walker.with_links(),
        defaults=tuple(walker.defaults),
        rules_digest=walker.digest.hexdigest(),
        problem=problem,
        error_number=error_number,
        loop_names=tuple(walker.loop_names),
        endless_because=describe(walker.loops) if walker.is_endless else "",
    )


@dataclass(frozen=True)
class _Folder:
    """A folder that the walk has entered."""

    path: str  # As the module system spells it.
    name: str  # The start of its modules' names. Empty for the top.
    real_path: str
    link: str | None = None  # The real location of the link through which the walk entered the folder.
    is_private: bool = False  # Other users cannot enter this folder, or a folder of the tree above it.


class _Walker:
    """Gathers the facts of one tree, depth first."""

    def __init__(self, lua: bool) -> None:
        self.lua = lua
        self.files: dict[str, Modulefile] = {}
        self.defaults: list[str] = []
        self.digest = hashlib.sha256()
        self.trail: list[_Folder] = []  # From the top to the folder that is being read.
        self.loops: list[Loop] = []
        self.loop_names: list[str] = []
        self.is_endless = False
        self.link_targets: dict[str, str] = {}  # For each real path, a module that is a link to it.
        self.real_paths: dict[str, str] = {}  # The real path of each file that is not a link, by name.

    def with_links(self) -> dict[str, Modulefile]:
        """Returns the modulefiles, with `linked_from` set for each one that another module links to."""
        files = dict(self.files)
        for name, real_path in self.real_paths.items():
            if name in files and real_path in self.link_targets:
                files[name] = replace(files[name], linked_from=self.link_targets[real_path])
        return files

    def visit_folder(self, folder: _Folder) -> None:
        leaves = sorted(os.listdir(folder.path))
        self.trail.append(folder)
        try:
            for leaf in leaves:
                if not IGNORED.match(leaf):
                    self.visit_entry(folder, leaf)
        finally:
            self.trail.pop()

    def visit_entry(self, folder: _Folder, leaf: str) -> None:
        path = f"{folder.path}/{leaf}"
        name = f"{folder.name}/{leaf}" if folder.name else leaf
        if leaf == "default" and folder.name and os.path.islink(path):
            self.note_default_link(path, folder.name)
            return
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                mode = os.stat(path).st_mode
                self.link_targets.setdefault(os.path.realpath(path), name.removesuffix(".lua"))
            else:
                self.real_paths[name.removesuffix(".lua")] = f"{folder.real_path}/{leaf}"
            if stat.S_ISDIR(mode):
                is_private = folder.is_private or not mode & stat.S_IXOTH
                self.enter(_Folder(path, name, f"{folder.real_path}/{leaf}", is_private=is_private))
            elif stat.S_ISREG(mode):
                self.read_file(path, name, folder.name, folder.is_private or not mode & stat.S_IROTH)
        except OSError as error:
            self.note_error(path, name, error)

    def enter(self, folder: _Folder) -> None:
        """Visits a folder, or a link to a folder.

        For a link, `real_path` is the location of the link itself.
        """
        if os.path.islink(folder.path):
            folder = replace(folder, real_path=os.path.realpath(folder.path), link=folder.real_path)
            if loop := self.loop_closed_by(folder):
                self.note_loop(folder, loop)
                return
            if self.is_endless:
                # The walk now only looks for more loops. Following other links could multiply its work.
                return
        if folder.name.count("/") < _MAX_DEPTH:
            self.visit_folder(folder)

    def loop_closed_by(self, target: _Folder) -> Loop | None:
        """Returns the loop if the link leads to a folder that is being walked, or to a folder above one."""
        if not os.access(target.path, os.R_OK):
            return None  # A module system cannot follow this link either.
        for index in reversed(range(len(self.trail))):
            if self.trail[index].real_path == target.real_path:
                return self.loop_from(index, target, leaves_the_tree=False)
        for index in reversed(range(len(self.trail))):
            if is_within(self.trail[index].real_path, target.real_path):
                inside = is_within(target.real_path, self.trail[0].real_path)
                return self.loop_from(index, target, leaves_the_tree=not inside)
        return None

    def loop_from(self, index: int, target: _Folder, *, leaves_the_tree: bool) -> Loop:
        """Returns the loop from the folder at `index` in the trail to the link `target`."""
        folders_in_loop = [*self.trail[index + 1 :], target]
        links = frozenset(folder.link for folder in folders_in_loop if folder.link)
        folders = {folder.real_path for folder in folders_in_loop}
        # If the link leads to a higher folder, the loop also has the folders from there down to the trail.
        real_path = self.trail[index].real_path
        while real_path != target.real_path:
            folders.add(real_path)
            real_path = os.path.dirname(real_path)
        return Loop(links, frozenset(folders), leaves_the_tree)

    def note_loop(self, target: _Folder, loop: Loop) -> None:
        self.digest.update(os.fsencode(f"{target.name}\0{target.real_path}"))
        self.loop_names.append(target.name)
        if loop in self.loops:
            return  # The walk has found this loop before, from another folder.
        self.loops.append(loop)
        self.is_endless = self.is_endless or are_endless(self.loops)
        self.files[f"{target.name}/*"] = Modulefile(
            target.path, cause=Cause.MODULEFILE_INVALID, problem=describe([loop]), is_folder_placeholder=True
        )

    def note_default_link(self, path: str, package: str) -> None:
        version = os.path.basename(os.readlink(path)).removesuffix(".lua")
        self.defaults.append(f"{package}/{version}")
        self.digest.update(os.fsencode(f"{package}/{version}"))

    def read_file(self, path: str, name: str, package: str, is_private: bool) -> None:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES)
        if os.path.basename(path) in RC_FILES:
            self.digest.update(b"%s\0%d\0%s" % (os.fsencode(name), len(data), data))
            text = decode(data)
            self.defaults += marked_defaults(text, package)
            self.digest.update(b"%d" % dates_passed(text))
        elif is_meant_as_modulefile(path, data, lua=self.lua):
            # The Lua file sorts after a Tcl one of the same name and replaces it, as in Lmod.
            self.files[name.removesuffix(".lua")] = _modulefile(path, data, is_private)

    def note_error(self, path: str, name: str, error: OSError) -> None:
        if os.path.basename(path) in RC_FILES:
            self.digest.update(os.fsencode(f"{name}\0{error.errno}"))
        is_folder = os.path.isdir(path)
        name = f"{name}/*" if is_folder else name.removesuffix(".lua")
        if error.errno == errno.EACCES:
            self.files[name] = Modulefile(
                path,
                cause=Cause.MODULEFILE_UNREADABLE,
                problem=f"users cannot read {path}",
                is_folder_placeholder=is_folder,
            )
        elif error.errno not in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR):
            raise error  # The filesystem is at fault, not this file.
        elif os.path.islink(path):
            self.files[name] = _invalid(path, "is a link to nothing")


def is_meant_as_modulefile(path: str, data: bytes, *, lua: bool) -> bool:
    """Returns whether a file is meant to be a modulefile, even a broken one.

    Trees also hold READMEs and helper scripts, which are not faults.
    """
    if SPARE_RC_FILE.match(os.path.basename(path)):
        return False
    if path.endswith(".lua"):
        return lua
    if data.removeprefix(codecs.BOM_UTF8).startswith(_TCL_MARK):
        return True
    is_named_like_a_version = os.path.basename(path)[0].isdigit()
    return is_named_like_a_version and (not data.strip() or bool(_TCL_COMMAND.search(data)))


def _modulefile(path: str, data: bytes, is_private: bool) -> Modulefile:
    if data.startswith(codecs.BOM_UTF8):
        return _invalid(path, "starts with a byte-order mark")
    if not data.strip():
        return _invalid(path, "is empty")
    if not path.endswith(".lua") and not data.startswith(_TCL_MARK):
        return _invalid(path, "does not start with #%Module")
    text = decode(data)
    return Modulefile(
        path,
        hints(text),
        digest=hashlib.sha256(data).hexdigest()[:16],
        description="" if is_private else description(text),
        is_private=is_private,
        secrets=Secrets.in_variables(settings(text), all_private=is_private),
    )


def _invalid(path: str, problem: str) -> Modulefile:
    return Modulefile(path, cause=Cause.MODULEFILE_INVALID, problem=f"{path} {problem}")
