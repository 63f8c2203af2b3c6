"""What a module itself names, and which of its folders cannot be used."""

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
    leads: tuple[str, ...]  # Its other folders. They show where the install is if it names no root.
    python_path: tuple[str, ...] = ()
    preloaded: tuple[str, ...] = ()
    settings: dict[str, str] = field(default_factory=dict)  # These three are as in Load.
    additions: dict[str, str] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)
    modulefile: str = ""
    includes: tuple[str, ...] = ()  # The files whose code the modulefile runs.

    def with_a_true_root(self) -> Footprint:
        """Drops a root that none of the module's folders lies in. NAME_HOME may name a cache, for one."""
        folders = (*self.path, *self.library_path, *self.leads)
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
        """Its own install. Where that is guessed, programs count first: a library folder may be another's."""
        with_programs = [
            os.path.dirname(path) if path.endswith(("/bin", "/.bin")) else path for path in self.path
        ]
        roots = [self.root] if self.root else with_programs or _likely_roots(self)
        return [root for root in roots if not is_system_folder(root)]

    @property
    def likely_roots(self) -> list[str]:
        """Its root or, if it names none, guesses at it."""
        if self.root:
            return [self.root]
        return [
            *(os.path.dirname(folder) for folder in self.path if folder.endswith("/bin")),
            *_likely_roots(self),
        ]


def root_gap_of(own: Footprint) -> Gap | None:
    """Why the install folder cannot be used. If it is only guessed, every guess must be unusable."""
    if own.root:
        return gap_at(own.root, may_be_empty=False) or _only_its_log(own.root, own)
    if own.path:
        return None
    gaps = [gap_at(root, may_be_empty=False) for root in _likely_roots(own)]
    if gaps and all(gaps):
        return gaps[0]
    return None


def _only_its_log(root: str, own: Footprint) -> Gap | None:
    """A bundle has nothing else either, but its modulefile names no folder in it."""
    names_a_folder = any(
        folder.startswith(f"{root}/") for folder in (*own.path, *own.library_path, *own.leads)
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
    """The PATH folders of a module that has no program, if nothing but a README is in any of them."""
    names = [
        name for folder in own.path for name in names_in(folder) if not name.upper().startswith("README")
    ]
    if names or not all(os.access(folder, os.R_OK) for folder in own.path):
        return []
    return list(own.path)


def holds_any(own: Footprint, *parts: str) -> bool:
    return any(names_in(f"{root}/{part}") for root in own.likely_roots for part in parts)


def _likely_roots(own: Footprint) -> list[str]:
    """Guesses at the install folder of a module that names none.

    Modulefile templates add lib and include whether or not an install has them, so only the folder
    above those counts.
    """
    places = [_BELOW_A_ROOT.sub("", folder) or "/" for folder in (*own.library_path, *own.leads)]
    roots = []
    for place in dict.fromkeys(places):
        if os.path.isfile(place):
            roots.append(os.path.dirname(place))
        else:
            roots.append(place)
    return roots


def library_gaps(own: Footprint) -> list[Gap]:
    """The library folders that are closed or unreadable. A missing one is no fault."""
    gaps = []
    for folder in own.library_path:
        gap = gap_at(folder, may_be_empty=True)
        if gap and gap.kind is not GapKind.MISSING:
            gaps.append(gap)
    return gaps
