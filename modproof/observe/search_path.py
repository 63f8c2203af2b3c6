"""Search paths such as PATH, and finding programs on them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def folders(env: Mapping[str, str], name: str) -> list[str]:
    return list(dict.fromkeys(os.path.normpath(each) for each in env.get(name, "").split(":") if each))


@cache
def names_in(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()


def which(name: str, search_path: list[str]) -> str | None:
    """As the shell finds it."""
    candidates = (f"{folder}/{name}" for folder in search_path if name in names_in(folder))
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)
