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
class Locks:
    single: str = ""  # What is wrong with the one lock file of ncu up to 2025.2.
    per_gpu: str = ""  # With the folder of locks of later ones.
    nsys: str = ""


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
        _folder_problem(folder) or next(filter(None, locks), ""),
        _folder_problem(f"{tmp}/nvidia/nsight_systems"),
    )


def _described(path: str, info: os.stat_result) -> str:
    return f"{path} belongs to {user_name(info.st_uid)} with mode {stat.S_IMODE(info.st_mode):o}"


def _folder_problem(folder: str) -> str:
    parent = os.path.dirname(folder)
    for path, needed in ((parent, 0o1 if os.path.exists(folder) else 0o3), (folder, 0o3)):
        if os.path.exists(path):
            info = os.stat(path)
            if not stat.S_ISDIR(info.st_mode) or info.st_mode & needed != needed:
                return _described(path, info)
    return ""


def _file_problem(path: str) -> str:
    if not os.path.exists(path):
        return ""
    info, folder = os.stat(path), os.stat(os.path.dirname(path))
    if info.st_mode & 0o6 != 0o6:
        return _described(path, info)
    protected = contents("/proc/sys/fs/protected_regular").strip() not in ("", "0")
    if protected and folder.st_mode & stat.S_ISVTX and info.st_uid != folder.st_uid:
        return f"{_described(path, info)}, and fs.protected_regular keeps others from opening it"
    return ""
