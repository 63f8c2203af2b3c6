"""Asks the module system which modules and aliases some folders hold."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from modproof.base.text import one_line
from modproof.observe.modules.session import Session

# A name, then perhaps a mark and tags: CUDA/12.4, CUDA/12.4(default) <H>, or the alias cuda(@CUDA/12.4).
_ENTRY = re.compile(r"([^\s()]+)(?:\(([^)]*)\))?(?:\s+<[^>]*>)?")


@dataclass(frozen=True)
class Listing:
    """What `module avail` shows, or the problem that kept it from answering."""

    modules: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By folder.
    aliases: dict[str, str] = field(default_factory=dict)  # Only Lmod names their targets.
    problem: str = ""


def list_modules(session: Session, folders: Sequence[str], *, hidden: bool) -> Listing:
    """The modules and aliases in these folders, with the hidden ones if `hidden` is set.

    Terse `avail` reads the folders afresh and, unlike `spider`, evaluates no modulefile.
    """
    if session.is_lmod:
        words = ["--terse", "--ignore_cache"]
        if hidden:
            words.append("--show_hidden")
        words.append("avail")
    else:
        words = ["avail", "--terse", "--indepth"]
        if hidden:
            words.append("--all")
    answer = session.ask(*words, MODULEPATH=":".join(folders))
    if answer.ok:
        return parse_listing(answer.stderr)
    return Listing(problem=one_line(f"'module avail' {answer.complaint}"))


def parse_listing(text: str) -> Listing:
    """The listing in the output of terse `avail`, where a line such as `/apps/modules:` starts a folder."""
    modules: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    in_this_folder: list[str] = []
    for line in text.splitlines():
        line = line.strip()
        if line.startswith("/") and line.endswith(":"):
            in_this_folder = modules.setdefault(os.path.normpath(line[:-1]), [])
            continue
        entry = _ENTRY.fullmatch(line)
        if not entry:
            continue
        name, mark = entry.groups("")
        if name.endswith("/"):  # Lmod also lists each package's folder.
            continue
        if mark.startswith("@"):
            aliases[name] = mark[1:]
        else:
            in_this_folder.append(name)
    return Listing({folder: tuple(names) for folder, names in modules.items()}, aliases)
