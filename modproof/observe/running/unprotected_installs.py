"""Finds files of an install that its software could damage, if the sandbox has no read-only mounts."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from functools import cache

from modproof.base.accounts import user_name
from modproof.observe.search_path import names_in
from modproof.system.sandbox import landlock
from modproof.system.sandbox.sandbox import Sandbox

_MAX_FILES = 5000  # About this many files of each install are inspected, from the top folder down.


def why_unprotected(roots: Iterable[str], sandbox: Sandbox) -> str:
    """Returns why it is not safe to run the software of these installs, or an empty string if it is safe.

    Landlock stops writes, but it lets the owner of a file change its mode.
    """
    if sandbox.mount_namespace:
        return ""
    for root in roots:
        if path := _first_exposed(root, stops_writes=sandbox.landlock >= landlock.WITH_TRUNCATE):
            user = user_name(os.geteuid())
            return f"{user} can change {path}, and the sandbox cannot stop that here; check as another user"
    return ""


@cache
def _first_exposed(root: str, *, stops_writes: bool) -> str:
    """Returns the first path in the install that this user could change, or an empty string."""
    if not os.path.exists(root) or os.statvfs(root).f_flag & os.ST_RDONLY:
        return ""
    paths = [os.path.realpath(root)]
    for path in paths:  # The list grows as it is read.
        try:
            info = os.lstat(path)
        except OSError:
            continue
        # A folder with the sticky bit, such as /tmp, is for all users and is not part of an install.
        if stat.S_ISLNK(info.st_mode) or (stat.S_ISDIR(info.st_mode) and info.st_mode & stat.S_ISVTX):
            continue
        if os.geteuid() in (0, info.st_uid) or (not stops_writes and os.access(path, os.W_OK)):
            return path
        if stat.S_ISDIR(info.st_mode) and len(paths) < _MAX_FILES:
            paths += [f"{path}/{name}" for name in sorted(names_in(path))[:_MAX_FILES]]
    return ""
