"""Asks the module system which modules and aliases some folders hold."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from modproof.base.text import one_line
from modproof.observe.modules.session import Session
from modproof.observe.modules.tree import SPARE_RC_FILE, Tree, walk

# This matches a name, and an optional mark and tags: CUDA/12.4, CUDA/12.4(default) <H>, or the alias
# cuda(@CUDA/12.4).
_ENTRY = re.compile(r"(.+?)(?:\(([^()]*)\))?(?:\s+<[^>]*>)*")
_ORDINARY_NAME = re.compile(r"[^\s()]+")
# Environment Modules may read these characters as a pattern. It then misses a folder that has one in its
# name.
_PATTERN_CHARACTER = re.compile(r"[\[\]{}\\]")


@dataclass(frozen=True)
class Listing:
    """What `module avail` shows, or the problem that kept it from answering."""

    modules: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By folder.
    aliases: dict[str, str] = field(default_factory=dict)  # Only Lmod names their targets.
    problem: str = ""
    timed_out: bool = False  # If so, the problem does not show that the modules are broken.

    def left_out(self, tree: Tree) -> list[str]:
        """Returns a tree's valid modulefiles that are not listed, such as those that a site always hides."""
        listed = set(self.modules.get(tree.folder, ()))
        return [name for name, file in tree.files.items() if not file.cause and name not in listed]


def list_modules(session: Session, folders: Sequence[str], *, hidden: bool) -> Listing:
    """Returns the modules and aliases in these folders, with the hidden ones if `hidden` is set.

    Terse `avail` reads the folders themselves, not a cache. Unlike `spider`, it evaluates no modulefile.
    """
    if session.is_lmod:
        options = ["--show_hidden"] if hidden else []
        return _avail(session, folders, "--terse", "--ignore_cache", *options, "avail")
    words = ["avail", "--terse", "--indepth"]
    if not hidden:
        return _avail(session, folders, *words)
    listing = _avail(session, folders, *words, "--all")
    # Environment Modules has --all since version 4.6, and RHEL 8 has 4.5.
    lacks_all = "Invalid option '--all'" in listing.problem
    if lacks_all:
        listing = _avail(session, folders, *words)
    if listing.problem:
        return listing
    return _with_missed_files(listing, folders, with_dot_names=lacks_all)


def list_defaults(session: Session, folders: Sequence[str]) -> Listing:
    """Returns the default version of each name in these folders."""
    if session.is_lmod:
        return _avail(session, folders, "--terse", "--ignore_cache", "--default", "avail")
    return _avail(session, folders, "avail", "--terse", "--indepth", "--default")


def _avail(session: Session, folders: Sequence[str], *words: str) -> Listing:
    # Without `sym`, Environment Modules 5 prints an alias just like a module.
    answer = session.ask(
        *words,
        MODULEPATH=":".join(folders),
        MODULES_AVAIL_TERSE_OUTPUT="modulepath:alias:sym",
        LMOD_TERSE_DECORATIONS="yes",
    )
    if answer.ok:
        return parse_listing(answer.stderr)
    return Listing(problem=one_line(f"'module avail' {answer.complaint}"), timed_out=answer.timed_out)


def _with_missed_files(listing: Listing, folders: Iterable[str], *, with_dot_names: bool) -> Listing:
    """Adds the modulefiles that Environment Modules leaves out only because of their names."""
    modules = dict(listing.modules)
    for folder in folders:
        for name in listing.left_out(walk(folder, lua=False)):
            if _PATTERN_CHARACTER.search(name) or (with_dot_names and "/." in f"/{name}"):
                modules[folder] = (*modules.get(folder, ()), name)
    return replace(listing, modules=modules)


def parse_listing(text: str) -> Listing:
    """Parses the output of terse `avail`, in which a line such as `/apps/modules:` starts a folder.

    A name with spaces or brackets looks like a message or a mark. It counts as a module only if the folder
    has a file with that name.
    """
    modules: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    folder = ""
    for line in text.split("\n"):
        bare = line.strip()
        if bare.startswith("/") and bare.endswith(":"):
            folder = os.path.normpath(bare[:-1])
            modules.setdefault(folder, [])
            continue
        entry = _ENTRY.fullmatch(bare)
        if not entry:
            continue
        name, mark = entry.groups("")
        if not _ORDINARY_NAME.fullmatch(line) and (file := _file_among(folder, (line, bare, name))):
            name, mark = file, ""
        elif not _ORDINARY_NAME.fullmatch(name):
            continue
        if name.endswith("/"):  # Lmod also lists each package's folder.
            continue
        if mark.startswith("@"):
            aliases[name] = mark[1:]
        elif folder and not SPARE_RC_FILE.match(os.path.basename(name)):
            modules[folder].append(name)
    return Listing({folder: tuple(names) for folder, names in modules.items()}, aliases)


def _file_among(folder: str, possible_names: Iterable[str]) -> str | None:
    """Returns the first of these possible names that is a file in the folder, or None.

    Each name is also tried without quotes, because Environment Modules 5 quotes a name with a space.
    """
    if not folder:
        return None
    for possible in possible_names:
        if "(@" in possible:  # This is an alias, even if a file has the same name.
            return None
        for name in (possible, possible.removeprefix("'").removesuffix("'")):
            if os.path.isfile(f"{folder}/{name}") or os.path.isfile(f"{folder}/{name}.lua"):
                return name
    return None
