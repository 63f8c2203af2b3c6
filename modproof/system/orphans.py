"""Finds and ends processes that our children left behind, daemons included."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KILL_TIMEOUT = 1.0  # A process that is stuck in the kernel will not die.
_LIBC = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    unused = ctypes.c_ulong(0)
    _LIBC.prctl(option, ctypes.c_ulong(value), unused, unused, unused)


def end_with_parent() -> None:
    """Makes this child process exit on SIGTERM, and when its parent dies.

    Call it after any change of user, because the kernel then forgets the request.

    The first process of a PID namespace gets SIGKILL instead when its parent dies. It has no signal handler,
    so no other process in that namespace can end it.
    """
    if os.getpid() == 1:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


@contextmanager
def no_orphans() -> Iterator[None]:
    """Adopts the orphans of processes started in the block, and kills them when the block ends."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    earlier_children = _children()
    try:
        yield
    finally:
        _kill_children_except(earlier_children)


def _kill_children_except(spared: set[int]) -> None:
    """Kills all children of this process except the `spared` ones.

    It repeats until no child is left, because the children of a killed process become our children.
    """
    deadline = time.monotonic() + _KILL_TIMEOUT
    while True:
        orphans = _children() - spared
        if not orphans or time.monotonic() >= deadline:
            return
        for pid in orphans:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
            with suppress(OSError):
                os.waitpid(pid, os.WNOHANG)
        time.sleep(0.001)


def _children() -> set[int]:
    me = os.getpid()
    try:
        with open(f"/proc/{me}/task/{me}/children") as listing:
            return {int(pid) for pid in listing.read().split()}
    except FileNotFoundError:  # Some kernels are built without that file.
        return {int(pid) for pid in os.listdir("/proc") if pid.isdecimal() and _parent_of(pid) == me}


def _parent_of(pid: str) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            # The line reads "PID (NAME) STATE PARENT ...", and the name may hold any character.
            after_name = stat.read().rpartition(b")")[2]
        return int(after_name.split()[1])
    except (OSError, IndexError):
        return None
