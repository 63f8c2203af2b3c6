"""Finds the modules of a tree that may supply ncu, at a cost that does not grow with the tree.

This only chooses what to load. Whether a module is a toolkit is decided after its load, as in a full check.
"""

from __future__ import annotations

import os
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import islice

from modproof.base.files import contents
from modproof.base.versions import natural_key
from modproof.observe.installs.toolkits.toolkit_files import find_toolkit_files
from modproof.observe.modules.sample import MAX_DEPTH, SampledModule, leads_back, modules_under
from modproof.observe.modules.tree import IGNORED
from modproof.observe.search_path import names_in

_USUAL_NAME = re.compile(
    r"(?i)(nvidia[-_]?)?(cuda(core|[-_]?toolkit)?|nvhpc.*|nsight([-_]?compute)?|nvidia)[-_.0-9]*(\.lua)?"
)
_TOOLKIT_WORD = re.compile(r"(?i)cuda|nvhpc|nsight|nvidia|\bncu\b")
_ABSOLUTE_PATH = re.compile(r"""(?<=[\s"'{:=])/[\w+@.-]+/[\w+@./-]*""")
_MAX_PATHS = 20  # This many paths are tried for each modulefile.
_MAX_CATEGORIES = 60  # A folder with more entries than this holds packages, not categories of packages.
_MAX_FOLDERS = 300
_MAX_VERSIONS = 100


class Sign(Enum):
    """What suggests that a module supplies ncu. The strongest sign comes first."""

    FILES = "files"  # A folder that its modulefile names holds a toolkit.
    WORD = "word"  # Its name or its modulefile has a word such as CUDA.
    NONE = "none"  # Only a load can show it, for example if the modulefile computes its paths.


@dataclass(frozen=True)
class Candidate:
    """A module that may supply ncu, and is worth loading."""

    module: SampledModule
    sign: Sign


def candidates_by_name(tree: str, packages: Sequence[str], *, lua: bool) -> tuple[Candidate, ...]:
    """Returns the modules of these packages, and those with a usual name such as CUDA or nvhpc."""
    names = list(packages)
    for folder, entries in islice(_folders(tree, widest=_MAX_CATEGORIES), _MAX_FOLDERS):
        names += [os.path.join(folder, entry) for entry in entries if _USUAL_NAME.fullmatch(entry)]
    modules: dict[str, SampledModule] = {}
    for name in names:
        for module in modules_under(tree, name, _MAX_VERSIONS, lua=lua):
            modules[module.name] = module
    return tuple(Candidate(module, _sign_of(module) or Sign.NONE) for module in modules.values())


def candidates_by_content(tree: str, deadline: float, *, lua: bool) -> tuple[Candidate, ...]:
    """Returns candidates of any name, by reading modulefiles until `deadline` on the monotonic clock.

    The most likely modulefiles are read first.
    """
    candidates = []
    halfway = (time.monotonic() + deadline) / 2
    for name in _files_in_order(tree, halfway):
        if time.monotonic() > deadline:
            break
        for module in modules_under(tree, name, 1, lua=lua):
            if sign := _sign_of(module):
                candidates.append(Candidate(module, sign))
    return tuple(candidates)


def _folders(tree: str, widest: int | None = None) -> Iterator[tuple[str, list[str]]]:
    """Yields each folder with its entries, breadth first.

    It does not go below a folder that has more than `widest` entries.
    """
    waiting = deque([""])
    while waiting:
        folder = waiting.popleft()
        entries = [
            entry
            for entry in sorted(names_in(f"{tree}/{folder}"))
            if not (entry.startswith(".") or entry == "default" or IGNORED.match(entry))
        ]
        yield folder, entries
        if folder.count("/") + 1 < MAX_DEPTH and (widest is None or len(entries) <= widest):
            for entry in entries:
                if not (entry.endswith(".lua") or leads_back(f"{tree}/{folder}", entry)):
                    waiting.append(os.path.join(folder, entry))


def _files_in_order(tree: str, deadline: float) -> list[str]:
    """Returns the tree's files in the order in which to read them.

    Packages with a word such as CUDA in their name come first. In each group, the newest version of every
    package comes before the older versions.
    """
    ranked = []
    for folder, entries in _folders(tree):
        for age, entry in enumerate(sorted(entries, key=natural_key, reverse=True)):
            name = os.path.join(folder, entry)
            if entry.endswith(".lua") or os.path.isfile(f"{tree}/{name}"):
                ranked.append((not _TOOLKIT_WORD.search(folder or entry), age, name))
        if time.monotonic() > deadline:
            break
    return [name for _, _, name in sorted(ranked)]


def _sign_of(module: SampledModule) -> Sign | None:
    """Returns what suggests that the module supplies ncu, or None if it appears to be other software."""
    text = contents(module.file.path)
    paths = list(dict.fromkeys(_ABSOLUTE_PATH.findall(text)))[:_MAX_PATHS]
    if any(find_toolkit_files(path, [path, f"{path}/bin"]) for path in paths):
        return Sign.FILES
    if module.install and _is_a_complete_install(module.install):
        return None
    if _TOOLKIT_WORD.search(module.name) or _TOOLKIT_WORD.search(text):
        return Sign.WORD
    # A load with dependencies takes longer in a larger tree. So without any sign, try only a module that
    # mentions no other module.
    return Sign.NONE if module.adds_paths and not module.file.hints.mentions else None


def _is_a_complete_install(path: str) -> bool:
    """Returns whether the path is a complete install folder, or its bin or lib folder.

    A folder that is only the start of a computed path, such as /opt/nvidia/hpc_sdk, is not.
    """
    usual = {"bin", "lib", "lib64"}
    return os.path.basename(path) in usual or not usual.isdisjoint(names_in(path))
