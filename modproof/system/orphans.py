"""Finds and ends processes that our children left behind, daemons included."""

from __future__ import annotations

import ctypes
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE = 1.0
_LIBC = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    _LIBC.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def end_with_parent() -> None:
    """Asks for SIGTERM when the parent dies. A change of user clears the request."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


@contextmanager
def no_orphans() -> Iterator[None]:
    """Orphans of children started inside become our children, and are killed on the way out."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    spared = _children()
    try:
        yield
    finally:
        give_up = time.monotonic() + _PATIENCE  # One stuck in the kernel will not die.
        while (orphans := _children() - spared) and time.monotonic() < give_up:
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
            return set(map(int, listing.read().split()))
    except FileNotFoundError:  # A kernel built without that file.
        return {int(pid) for pid in os.listdir("/proc") if pid.isdecimal() and _parent_of(pid) == me}


def _parent_of(pid: str) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None
