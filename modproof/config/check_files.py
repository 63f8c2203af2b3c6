"""Finds a site's own checks. They run with our rights, so root takes them only from those it trusts."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from modproof.base.accounts import Trust
from modproof.base.errors import InputError


def files_under(folder: Path, trust: Trust) -> list[Path]:
    """Every file, helpers and data too, since a check may read any of them."""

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
    """Each .py file holds checks, unless its name starts with an underscore."""
    found = []
    for folder in folders:
        files = [path for path in files_under(folder, trust) if path.suffix == ".py" and path.name[0] != "_"]
        if not files:
            raise InputError(f"{folder} holds no .py file of checks")
        found += files
    return found
