"""The rules that decide which metadata folder of a Python distribution counts, and who installed it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
_PACKAGE_MANAGERS = ("conda", "rpm", "dpkg", "debian")


def is_package_manager(installer: str, *, is_in_conda: bool) -> bool:
    """Returns whether the text of an INSTALLER file shows conda or the OS, rather than a tool like pip.

    In a conda environment, a distribution that names no installer is from conda.
    """
    return installer.strip() in _PACKAGE_MANAGERS or (is_in_conda and not installer)


def newest_by_name(candidates: Iterable[tuple[str, T]], file_of: Callable[[T], str]) -> dict[str, T]:
    """Returns the newest candidate for each distribution name, by the date of the file that `file_of` gives.

    With --prefix or --target, an update by pip leaves the old metadata behind, so only the newest counts. Of
    two with the same date, the later candidate is taken.
    """
    newest: dict[str, T] = {}
    for name, candidate in candidates:
        if name not in newest or _date_of(file_of(candidate)) >= _date_of(file_of(newest[name])):
            newest[name] = candidate
    return newest


def _date_of(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_mtime_ns
    return 0
