"""Describes what a module itself adds to the environment, and finds its folders that cannot be used."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from modproof.observe.gaps import Gap, GapKind, gap_at
from modproof.observe.installs.library_folders import is_system_folder, real_folder
from modproof.observe.search_path import names_in

# The end of a folder inside an install: /lib, /include or /lib/python3.11/site-packages.
_BELOW_A_ROOT = re.compile(r"/(lib|lib64|include)(/python[^/]*/site-packages)?$")


@dataclass(frozen=True)
class Footprint:
    """The folders, variables and functions of a module, without those of its dependencies."""

    root: str | None
    path: tuple[str, ...]
    library_path: tuple[str, ...]
    # The folders in other search paths, such as CPATH. They show where the install is if the module names no
    # root.
    other_folders: tuple[str, ...]
    python_path: tuple[str, ...] = ()
    preloaded: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)  # This field and the next two are as in `Load`.
    additions: dict[str, str] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)
    modulefile: str = ""
    includes: tuple[str, ...] = ()  # The files whose code the modulefile runs.

    def without_false_root(self) -> Footprint:
        """Returns the footprint without its root, if that folder is not really the install.

        For example, NAME_HOME may name a cache. Such a folder holds none of the module's folders, and no bin
        or lib.
        """
        folders = (*self.path, *self.library_path, *self.other_folders)
        names = [name for name, value in self.settings.items() if os.path.normpath(value) == self.root]
        if not (self.root and self.path and names) or any(name.startswith("EBROOT") for name in names):
            return self
        inside = f"{real_folder(self.root)}/"
        holds_software = {"bin", "lib", "lib64"} & names_in(self.root)
        if holds_software or any(f"{real_folder(folder)}/".startswith(inside) for folder in folders):
            return self
        return replace(self, root=None)

    @property
    def claimed_roots(self) -> list[str]:
        """The install folders that belong to this module.

        If the module names no root, its PATH folders decide first, because a library folder may belong to
        another install.
        """
        with_programs = [
            os.path.dirname(path) if path.endswith(("/bin", "/.bin")) else path for path in self.path
        ]
        roots = [self.root] if self.root else with_programs or _likely_roots(self)
        return [root for root in roots if not is_system_folder(root)]

    @property
    def likely_roots(self) -> list[str]:
        """The module's root or, if it names none, every guess at the root."""
        if self.root:
            return [self.root]
        return [
            *(os.path.dirname(folder) for folder in self.path if folder.endswith("/bin")),
            *_likely_roots(self),
        ]


def root_gap_of(own: Footprint) -> Gap | None:
    """Returns why the install folder cannot be used. If it is guessed, every guess must be unusable."""
    if own.root:
        return gap_at(own.root, may_be_empty=False) or _gap_if_only_records_remain(own.root, own)
    if own.path:
        return None
    gaps = [gap_at(root, may_be_empty=False) for root in _likely_roots(own)]
    if gaps and all(gaps):
        return gaps[0]
    return None


def _gap_if_only_records_remain(root: str, own: Footprint) -> Gap | None:
    """Returns a gap if the install holds nothing but EasyBuild's records and empty folders.

    That is normal for a bundle, but a bundle's modulefile names no folder inside the install.
    """
    names_a_folder = any(
        folder.startswith(f"{root}/") for folder in (*own.path, *own.library_path, *own.other_folders)
    )
    others = [f"{root}/{name}" for name in names_in(root) - {"easybuild"}]
    # An empty PATH folder has a message of its own.
    is_unexplained = "easybuild" in names_in(root) or not own.path
    if names_a_folder and names_in(root) and is_unexplained and all(map(_is_an_empty_folder, others)):
        return Gap(root, GapKind.EMPTY, root)
    return None


def _is_an_empty_folder(path: str) -> bool:
    return not names_in(path) and os.path.isdir(path) and os.access(path, os.R_OK)


def emptied_folders(own: Footprint) -> list[str]:
    """Returns the PATH folders of a module that has no program, if they hold nothing but README files."""
    names = [
        name for folder in own.path for name in names_in(folder) if not name.upper().startswith("README")
    ]
    if names or not all(os.access(folder, os.R_OK) for folder in own.path):
        return []
    return list(own.path)


def holds_any(own: Footprint, *parts: str) -> bool:
    """Returns whether a likely root has one of these subfolders, such as lib, with something in it."""
    return any(names_in(f"{root}/{part}") for root in own.likely_roots for part in parts)


def _likely_roots(own: Footprint) -> list[str]:
    """Guesses the install folders of a module that names none, from its folders outside PATH.

    Modulefile templates add lib and include whether or not an install has them, so only the folder above them
    counts.
    """
    places = [_BELOW_A_ROOT.sub("", folder) or "/" for folder in (*own.library_path, *own.other_folders)]
    roots = []
    for place in dict.fromkeys(places):
        if os.path.isfile(place):
            roots.append(os.path.dirname(place))
        else:
            roots.append(place)
    return roots


def library_gaps(own: Footprint) -> list[Gap]:
    """Returns a gap for each library folder that users cannot enter or read. A missing one is no fault."""
    gaps = []
    for folder in own.library_path:
        gap = gap_at(folder, may_be_empty=True)
        if gap and gap.kind is not GapKind.MISSING:
            gaps.append(gap)
    return gaps
