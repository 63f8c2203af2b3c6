"""Reads and writes the store's files, which are gzipped JSON.

A file is written completely or not at all, and is read only if its owner is trusted.
"""

from __future__ import annotations

import gzip
import json
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from modproof.base import watchdog
from modproof.base.accounts import acting_as
from modproof.base.errors import InputError
from modproof.base.files import parent_folder, write_file
from modproof.base.memory import DoesNotFit, parse_json_if_it_fits, usable_memory
from modproof.base.mounts import Mounts
from modproof.config.site import Site

FORMATS = (1, 2)  # Only the file of a run has changed in format 2.
MAX_BYTES = 256 << 20
_TEMPORARY_FILE_LIFETIME = 600.0  # Seconds. A writer that takes longer has been killed, or has hung.


class Damaged(InputError):
    """A file of the store cannot be used. The message names it."""

    def __init__(self, message: str, *, may_recover: bool = False) -> None:
        super().__init__(message)
        self.may_recover = may_recover  # The filesystem failed, so the content may be intact.


class StoreFiles:
    """Reads and writes below the store's top folder, as the store's user."""

    def __init__(self, top: Path, site: Site) -> None:
        self.top = top.absolute()
        self.site = site
        self._trusted: set[Path] = set()
        self._is_mounted = False

    def read(self, name: str) -> Any:
        """Returns the data in a file. Raises Damaged."""
        path = self.top / name
        try:
            content = parse_json_if_it_fits(self._unpacked(path))
            if content["format"] not in FORMATS:
                raise ValueError(f"format {content['format']!r} is not known to this modproof")
            return content["data"]
        except (DoesNotFit, MemoryError):
            raise Damaged(f"{path}: {DoesNotFit()}", may_recover=True) from None
        except (gzip.BadGzipFile, EOFError, ValueError, zlib.error, RecursionError, InputError) as error:
            raise Damaged(f"{path}: {error}") from None
        except OSError as error:
            is_gone = isinstance(error, FileNotFoundError)
            raise Damaged(f"{path}: {error.strerror}", may_recover=not is_gone) from None
        except (KeyError, TypeError):
            raise Damaged(f"{path}: not a file that modproof wrote") from None

    def write(self, name: str, data: Any, version: int = 1) -> str:
        """Writes data in this version of the format, and returns the file's name."""
        text = json.dumps({"format": version, "data": data}, separators=(",", ":"))
        if len(text) > MAX_BYTES:  # Such a file could not be read back.
            raise InputError(
                f"cannot write {self.top / name}: larger than the limit of {MAX_BYTES >> 20} MiB"
            )
        self.write_bytes(name, gzip.compress(text.encode(), 6, mtime=0))
        return name

    def write_bytes(self, name: str, content: bytes) -> None:
        """Writes a file, with the folders that lead to it. Raises InputError."""
        path = self.top / name
        try:
            with self._access():
                self._require_safe_to_write(path)
                write_file(path, [content], self.site.trust, create_folders=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None

    def claim(self, name: str, owner: str, lifetime: float) -> bool:
        """Creates a file that only one writer can have. Returns whether `owner` has it. Raises InputError.

        A claim that is older than `lifetime` seconds is taken over.
        """
        path = self.top / name
        try:
            with self._access():
                self._require_safe_to_write(path)
                with parent_folder(path, self.site.trust, create=True) as (folder, leaf):
                    return _claim(folder, leaf, owner.encode(), lifetime)
        # Another writer has just taken the claim, or given it up.
        except (FileExistsError, FileNotFoundError):
            return False
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None

    def names(self, folder: str) -> list[str]:
        """Returns the sorted names in a folder, without temporary files. Empty if the folder is missing."""
        return sorted(name for name in self._listing(folder) if not name.startswith("."))

    def exists(self, name: str) -> bool:
        """Returns whether anything has this name."""
        with self._access():
            return os.path.lexists(self.top / name)

    def has_content(self, name: str) -> bool:
        """Returns whether a file exists and is not empty."""
        with self._access(), suppress(OSError):
            return (self.top / name).lstat().st_size > 0
        return False

    def modified(self, name: str) -> float:
        """Returns a file's date, by the file server's clock."""
        with self._access():
            return (self.top / name).lstat().st_mtime

    def touch(self, name: str) -> bool:
        """Renews a file's date. Returns whether that worked."""
        try:
            with self._access(), parent_folder(self.top / name, self.site.trust) as (folder, leaf):
                os.utime(leaf, dir_fd=folder, follow_symlinks=False)
        except OSError:
            return False
        return True

    def remove(self, name: str) -> None:
        """Removes a file, if it is there."""
        with (
            self._access(),
            suppress(FileNotFoundError),
            parent_folder(self.top / name, self.site.trust) as (folder, leaf),
        ):
            os.unlink(leaf, dir_fd=folder)

    def remove_if_empty(self, name: str) -> None:
        """Removes an empty folder. Anything else of that name stays."""
        with (
            self._access(),
            suppress(OSError),
            parent_folder(self.top / name, self.site.trust) as (folder, leaf),
        ):
            os.rmdir(leaf, dir_fd=folder)

    def remove_temporary_files(self, folder: str, now: float) -> None:
        """Removes the files that killed writers left unfinished. `now` is by the file server's clock."""
        for name in self._listing(folder):
            if name.startswith(".") and ".json.gz." in name and name.endswith(".tmp"):
                with suppress(OSError):  # Its writer may have finished just now.
                    if self.modified(f"{folder}/{name}") < now - _TEMPORARY_FILE_LIFETIME:
                        self.remove(f"{folder}/{name}")

    def require_trusted(self, folder: str) -> None:
        """Raises Damaged if untrusted users could change what this folder holds."""
        try:
            with self._access():
                self._require_trusted(self.top / folder)
        except InputError as error:
            raise Damaged(str(error), may_recover=True) from None

    def _listing(self, folder: str) -> list[str]:
        try:
            with self._access():
                return os.listdir(self.top / folder)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _unpacked(self, path: Path) -> bytes:
        with self._access():
            self._require_trusted(path.parent)
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                info = os.fstat(file.fileno())
                if not stat.S_ISREG(info.st_mode):
                    raise ValueError("it is not a regular file")
                if objection := self.site.trust.objection(info):
                    raise ValueError(f"it {objection}")
                limit = min(MAX_BYTES, usable_memory() // 4)
                text = gzip.GzipFile(fileobj=file).read(limit + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
        if len(text) > limit:
            raise DoesNotFit
        return text

    @contextmanager
    def _access(self) -> Iterator[None]:
        """Runs the block as the store's user, and within the time limit of one step."""
        with watchdog.waiting_for(f"the store {self.top}"), acting_as(self.site.store_user):
            yield

    def _require_safe_to_write(self, path: Path) -> None:
        self._require_mounted()
        self._require_trusted(next(folder for folder in path.parents if os.path.lexists(folder)))

    def _require_mounted(self) -> None:
        """Raises InputError if the store's filesystem is not mounted.

        Files that are written under an unused mount point make it look mounted, and the mount later hides
        them.
        """
        if self._is_mounted:
            return
        real_top = os.path.realpath(self.top / "nodes")  # This triggers an automounter, so it comes first.
        if point := Mounts.read().unmounted_above(real_top):
            raise InputError(f"nothing was written to {self.top}, since {point} is not mounted")
        self._is_mounted = True

    def _require_trusted(self, folder: Path) -> None:
        if folder in self._trusted:
            return
        if not self._is_safe_subfolder(folder):
            self.site.trust.require(folder)
        self._trusted.add(folder)

    def _is_safe_subfolder(self, folder: Path) -> bool:
        """Returns whether this is a real folder with a trusted owner and mode, inside a trusted folder.

        That takes one `lstat`, instead of one for every folder above it.
        """
        if folder == self.top or not folder.is_relative_to(self.top):
            return False
        self._require_trusted(folder.parent)
        try:
            info = folder.lstat()
        except OSError:
            return False
        return stat.S_ISDIR(info.st_mode) and not self.site.trust.objection(info)


def _claim(folder: int, name: str, owner: bytes, lifetime: float) -> bool:
    with suppress(FileNotFoundError):
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            is_abandoned = time.time() - os.fstat(file.fileno()).st_mtime > lifetime
            if not is_abandoned:
                return file.read(len(owner) + 1) == owner
        os.unlink(name, dir_fd=folder)
    with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "wb") as claim:
        claim.write(owner)
    return True
