"""Compares an install's files with what it should hold, and separates damage from a new build."""

from __future__ import annotations

import errno
import json
import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, partial

from modproof.base.files import open_without_waiting
from modproof.observe.installs.binaries import elf
from modproof.observe.installs.contents.listing import File, Files, file_at
from modproof.observe.installs.contents.manifests import read_regular_file
from modproof.observe.installs.library_folders import FOLDERS_OF_THE_NODE, SHARED_LIBRARY
from modproof.results.causes import Cause
from modproof.system.workers import sign_of_life

_VERSION = re.compile(r"\d+(\.\d+)+|(?<=\.so\.)\d+")  # As in tool-1.3.jar and libz.so.1, but not part.01.
_FOLDER_OF_PROGRAMS = re.compile("/(s?bin|libexec)/")
_LARGEST_JSON = 16 << 20
_FILES_OF_A_BUILD = 3  # Fewer new files in a folder are more likely edits.


class LossKind(Enum):
    """The kind of a loss. The store keeps these values."""

    LOST = "lost"
    TRUNCATED = "cut"
    PERMISSION_DENIED = "closed"
    NOT_LISTABLE = "unlisted"  # Users may enter the folder, but not list it.
    UNREADABLE = "unreadable"  # The filesystem gives an error.
    NOT_EXECUTABLE = "not-executable"
    MOVED = "moved"
    BROKEN = "broken"  # A command that no longer starts.
    UNSET = "unset"  # A variable that the modulefile no longer sets, or in which it puts fewer paths.
    UNDEFINED = "undefined"  # A shell function or an alias.
    UNLOADED = "unloaded"  # A package that the modulefile no longer loads.


@dataclass(frozen=True)
class Loss:
    """Something that an install or a module should have, and does not."""

    harm: LossKind
    # The file, or the topmost folder that is gone or that users cannot enter. For a setting, its name.
    path: str
    detail: str = (
        ""  # Text for the message, such as the sizes of a truncated file. See `_differs_from_stored_loss`.
    )
    files: int = 1
    package: str = ""  # The package whose manifest lists it.
    is_own: bool = True  # False if that package was only installed as a dependency.
    is_certain: bool = True  # False if the change may have been made on purpose, or may not matter.
    cause: Cause | None = None  # Set only for a command that no longer starts.
    last_seen: str = ""  # The last day on which it was intact, if a store knows that.
    # When a run with that store first found the loss. `retire` identifies a loss by this time.
    noticed: str = ""


def find_losses(expected: Mapping[str, File], seen: Files, root: str) -> dict[str, Loss]:
    """Returns the loss of each expected file that is gone or damaged. Paths are relative to `root`.

    An expected file that is not in `seen` is looked up on disk, and added to `seen`.
    """
    losses = {}
    can_list = cache(partial(os.access, mode=os.R_OK))
    # The last path that was found lost or unreachable. The paths are sorted, so the files inside it come
    # next.
    gone: list[Loss] = []
    for number, (path, before) in enumerate(sorted(expected.items())):
        full_path = f"{root}/{path}" if root else path
        was_listed = path in seen
        if not was_listed:
            if gone and full_path.startswith(f"{gone[0].path}/"):
                losses[path] = gone[0]
                continue
            if number % 1000 == 0:
                sign_of_life()
            try:
                seen[path] = file_at(full_path)
            except OSError as error:
                gone = [_loss_for_unreachable(full_path, error)]
                losses[path] = gone[0]
                continue
        now = seen[path]
        loss = _damage_to_file(full_path, before, now) or _newly_dangling_link(
            full_path, before, now, expected, root
        )
        if not (loss or was_listed) and not can_list(folder := os.path.dirname(full_path)):
            # A program can still open the file. Python cannot import it, since it lists the folder first.
            loss = Loss(LossKind.NOT_LISTABLE, folder, is_certain=False)
        if loss:
            losses[path] = loss
    return losses


