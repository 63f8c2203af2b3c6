"""Finds profilers' lock files and folders in the shared temporary folder that block other users."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass

from modproof.base.accounts import user_name
from modproof.base.files import contents
from modproof.base.versions import below
from modproof.observe.search_path import names_in

# What a mode must allow to other users.
_ENTER = stat.S_IXOTH
_CREATE_FILES = stat.S_IWOTH | stat.S_IXOTH
_READ_AND_WRITE = stat.S_IROTH | stat.S_IWOTH


@dataclass(frozen=True)
class UnusableLock:
    """A lock file or folder that users other than its owner cannot use."""

    path: str
    owner: str
    mode: int
    protected: bool = False  # Its mode allows access, but fs.protected_regular blocks other users.


@dataclass(frozen=True)
class Locks:
    """For each kind of lock, the one that blocks other users, or None."""

    single: UnusableLock | None = None  # The one lock file of ncu up to 2025.2.
    per_gpu: UnusableLock | None = None  # The folder of locks of later versions.
    nsys: UnusableLock | None = None


def locks_per_gpu(ncu_version: str) -> bool:
    """Returns whether this version of ncu takes a lock for each GPU, instead of the single lock file."""
    return not below(ncu_version, "2025.3")


def observe_locks(tmp: str) -> Locks:
    """Returns the locks in a temporary folder that other users cannot use.

    It reads their modes and does not try to use them, because the checking user may be their owner.
    """
    return Locks(
        single=_file_problem(f"{tmp}/nsight-compute-lock"),
        per_gpu=_per_gpu_problem(f"{tmp}/nvidia/nsight_compute"),
        nsys=_folder_problem(f"{tmp}/nvidia/nsight_systems"),
    )


def _per_gpu_problem(folder: str) -> UnusableLock | None:
    if unusable := _folder_problem(folder):
        return unusable
    for name in sorted(names_in(folder)):
        if name.startswith("lock") and (unusable := _file_problem(f"{folder}/{name}")):
            return unusable
    return None


def _folder_problem(folder: str) -> UnusableLock | None:
    parent = os.path.dirname(folder)
    needed_of_parent = _ENTER if os.path.exists(folder) else _CREATE_FILES
    for path, needed in ((parent, needed_of_parent), (folder, _CREATE_FILES)):
        if os.path.exists(path):
            info = os.stat(path)
            if not stat.S_ISDIR(info.st_mode) or info.st_mode & needed != needed:
                return _unusable_lock(path, info)
    return None


def _file_problem(path: str) -> UnusableLock | None:
    if not os.path.exists(path):
        return None
    info, folder = os.stat(path), os.stat(os.path.dirname(path))
    if info.st_mode & _READ_AND_WRITE != _READ_AND_WRITE:
        return _unusable_lock(path, info)
    protected = contents("/proc/sys/fs/protected_regular").strip() not in ("", "0")
    if protected and folder.st_mode & stat.S_ISVTX and info.st_uid != folder.st_uid:
        return _unusable_lock(path, info, protected=True)
    return None


def _unusable_lock(path: str, info: os.stat_result, *, protected: bool = False) -> UnusableLock:
    return UnusableLock(path, user_name(info.st_uid), stat.S_IMODE(info.st_mode), protected)
