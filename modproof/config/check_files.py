"""Finds the files of a site's own checks.

The checks run with the caller's rights, so root accepts only trusted files.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from modproof.base import watchdog
from modproof.base.accounts import Trust
from modproof.base.errors import InputError


@dataclass(frozen=True)
class CheckFolder:
    """A folder of a site's checks, with every visible folder and file in it."""

    top: Path
    folders: tuple[Path, ...]
    files: tuple[Path, ...]  # This includes helpers and data, since a check may read any of them.

    @classmethod
    def read(cls, top: Path, trust: Trust) -> CheckFolder:
        """Lists the folder. Raises InputError if it is unreadable, is not trusted or holds no checks."""
        with watchdog.waiting_for(f"the checks in {top}"):
            return cls._walk(top, trust)

    @classmethod
    def _walk(cls, top: Path, trust: Trust) -> CheckFolder:
        def refuse(error: OSError) -> None:
            raise InputError(f"{error.filename}: cannot read the checks there: {error.strerror}")

        folders, files = [], []
        for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
            trust.require(Path(folder))  # A folder must be trusted before its subfolders are read.
            folders.append(Path(folder))
            subfolders[:] = sorted(
                name for name in subfolders if not name.startswith(".") and name != "__pycache__"
            )
            files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        for path in files:
            trust.require(path)
        found = cls(top, tuple(folders), tuple(files))
        if not found.check_files:
            raise InputError(f"{top} holds no .py file of checks")
        return found

    @property
    def check_files(self) -> list[Path]:
        """The files that hold checks: every .py file whose name does not start with an underscore."""
        return [path for path in self.files if path.suffix == ".py" and not path.name.startswith("_")]
