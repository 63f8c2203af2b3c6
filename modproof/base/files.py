"""Opens and writes files safely: root follows no untrusted link, and a crash leaves the old file intact."""

from __future__ import annotations

import errno
import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from modproof.base.accounts import Trust, user_name

_FOLDER_FLAGS = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_LINKS = 40
_OWN_STREAM = re.compile(r"/dev/(stdin|stdout|stderr|fd/[0-9]+)")


def is_own_stream(path: Path) -> bool:
    """Returns whether the path names a descriptor from the caller, such as /dev/stdout or /dev/fd/63."""
    return _OWN_STREAM.fullmatch(str(path)) is not None


@contextmanager
def parent_folder(path: Path, trust: Trust, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """Yields a descriptor of the folder that really holds `path`, and the file's name in that folder.

    Each part of the path is opened without following links, so nobody can replace a part between the check
    and its use.
    """
    steps = list(reversed(Path(path).absolute().parts))
    folder, links = os.open("/", _FOLDER_FLAGS), 0
    try:
        while True:
            name = steps.pop()
            info = _lstat(name, folder)
            if info and stat.S_ISLNK(info.st_mode):
                links += 1
                if links > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
                if not trust.owns(info):
                    owner = user_name(info.st_uid)
                    raise PermissionError(errno.EPERM, f"{name} is a link made by {owner}", str(path))
                steps += reversed(Path(os.readlink(name, dir_fd=folder)).parts or (".",))
            elif not steps:
                yield folder, name
                return
            else:
                if info is None and create:
                    _make_folder(name, folder)
                deeper = os.open(name, _FOLDER_FLAGS, dir_fd=folder)
                os.close(folder)
                folder = deeper
    finally:
        os.close(folder)


def open_to_read(path: Path, trust: Trust) -> BinaryIO:
    """Opens a file for reading. Raises PermissionError if an untrusted link is on the way to it."""
    if is_own_stream(path):
        return open(path, "rb")
    with parent_folder(path, trust) as (folder, name):
        return open(name, "rb", opener=lambda _, flags: os.open(name, flags | os.O_NOFOLLOW, dir_fd=folder))


def write_file(
    path: Path,
    chunks: Iterable[bytes],
    trust: Trust,
    *,
    create_folders: bool = False,
    obey_umask: bool = False,
) -> None:
    """Replaces the file in one step, keeping its mode and owner.

    All users can read a new file. With `obey_umask`, the caller's umask may take that right away.
    """
    if is_own_stream(path):
        _write_through(os.open(path, os.O_WRONLY | os.O_APPEND), chunks)
        return
    with parent_folder(path, trust, create=create_folders) as (folder, name):
        old = _lstat(name, folder)
        if old and (stat.S_ISCHR(old.st_mode) or stat.S_ISFIFO(old.st_mode)):
            # Renaming over /dev/null would destroy it.
            device = os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            os.set_blocking(device, True)
            _write_through(device, chunks)
        else:
            _replace(folder, name, old, chunks, 0o644 & ~_umask() if obey_umask else 0o644)


def _umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def _replace(
    folder: int, name: str, old: os.stat_result | None, chunks: Iterable[bytes], new_mode: int
) -> None:
    """Writes a temporary file in the folder, and then renames it to `name`."""
    temporary = f".{name[:100]}.{secrets.token_hex(6)}.tmp"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            if old:
                with suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode) if old else new_mode)
            os.fsync(descriptor)
        os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary, dir_fd=folder)
        raise


def _write_through(descriptor: int, chunks: Iterable[bytes]) -> None:
    """Writes directly to an open descriptor, with no temporary file, and closes the descriptor."""
    with open(descriptor, "wb") as file:
        file.writelines(chunks)


def _lstat(name: str, folder: int) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None


def _make_folder(name: str, folder: int) -> None:
    old_umask = os.umask(0o022)  # Other accounts read reports, whatever cron's umask is.
    try:
        with suppress(FileExistsError):
            os.mkdir(name, 0o755, dir_fd=folder)
    finally:
        os.umask(old_umask)


def open_without_waiting(path: str) -> BinaryIO:
    """Opens a file for reading, with no buffer. If the path is a FIFO, the call does not block."""
    return open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def contents(path: str | Path) -> str:
    """Returns the text of a small file, or an empty string if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(1 << 20).decode("utf-8", "replace")
    except OSError:
        return ""
