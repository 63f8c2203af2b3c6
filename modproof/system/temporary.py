"""Makes temporary folders that a later run removes if the run that made them was killed.

A run holds a lock on a file in its folder, and the kernel frees that lock however the run ends. Workers make
and remove the folders, because the filesystem may hang.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import socket
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from modproof.base import watchdog
from modproof.system import process
from modproof.system.workers import Pool

_PREFIX = "modproof-"
_NAME = re.compile(rf"{_PREFIX}[a-z0-9_]{{8}}")
_MODE = 0o711  # The checking user can reach what is inside, and cannot list it.
_LOCK_PREFIX = "modproof.lock."
_FILES_OF_A_SCRATCH = {"home", "tmp", "lmod_server.lua"}
_MAX_AGE = 7 * 24 * 3600  # If its lock cannot be tested, a folder is removed at this age.
_CLEANUP_TIMEOUT = 2.0  # The next run removes what is left after this time.
_REMOVE_TIMEOUT = 60.0


def make_folder(parent: str) -> str:
    """Makes a new folder and returns its path. Pass the path to `in_use`."""
    top = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
    os.chmod(top, _MODE)
    return top


@contextmanager
def in_use(top: str) -> Iterator[None]:
    """Keeps other runs from removing the folder during the block, and removes it afterwards."""
    try:
        with ExitStack() as open_files:
            # If the filesystem has no locks, a later run uses the folder's age instead.
            with watchdog.waiting_for(f"the temporary folder {top}"), suppress(OSError):
                lock = open_files.enter_context(open(f"{top}/{_LOCK_PREFIX}new", "xb", opener=_open_private))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The lock file gets its final name only now, so that no other run finds it unlocked.
                os.rename(lock.name, f"{top}/{_lock_name()}")
            yield
    finally:
        timeout = max(_CLEANUP_TIMEOUT, min(_REMOVE_TIMEOUT, watchdog.time_left()))
        Pool().one(bool, partial(remove_folder, top), timeout)


def remove_abandoned(parent: str) -> None:
    """Removes the folders that this user's killed runs left in `parent`."""
    Pool().one(bool, partial(_remove_abandoned, parent), _CLEANUP_TIMEOUT)


def remove_folder(top: str) -> bool:
    """Removes a folder that this run made. Call it only in a worker: it changes the working folder."""
    _enter(top)
    _remove_working_folder(top)
    return True


def _open_private(path: str, flags: int) -> int:
    """Opens a file with mode 600. Another user who could open a lock file could also hold its lock."""
    return os.open(path, flags, 0o600)


def _lock_name() -> str:
    """Returns the name of this host's lock file.

    The name includes the host, because on a shared filesystem one host may not see the locks of another.
    """
    return f"{_LOCK_PREFIX}host-{socket.gethostname()}"


def _remove_abandoned(parent: str) -> bool:
    for name in filter(_NAME.fullmatch, os.listdir(parent)):
        top = os.path.join(parent, name)
        with suppress(OSError, RecursionError):
            if os.lstat(top).st_uid != os.geteuid():
                continue  # Never open another user's folder.
            _enter(top)
            if _is_abandoned():
                _remove_working_folder(top)
    return True


def _enter(top: str) -> None:
    """Makes `top` the working folder, so that nobody can replace it with a link later.

    Raises OSError if it is a link already.
    """
    folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        os.fchdir(folder)
    finally:
        os.close(folder)


def _is_abandoned() -> bool:
    """Returns whether the working folder was made by a run of this user that has ended."""
    info = os.stat(".")
    if info.st_uid != os.geteuid() or stat.S_IMODE(info.st_mode) != _MODE:
        return False
    names = set(os.listdir())
    if _lock_name() in names:
        return _is_unlocked(_lock_name())
    return _looks_like_ours(names) and time.time() - info.st_mtime > _MAX_AGE


def _is_unlocked(lock_name: str) -> bool:
    lock = os.open(lock_name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(lock)
    return True


def _looks_like_ours(names: set[str]) -> bool:
    """Returns whether a folder has a lock file of modproof, or the layout of an older release."""
    if any(name.startswith(_LOCK_PREFIX) for name in names) or names >= _FILES_OF_A_SCRATCH:
        return True
    return names == {str(number) for number in range(len(names))} and os.path.isdir("0")


def _remove_working_folder(top: str) -> None:
    if os.geteuid() != 0:  # Root is not stopped by a folder left read-only.
        process.run(["/bin/chmod", "-R", "u+rwX", "."], env={}, cwd=".", timeout=_REMOVE_TIMEOUT)
    names = os.listdir()
    locks = [name for name in names if name.startswith(_LOCK_PREFIX)]
    for name in names:
        if name not in locks:
            _remove_entry(name)
    # Remove the lock file last, so that a later run can finish a removal that was interrupted.
    if len(os.listdir()) == len(locks):
        for name in locks:
            _remove_entry(name)
        with suppress(OSError):
            os.rmdir(top)


def _remove_entry(name: str) -> None:
    with suppress(OSError):
        if stat.S_ISDIR(os.lstat(name).st_mode):
            shutil.rmtree(name, ignore_errors=True)
        else:
            os.unlink(name)
