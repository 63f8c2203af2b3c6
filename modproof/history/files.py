"""The store's files: gzipped JSON, written whole or not at all, believed only from trusted owners."""

from __future__ import annotations

import gzip
import json
import os
import stat
import zlib
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from modproof.base.accounts import acting_as
from modproof.base.errors import InputError
from modproof.base.files import parent_folder, write_file
from modproof.config.site import Site

FORMAT = 1
MAX_BYTES = 256 << 20


class Damaged(InputError):
    """The message names the file."""


class StoreFiles:
    def __init__(self, top: Path, site: Site) -> None:
        self.top, self.site = top.absolute(), site
        self._trusted: set[Path] = set()

    def read(self, name: str) -> Any:
        path = self.top / name
        try:
            with self._as_owner():
                self._require_trusted(path.parent)
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    info = os.fstat(file.fileno())
                    objection = (
                        self.site.trust.objection(info) if stat.S_ISREG(info.st_mode) else "is no plain file"
                    )
                    if objection:
                        raise ValueError(f"it {objection}")
                    text = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
            content = json.loads(text)
            if content["format"] != FORMAT:
                raise ValueError(f"format {content['format']!r} is not known to this modproof")
            return content["data"]
        except (OSError, EOFError, ValueError, zlib.error, RecursionError, InputError) as error:
            raise Damaged(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        except (KeyError, TypeError):
            raise Damaged(f"{path}: not a file of modproof's") from None

    def write(self, name: str, data: Any) -> str:
        packed = gzip.compress(
            json.dumps({"format": FORMAT, "data": data}, separators=(",", ":")).encode(), 6, mtime=0
        )
        try:
            with self._as_owner():
                self._require_trusted(
                    next(each for each in (self.top / name).parents if os.path.lexists(each))
                )
                write_file(self.top / name, [packed], self.site.trust, create_folders=True)
        except OSError as error:
            raise InputError(f"cannot write {self.top / name}: {error.strerror}") from None
        return name

    def names(self, folder: str) -> list[str]:
        """In order, and without drafts. Nothing if the folder is not there."""
        try:
            with self._as_owner():
                return sorted(name for name in os.listdir(self.top / folder) if not name.startswith("."))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def modified(self, name: str) -> float:
        with self._as_owner():
            return (self.top / name).lstat().st_mtime

    def touch(self, name: str) -> bool:
        with (
            self._as_owner(),
            suppress(OSError),
            parent_folder(self.top / name, self.site.trust) as (folder, leaf),
        ):
            os.utime(leaf, dir_fd=folder, follow_symlinks=False)
            return True
        return False

    def remove(self, name: str) -> None:
        """A file, or a folder if it is empty."""
        with (
            self._as_owner(),
            suppress(FileNotFoundError),
            parent_folder(self.top / name, self.site.trust) as (folder, leaf),
        ):
            if stat.S_ISDIR(os.lstat(leaf, dir_fd=folder).st_mode):
                with suppress(OSError):
                    os.rmdir(leaf, dir_fd=folder)
            else:
                os.unlink(leaf, dir_fd=folder)

    def _as_owner(self) -> AbstractContextManager[None]:
        return acting_as(self.site.store_user)

    def _require_trusted(self, folder: Path) -> None:
        if folder not in self._trusted:
            self.site.trust.require(folder)
            self._trusted.add(folder)
