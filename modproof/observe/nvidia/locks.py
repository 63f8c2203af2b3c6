"""Whether the profilers' files in the shared temporary folder shut other users out."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass

from modproof.base.accounts import user_name
from modproof.base.versions import below
from modproof.observe.host import contents
from modproof.observe.search_path import names_in


@dataclass(frozen=True)
class ClosedLock:
    """A lock file or folder that users other than its owner cannot use."""

    path: str
    owner: str
    mode: int
    protected: bool = False  # Its mode is open, but fs.protected_regular keeps others out.


@dataclass(frozen=True)
class Locks:
    """The closed lock of each kind, if there is one."""

    single: ClosedLock | None = None  # The one lock file of ncu up to 2025.2.
    per_gpu: ClosedLock | None = None  # The folder of locks of later versions.
    nsys: ClosedLock | None = None


def locks_per_gpu(ncu_version: str) -> bool:
    return not below(ncu_version, "2025.3")


def observe_locks(tmp: str) -> Locks:
    """Judged from modes, for users at large: the checking user may be the one who owns the lock."""
    folder = f"{tmp}/nvidia/nsight_compute"
    locks = (
        _file_problem(f"{folder}/{name}") for name in sorted(names_in(folder)) if name.startswith("lock")
    )
    return Locks(
        _file_problem(f"{tmp}/nsight-compute-lock"),
        _folder_problem(folder) or next(filter(None, locks), None),
        _folder_problem(f"{tmp}/nvidia/nsight_systems"),
    )


def _folder_problem(folder: str) -> ClosedLock | None:
    parent = os.path.dirname(folder)
    for path, needed in ((parent, 0o1 if os.path.exists(folder) else 0o3), (folder, 0o3)):
        if os.path.exists(path):
            info = os.stat(path)
            if not stat.S_ISDIR(info.st_mode) or info.st_mode & needed != needed:
                return _closed(path, info)
    return None


def _file_problem(path: str) -> ClosedLock | None:
    if not os.path.exists(path):
        return None
    info, folder = os.stat(path), os.stat(os.path.dirname(path))
    if info.st_mode & 0o6 != 0o6:
        return _closed(path, info)
    protected = contents("/proc/sys/fs/protected_regular").strip() not in ("", "0")
    if protected and folder.st_mode & stat.S_ISVTX and info.st_uid != folder.st_uid:
        return _closed(path, info, protected=True)
    return None


def _closed(path: str, info: os.stat_result, *, protected: bool = False) -> ClosedLock:
    return ClosedLock(path, user_name(info.st_uid), stat.S_IMODE(info.st_mode), protected)