def without_rebuilt(losses: Mapping[str, Loss], before: Files, now: Files) -> dict[str, Loss]:
    """Leaves out the losses that a new build explains, or a new version of one file."""
    if not losses:
        return {}
    rewritten = {
        path
        for path in before.keys() & now.keys()
        if before[path].date != now[path].date and not (path in losses and losses[path].is_certain)
    }
    rebuilt = _rebuilt_folders(before, now, rewritten)
    added = Counter(_VERSION.sub("#", path) for path in now.keys() - before.keys() if _VERSION.search(path))
    lost = Counter(_VERSION.sub("#", path) for path in losses if path not in now)

    def is_explained(path: str, loss: Loss) -> bool:
        is_rebuilt = not rebuilt.isdisjoint(_folders_above(path))
        if loss.harm is LossKind.LOST:
            return is_rebuilt or added[_VERSION.sub("#", path)] >= lost[_VERSION.sub("#", path)]
        if loss.harm is not LossKind.TRUNCATED:
            return is_rebuilt and loss.harm is LossKind.NOT_EXECUTABLE
        if is_rebuilt:  # A new build may ship an empty file.
            return now[path].size == 0 or _is_intact(loss.path) is not False
        # An installer or an editor replaces the file, which gives it a new inode. Truncating does not.
        is_replaced = now[path].inode != before[path].inode and bool(rewritten)
        return is_replaced and not _looks_truncated(loss.path, now[path].size)

    return {path: loss for path, loss in losses.items() if not is_explained(path, loss)}


def _rebuilt_folders(before: Files, now: Files, rewritten: set[str]) -> set[str]:
    """Returns the folders in which no file is as it was. The empty name means the whole install."""
    written = Counter(folder for path in rewritten for folder in _folders_above(path))
    folders = {folder for folder, count in written.items() if count >= _FILES_OF_A_BUILD or not folder}
    for path in before.keys() & now.keys():
        if folders and (before[path].date, before[path].inode) == (now[path].date, now[path].inode):
            folders.difference_update(_folders_above(path))
    return folders


def without_moved_back(before: Files, now: Files, awaited: Iterable[str]) -> Files:
    """Leaves out each file that an admin had moved aside, and has now moved back to a path in `awaited`."""
    gone = {file.identity: path for path, file in before.items() if path not in now and not file.package}
    back = {gone.get(now[path].identity) for path in awaited if path in now} if gone else set()
    return {path: file for path, file in before.items() if path not in back}


def merged_by_folder(losses: Mapping[str, Loss]) -> list[Loss]:
    """Merges the losses of all files in a folder that is gone or unreadable into one loss."""
    by_path = defaultdict(list)
    for loss in losses.values():
        by_path[loss.harm, loss.path].append(loss)
    one_each = []
    for same in by_path.values():
        first = max(same, key=lambda loss: loss.is_own)
        is_one_package = all(loss.package == first.package for loss in same)
        one_each.append(replace(first, files=len(same), package=first.package if is_one_package else ""))
    return one_each


def with_loss_dates(
    losses: list[Loss], known: tuple[Loss, ...], last_inspection: str, now: str
) -> tuple[Loss, ...]:
    """Returns the losses with `last_seen` and `noticed` set. A known loss keeps its dates.

    `last_inspection` is the time of the previous inspection, or empty if there was none.
    """
    earlier = {(loss.harm, loss.path): loss for loss in known}
    with_dates = []
    for loss in losses:
        # When a lost folder is made again, its files are still the same loss.
        same = (earlier.get((loss.harm, path)) for path in (loss.path, *_folders_above(loss.path)))
        first = next(filter(None, same), replace(loss, last_seen=last_inspection[:10], noticed=now))
        noticed = now if _differs_from_stored_loss(loss, first) else first.noticed
        with_dates.append(replace(loss, last_seen=first.last_seen, noticed=noticed))
    return tuple(with_dates)


def _differs_from_stored_loss(loss: Loss, stored: Loss) -> bool:
    """Returns whether a truncated file has another size now, or a variable has lost other paths.

    A store has these values only in `detail`. So for these two kinds, the wording of `detail` is part of the
    store's format: with other words, every accepted loss would be reported again.
    """
    return loss.harm in (LossKind.TRUNCATED, LossKind.UNSET) and loss.detail != stored.detail


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path


