"""Finds the folders that hold shared libraries, and resolves links quickly."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice

from modproof.observe.search_path import names_in

SHARED_LIBRARY = re.compile(r"[^.].*\.so(\.\d+)*")
# Each node has its own copy of these folders.
FOLDERS_OF_THE_NODE = ("/usr/", "/lib/", "/lib32/", "/lib64/", "/bin/", "/sbin/", "/etc/")
_SYSTEM_FOLDER = re.compile(r"/|/usr|(/usr)?/lib(32|64|x32)?(/[\w-]+-linux-gnu)?")
_MAX_FOLDERS = 5000
_MAX_LINKS = 40


def is_system_folder(folder: str) -> bool:
    """Returns whether a folder is one of the OS, such as /usr or /lib64, and so belongs to no module."""
    return bool(_SYSTEM_FOLDER.fullmatch(os.path.normpath(folder)))


def find_file(name: str, folders: Iterable[str]) -> str | None:
    """Returns the path of this name in the first folder that has it, or None."""
    for folder in folders:
        if name in names_in(folder):
            return f"{folder}/{name}"
    return None


@lru_cache(maxsize=4)
def library_folders_below(root: str) -> list[str]:
    """Returns the folders in an install that hold a shared library. Only the first 5,000 are searched."""
    if is_system_folder(root):
        return []
    walk = islice(_breadth_first(root), _MAX_FOLDERS)
    return [folder for folder, names in walk if any(map(SHARED_LIBRARY.fullmatch, names))]


def _breadth_first(root: str) -> Iterator[tuple[str, list[str]]]:
    waiting = deque([root])
    while waiting:
        for folder, subfolders, names in islice(os.walk(waiting.popleft()), 1):
            paths = (f"{folder}/{name}" for name in sorted(subfolders))
            waiting.extend(path for path in paths if not os.path.islink(path))
            yield folder, names


@cache
def real_folder(folder: str) -> str:
    """Returns the same as os.path.realpath, but caches each parent folder.

    os.path.realpath would check every parent again for each of a stack's thousands of folders.
    """
    parent, name = os.path.split(folder)
    if name == ".." and parent:
        return os.path.dirname(real_folder(parent))
    if name in ("", ".") or not parent:
        return os.path.realpath(folder)
    path = os.path.join(real_folder(parent), name)
    return os.path.realpath(path) if os.path.islink(path) else path


@lru_cache(maxsize=1 << 14)
def real_file(path: str) -> str:
    """Returns the same as os.path.realpath, but makes no system call for folders that were seen before."""
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(real_folder(folder), name)
        try:
            path = os.path.join(os.path.dirname(path), os.readlink(path))
        except OSError:
            break
    return path


@cache
def system_libraries() -> frozenset[str]:
    """Returns the names of the libraries in the loader's cache, which it finds with no search path."""
    with suppress(OSError), open("/etc/ld.so.cache", "rb") as file:
        return frozenset(map(os.fsdecode, re.findall(rb"/([^/\0]+)\0", file.read())))
    return frozenset()
