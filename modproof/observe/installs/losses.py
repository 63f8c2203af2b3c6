"""Compares an install's files with what it should hold, and tells damage from a new build."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum

from modproof.observe.installs import elf
from modproof.observe.installs.listing import File, Files, file_at
from modproof.results.causes import Cause
from modproof.system.workers import sign_of_life

_VERSION = re.compile(r"[-_.]\d[\d.]*|\d+(\.\d+)+")  # As in libz.so.1.3 and python3.12, but not chr1.


class Harm(Enum):
    """What has happened."""

    LOST = "lost"
    CUT = "cut"
    CLOSED = "closed"
    NOT_EXECUTABLE = "not-executable"
    MOVED = "moved"
    BROKEN = "broken"  # A command that no longer starts.
    UNSET = "unset"  # A variable, a function or a dependency that the modulefile no longer gives.


@dataclass(frozen=True)
class Loss:
    """Something that an install or a module should have, and does not."""

    harm: Harm
    path: str  # Of the file, or of the topmost folder that is gone or closed.
    detail: str = ""  # Words for the message, such as the sizes of a file that is cut short.
    files: int = 1
    package: str = ""  # The package whose manifest lists it.
    is_own: bool = True  # Otherwise that package only came along.
    is_certain: bool = True  # Otherwise it may have been done on purpose, or may not matter.
    cause: Cause | None = None  # Of a command that no longer starts.
    last_seen: str = ""  # The last day on which it was whole, if a store knows that.
    noticed: str = ""  # When a run with that store first found it. `retire` accepts it by this.


def harm_to(expected: Mapping[str, File], seen: Files, root: str) -> dict[str, Loss]:
    """The loss of each expected file that is not as it should be. Paths are relative to `root`.

    A file that `seen` lacks is looked for, and added to it.
    """
    losses = {}
    gone: list[Loss] = []  # The last folder that was found lost or closed. Its files come in a row.
    for number, (path, before) in enumerate(sorted(expected.items())):
        whole_path = f"{root}/{path}" if root else path
        if path not in seen:
            if gone and whole_path.startswith(f"{gone[0].path}/"):
                losses[path] = gone[0]
                continue
            if number % 1000 == 0:
                sign_of_life()
            try:
                seen[path] = file_at(whole_path)
            except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
                gone = [_out_of_reach(whole_path, is_closed=isinstance(error, PermissionError))]
                losses[path] = gone[0]
                continue
        if loss := _harm(whole_path, before, seen[path]):
            losses[path] = loss
    return losses


def without_rebuilt(losses: Mapping[str, Loss], before: Files, now: Files) -> dict[str, Loss]:
    """Leaves out what a new build explains: all else in a folder was written anew, or a new version came."""
    if not losses:
        return {}
    untouched: set[str] = set()  # The folders with a file that is as it was.
    rewritten = defaultdict(list)
    for path, file in now.items():
        if old := before.get(path):
            if (old.date, old.inode) == (file.date, file.inode):
                untouched.update(_folders_above(path))
            elif old.date != file.date and (path not in losses or not losses[path].is_certain):
                for folder in _folders_above(path):
                    rewritten[folder].append(path)
    rebuilt = {folder: paths for folder, paths in rewritten.items() if folder not in untouched}
    new_versions = {_VERSION.sub("", path) for path in now.keys() - before.keys()}
    real = {}
    for path, loss in losses.items():
        is_replaced = path in now and now[path].inode != before[path].inode
        # One shorter file in a folder of its own shows no new build, unless it is all that is left.
        is_rebuilt = any(
            folder in rebuilt and (rebuilt[folder] != [path] or not folder) for folder in _folders_above(path)
        )
        is_explained = {
            Harm.LOST: is_rebuilt or _VERSION.sub("", path) in new_versions,
            Harm.CUT: (not loss.is_certain and (is_rebuilt or is_replaced)) or (is_rebuilt and is_replaced),
            Harm.NOT_EXECUTABLE: is_rebuilt,
        }
        if not is_explained.get(loss.harm):
            real[path] = loss
    return real


def folded(losses: Mapping[str, Loss]) -> list[Loss]:
    """One loss for all the files of a folder that is gone or closed."""
    alike = defaultdict(list)
    for loss in losses.values():
        alike[loss.harm, loss.path].append(loss)
    one_each = []
    for same in alike.values():
        first = max(same, key=lambda loss: loss.is_own)
        is_one_package = all(loss.package == first.package for loss in same)
        one_each.append(replace(first, files=len(same), package=first.package if is_one_package else ""))
    return one_each


def dated(losses: list[Loss], known: tuple[Loss, ...], last_look: str, now: str) -> tuple[Loss, ...]:
    """A loss keeps the dates that it got when it was first found. `last_look` is empty at a first look."""
    earlier = {(loss.harm, loss.path): loss for loss in known}
    with_dates = []
    for loss in losses:
        # When a lost folder is made again, its files are still the same loss.
        same = (earlier.get((loss.harm, path)) for path in (loss.path, *_folders_above(loss.path)))
        first = next(filter(None, same), replace(loss, last_seen=last_look[:10], noticed=now))
        with_dates.append(replace(loss, last_seen=first.last_seen, noticed=first.noticed))
    return tuple(with_dates)


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path


def _out_of_reach(path: str, *, is_closed: bool) -> Loss:
    if is_closed:
        while not os.path.lexists(path):
            path = os.path.dirname(path)
        return Loss(Harm.CLOSED, path)
    while not os.path.lexists(os.path.dirname(path)):
        path = os.path.dirname(path)
    return Loss(Harm.LOST, path)


def _harm(path: str, before: File, now: File) -> Loss | None:
    if now.rights == "-" and before.rights != "-" and not _runs_unread(path):
        return Loss(Harm.CLOSED, path)
    if now.size < before.size and not os.path.islink(path) and not os.path.isdir(path):
        if elf.is_whole(path):  # It was stripped, or linked again.
            return None
        # Text that ends with a whole line may have been edited.
        sizes = f"{now.size:,} of its {before.size:,} bytes"
        return Loss(Harm.CUT, path, sizes, is_certain=not _ends_with_a_line(path, now.size))
    if (before.rights, now.rights) == ("x", "r") and path.rpartition("/")[0].endswith(("bin", "libexec")):
        return None if os.path.islink(path) else Loss(Harm.NOT_EXECUTABLE, path)
    return None


def _runs_unread(path: str) -> bool:
    """Some vendors' programs may be run and not read. The check of programs judges those."""
    return os.access(path, os.X_OK)


def _ends_with_a_line(path: str, size: int) -> bool:
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        tail = os.pread(file.fileno(), 256, max(0, size - 256))
        return tail.endswith(b"\n") and b"\0" not in tail
    return False