def _loss_for_unreachable(path: str, error: OSError) -> Loss:
    """Returns the loss for a path that cannot be reached, at the topmost folder that explains the error."""
    if error.errno not in (errno.EACCES, errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
        return Loss(LossKind.UNREADABLE, path, str(error.strerror))
    if error.errno == errno.EACCES:
        while not os.path.lexists(path):
            path = os.path.dirname(path)
        return Loss(LossKind.PERMISSION_DENIED, path)
    while not os.path.lexists(os.path.dirname(path)):
        path = os.path.dirname(path)
    return Loss(LossKind.LOST, path)


def _damage_to_file(path: str, before: File, now: File) -> Loss | None:
    """Returns the loss if a file has become unreadable, shorter or not executable."""
    if now.rights == "-" and before.rights != "-" and not _is_execute_only_program(path):
        return Loss(LossKind.PERMISSION_DENIED, path)
    if now.size < before.size and not os.path.islink(path) and not os.path.isdir(path):
        if _is_intact(path):  # The file was stripped or rebuilt.
            return None
        # Text that ends with a complete line may have been edited.
        sizes = f"{now.size:,} of its {before.size:,} bytes"
        tail = _tail_of(path, now.size)
        return Loss(LossKind.TRUNCATED, path, sizes, is_certain=b"\0" in tail or not tail.endswith(b"\n"))
    if (before.rights, now.rights) == ("x", "r") and is_among_programs(path):
        return None if os.path.islink(path) else Loss(LossKind.NOT_EXECUTABLE, path)
    return None


def _newly_dangling_link(
    path: str, before: File, now: File, expected: Mapping[str, File], root: str
) -> Loss | None:
    """Returns the loss if a link that used to work now dangles.

    Two kinds of target do not count. A target that is an expected file has a loss of its own. A target in the
    OS differs from node to node.
    """
    used_to_work = before.rights != "?" and (before.size or before.date or before.inode)
    if now.rights != "?" or not used_to_work:
        return None
    target = os.path.realpath(path)
    is_expected = (target.removeprefix(f"{root}/") if root else target) in expected
    if is_expected or target.startswith(FOLDERS_OF_THE_NODE):
        return None
    return Loss(
        LossKind.BROKEN, path, f"is a link to {target}, which does not exist", cause=Cause.LINK_DANGLING
    )


def _is_intact(path: str) -> bool | None:
    """Returns whether an ELF, zip or JSON file is complete, or None if its structure shows nothing."""
    if (verdict := elf.is_intact(path)) is not None:
        return verdict
    with suppress(OSError), open_without_waiting(path) as file:
        if (start := file.read(4)) in (b"", b"PK\x03\x04"):  # A jar is a zip file too.
            return bool(start) and zipfile.is_zipfile(file)
    with suppress(ValueError, RecursionError):
        if path.endswith(".json"):
            json.loads(read_regular_file(path, _LARGEST_JSON))
            return True
    return None


def is_among_programs(path: str) -> bool:
    """Returns whether a file is in a folder for programs. Elsewhere, an execute bit is often an accident."""
    return bool(_FOLDER_OF_PROGRAMS.search(path))


def _is_execute_only_program(path: str) -> bool:
    """Returns whether the file may be a program that users can run without reading it.

    Some vendors ship such programs. A library or a data file must be readable.
    """
    name = os.path.basename(path)
    may_be_a_program = (is_among_programs(path) or "." not in name) and not SHARED_LIBRARY.fullmatch(name)
    return may_be_a_program and os.access(path, os.X_OK)


def _looks_truncated(path: str, size: int) -> bool:
    """Returns whether the file's structure is truncated, or it is text that stops in the middle of a line."""
    tail = _tail_of(path, size)
    return _is_intact(path) is False or (b"\0" not in tail and not tail.endswith(b"\n"))


def _tail_of(path: str, size: int) -> bytes:
    with suppress(OSError), open_without_waiting(path) as file:
        return os.pread(file.fileno(), 256, max(0, size - 256))
    return b""
