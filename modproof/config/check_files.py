"""Finds a site's own checks. They run with the caller's rights, so root accepts only trusted files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from modproof.base.accounts import Trust
from modproof.base.errors import InputError


def files_under(folder: Path, trust: Trust) -> list[Path]:
    """Every visible file under a folder, including helpers and data, since a check may read any of them."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot read the checks there: {error.strerror}")

    found = []
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        trust.require(Path(place))
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        found += [Path(place, name) for name in sorted(names) if not name.startswith(".")]
    for path in found:
        trust.require(path)
    return found


def check_files(folders: Iterable[Path], trust: Trust) -> list[Path]:
    """The files that hold checks: every .py file whose name does not start with an underscore."""
    found = []
    for folder in folders:
        files = [path for path in files_under(folder, trust) if path.suffix == ".py" and path.name[0] != "_"]
        if not files:
            raise InputError(f"{folder} holds no .py file of checks")
        found += files
    return found
