"""Reads a sample of a tree's modulefiles, at a cost that does not grow with the tree."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from modproof.base.text import decode
from modproof.observe.gaps import Gap, GapKind, gap_at
from modproof.observe.modules.loops import is_within
from modproof.observe.modules.modulefile import hints, named_install
from modproof.observe.modules.tree import IGNORED, MAX_BYTES, Modulefile, is_meant_as_modulefile
from modproof.system.workers import sign_of_life

T = TypeVar("T")
_ADDS_A_PATH = re.compile(r"""pend[-_]path[\s("'{]+(?!MODULEPATH)\w""")
MAX_DEPTH = 4
# These errors concern one file. Any other error is a fault of the filesystem.
_ERRORS_OF_ONE_FILE = (errno.ENOENT, errno.EACCES, errno.ELOOP, errno.ENOTDIR, errno.EISDIR)


@dataclass(frozen=True)
class SampledModule:
    """What a modulefile's text suggests about its software. Only a load can confirm that."""

    name: str
    file: Modulefile
    install: str | None = None
    gap: Gap | None = None  # Why that install cannot be used.
    adds_paths: bool = False
    weight: float = 1.0  # How many modules of its tree this one represents.


def sample_tree(folder: str, size: int, *, lua: bool) -> tuple[SampledModule, ...]:
    """Returns about `size` modules, spread evenly over the tree. Raises OSError if its filesystem fails."""
    modules = []
    for module in _spread(folder, "", size, lua):
        modules.append(module)
        sign_of_life()
    return tuple(modules)


def modules_under(folder: str, name: str, size: int, *, lua: bool) -> list[SampledModule]:
    """Returns about `size` of the modules below one name in a tree. The name may also be that of one file."""
    return list(_spread(folder, name, size, lua))


def evenly_spread(items: Sequence[T], count: int) -> list[T]:
    """Returns at most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * step + 1) * len(items) // (2 * count)] for step in range(count)]


def _spread(top: str, name: str, size: int, lua: bool, weight: float = 1.0) -> Iterator[SampledModule]:
    """Yields about `size` modules below a name. Each entry of a folder gets an equal share."""
    path = f"{top}/{name}"
    try:
        if not os.path.isdir(path):
            yield from _read(path, name, lua, weight)
            return
        leaves = sorted(leaf for leaf in os.listdir(path) if not IGNORED.match(leaf) and leaf != "default")
    except OSError as error:
        if error.errno in _ERRORS_OF_ONE_FILE:
            return
        raise
    leaves = [leaf for leaf in leaves if not leaf.startswith(".")]
    if len(leaves) > size:
        weight *= len(leaves) / size
        leaves = evenly_spread(leaves, size)
    for leaf in leaves:
        if name.count("/") < MAX_DEPTH and not leads_back(path, leaf):
            yield from _spread(top, os.path.join(name, leaf), size // len(leaves), lua, weight)


def leads_back(folder: str, leaf: str) -> bool:
    """Returns whether an entry of a folder is a link to that folder, or to one above it."""
    link = f"{folder}/{leaf}"
    if not os.path.islink(link):
        return False
    return is_within(os.path.realpath(folder), os.path.realpath(link))


def _read(path: str, name: str, lua: bool, weight: float) -> Iterator[SampledModule]:
    """Yields the module at this path, or nothing if the path is not a modulefile."""
    if not os.path.isfile(path):  # Opening a pipe would hang.
        return
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES)
    if not is_meant_as_modulefile(path, data, lua=lua):
        return
    text = decode(data)
    install, gap = named_install(text), None
    if install:
        with suppress(ValueError):  # A path with a NUL in it.
            gap = gap_at(install, may_be_empty=False)
    if gap and gap.kind is GapKind.DENIED:
        gap = None
    yield SampledModule(
        name.removesuffix(".lua"),
        Modulefile(path, hints(text)),
        install,
        gap,
        adds_paths=bool(_ADDS_A_PATH.search(text)),
        weight=weight,
    )
