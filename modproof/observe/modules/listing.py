"""Asks the module system which modules and aliases some folders hold."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from modproof.base.text import one_line
from modproof.observe.modules.session import Session

_ENTRY = re.compile(r"([^\s()]+)(?:\(([^)]*)\))?(?:\s+<[^>]*>)?")


@dataclass(frozen=True)
class Listing:
    modules: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By folder.
    aliases: dict[str, str] = field(default_factory=dict)  # Only Lmod names their targets.
    problem: str = ""


def list_modules(session: Session, folders: Sequence[str], *, hidden: bool) -> Listing:
    """Terse `avail` reads the folders afresh and, unlike `spider`, evaluates no modulefile."""
    if session.is_lmod:
        words = ["--terse", "--ignore_cache", *(["--show_hidden"] if hidden else []), "avail"]
    else:
        words = ["avail", "--terse", "--indepth", *(["--all"] if hidden else [])]
    answer = session.ask(*words, MODULEPATH=":".join(folders))
    if answer.ok:
        return parse_listing(answer.stderr)
    return Listing(problem=one_line(f"'module avail' {answer.complaint}"))


def parse_listing(text: str) -> Listing:
    modules: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    current: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("/") and line.endswith(":"):
            current = modules.setdefault(os.path.normpath(line[:-1]), [])
        elif (entry := _ENTRY.fullmatch(line)) and not entry[1].endswith("/"):
            if (entry[2] or "").startswith("@"):
                aliases[entry[1]] = entry[2][1:]
            else:
                current.append(entry[1])
    return Listing({folder: tuple(names) for folder, names in modules.items()}, aliases)
