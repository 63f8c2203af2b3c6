"""Walks a module tree as the user, to see what `module avail` passes over in silence."""

from __future__ import annotations

import codecs
import errno
import hashlib
import os
import re
import stat
from dataclasses import dataclass, field

from modproof.observe.modules.modulefile import Hints, dates_passed, hints, marked_defaults

_RC_FILES = (".version", ".modulerc", ".modulerc.lua")
_IGNORED = re.compile(r"\.git|\.svn|\.hg|\.bzr|CVS$|lost\+found$|\.snapshot|\.?#|__|\.nfs|.*(~|\.swp)$")
_MAX_DEPTH = 12
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Modulefile:
    path: str
    hints: Hints = field(default_factory=Hints)
    cause: str | None = None  # Why no module system could use it.
    problem: str = ""
    is_closed_folder: bool = False  # It stands for a folder that users cannot enter, and is named NAME/*.


@dataclass(frozen=True)
class Tree:
    folder: str
    files: dict[str, Modulefile] = field(default_factory=dict)  # By full name.
    defaults: tuple[str, ...] = ()
    fingerprint: str = ""
    problem: str = ""  # Why the walk stopped early.
    error_number: int | None = None


def walk(folder: str, *, lua: bool) -> Tree:
    walker = _Walker(lua)
    try:
        walker.visit(folder, "")
        problem, error_number = "", None
    except OSError as error:
        problem, error_number = f"{error.filename or folder}: {error.strerror}", error.errno
    return Tree(
        folder, walker.files, tuple(walker.defaults), walker.digest.hexdigest(), problem, error_number
    )


class _Walker:
    def __init__(self, lua: bool) -> None:
        self.lua = lua
        self.files: dict[str, Modulefile] = {}
        self.defaults: list[str] = []
        self.digest = hashlib.sha256()

    def visit(self, folder: str, name: str) -> None:
        for leaf in sorted(os.listdir(folder)):
            if _IGNORED.match(leaf):
                continue
            path, full = f"{folder}/{leaf}", f"{name}/{leaf}" if name else leaf
            if leaf == "default" and name and os.path.islink(path):
                self.defaults.append(f"{name}/{os.path.basename(os.readlink(path)).removesuffix('.lua')}")
                self.digest.update(os.fsencode(self.defaults[-1]))
                continue
            try:
                self.look(path, name, full)
            except OSError as error:
                self.trouble(path, full, error)

    def look(self, path: str, folder_name: str, full: str) -> None:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode) and full.count("/") < _MAX_DEPTH:
            self.visit(path, full)
        elif stat.S_ISREG(mode):
            with open(path, "rb") as file:
                data = file.read(_MAX_BYTES)
            self.digest.update(b"%s\0%d\0%s" % (os.fsencode(full), len(data), data))
            if os.path.basename(path) in _RC_FILES:
                text = data.decode("utf-8", "replace")
                self.defaults += marked_defaults(text, folder_name)
                self.digest.update(b"%d" % dates_passed(text))
            else:
                self.note(path, full, data)

    def note(self, path: str, full: str, data: bytes) -> None:
        is_lua, versioned = full.endswith(".lua"), os.path.basename(full)[0].isdigit()
        if is_lua and not self.lua:
            return
        problem = ""
        if data.startswith(codecs.BOM_UTF8) and (is_lua or b"#%Module" in data[:12]):
            problem = "starts with a byte-order mark"
        elif not data.strip() and (is_lua or versioned):
            problem = "is empty"
        elif not is_lua and not data.startswith(b"#%Module"):
            # Only what reads like a modulefile: trees also hold notes and helpers.
            if not (versioned and re.search(rb"(?m)^\s*(prepend-path|setenv)\s", data)):
                return
            problem = "does not start with #%Module"
        found = Modulefile(path, hints(data.decode("utf-8", "replace")))
        # The Lua file sorts after a Tcl one of the same name and replaces it, as in Lmod.
        self.files[full.removesuffix(".lua")] = (
            Modulefile(path, cause="modulefile-invalid", problem=f"{path} {problem}") if problem else found
        )

    def trouble(self, path: str, full: str, error: OSError) -> None:
        self.digest.update(os.fsencode(f"{full}\0{error.errno}"))
        is_folder = os.path.isdir(path)
        name = f"{full}/*" if is_folder else full.removesuffix(".lua")
        if error.errno == errno.EACCES:
            self.files[name] = Modulefile(
                path,
                cause="modulefile-unreadable",
                problem=f"users cannot read {path}",
                is_closed_folder=is_folder,
            )
        elif error.errno not in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR):
            raise error  # The filesystem is at fault, not this file.
        elif os.path.islink(path):
            self.files[name] = Modulefile(
                path, cause="modulefile-invalid", problem=f"{path} is a link to nothing"
            )
