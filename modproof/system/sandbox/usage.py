"""Watches the memory, processes and disk space that a command and all its children use together.

The kernel's own limits apply to each process separately.
"""

from __future__ import annotations

import os
import re
import resource
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from modproof.base.files import contents

MAX_PROCESSES = 128
MAX_SPACE = 512 << 20
_MAX_THREADS = 16_384  # For all commands together. A runtime may start several for each core.
_INTERVAL = 0.1
_BLOCK = 512
# Positions in /proc/PID/stat, after the name.
_STATE, _PARENT, _THREADS, _RESIDENT_PAGES = 0, 1, 17, 21


class Excess(Enum):
    """Why a command was stopped."""

    MEMORY = "it needs more memory than the sandbox allows"
    PROCESSES = "it starts more processes than the sandbox allows"
    SPACE = "it writes more than the sandbox allows"


@dataclass(frozen=True)
class _Process:
    pid: int
    parent: int
    uid: int
    threads: int
    resident_bytes: int


class Watch:
    """Watches all descendants of this process.

    This process must adopt orphans (see `no_orphans`), or a daemon would not be watched.
    """

    def __init__(self, max_memory: int, folder: str | None = None) -> None:
        """Starts watching. Pass the folder that the processes write in, unless its size has a limit."""
        self._max_memory = max_memory
        self._folder = folder
        self._next_measurement = time.monotonic() + _INTERVAL
        self.excess: Excess | None = None

    def must_stop(self) -> bool:
        """Returns whether the processes use too much.

        It measures only a few times a second, however often it is called.
        """
        if not self.excess and time.monotonic() > self._next_measurement:
            began = time.monotonic()
            self.excess = self._measure()
            # A measurement reads every process of the node, so it may be slow.
            self._next_measurement = time.monotonic() + max(_INTERVAL, 4 * (time.monotonic() - began))
        return self.excess is not None

    def _measure(self) -> Excess | None:
        ours = _descendants()
        if len(ours) > MAX_PROCESSES:
            return Excess.PROCESSES
        if sum(process.resident_bytes for process in ours) > self._max_memory:
            return Excess.MEMORY
        # The bytes that the processes wrote count too, because a file may have no name or be elsewhere.
        if self._folder and max(_bytes_in(self._folder), sum(map(_bytes_written_by, ours))) > MAX_SPACE:
            return Excess.SPACE
        return None


def thread_limit_for(uid: int) -> int:
    """Returns a value for RLIMIT_NPROC that leaves the user and the node at least half of their free threads.

    The limit stops a program that forks faster than a `Watch` can notice. The kernel counts all the user's
    threads against it.
    """
    processes = _processes()
    of_the_user = sum(process.threads for process in processes if process.uid == uid)
    of_the_node = sum(process.threads for process in processes)
    room = [2 * _MAX_THREADS, *_room_in_cgroups()]
    for name in ("pid_max", "threads-max"):
        if limit := contents(f"/proc/sys/kernel/{name}").strip():
            room.append(int(limit) - of_the_node)
    present, _ = resource.getrlimit(resource.RLIMIT_NPROC)
    if present != resource.RLIM_INFINITY:
        room.append(present - of_the_user)
    return of_the_user + max(0, min(room)) // 2


def _processes() -> list[_Process]:
    """Returns all processes that are alive."""
    found = []
    page = os.sysconf("SC_PAGE_SIZE")
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            if fields[_STATE] != b"Z":
                uid = os.fstat(file.fileno()).st_uid
                resident = int(fields[_RESIDENT_PAGES]) * page
                found.append(_Process(int(pid), int(fields[_PARENT]), uid, int(fields[_THREADS]), resident))
    return found


def _descendants() -> list[_Process]:
    children = defaultdict(list)
    for process in _processes():
        children[process.parent].append(process)
    found = children.pop(os.getpid(), [])
    for process in found:  # The list grows as it is read.
        found += children.pop(process.pid, [])
    return found


def _bytes_in(top: str) -> int:
    total = 0
    for folder, _, names in os.walk(top):
        for name in (".", *names):
            with suppress(OSError):
                # An empty file counts too, because it takes an inode, and inodes can run out.
                total += max(os.lstat(f"{folder}/{name}").st_blocks, 8) * _BLOCK
    return total


def _bytes_written_by(process: _Process) -> int:
    """Returns the bytes that a process has written, including those of its children that have ended."""
    found = re.search(r"wchar: (\d+)", contents(f"/proc/{process.pid}/io"))
    return int(found[1]) if found else 0


def _room_in_cgroups() -> Iterator[int]:
    """Yields how many more threads each cgroup around this process allows, such as that of a Slurm job."""
    group = contents("/proc/self/cgroup").rpartition("0::")[2].strip()
    for folder in Path(f"/sys/fs/cgroup{group}/pids.max").parents:
        limit, current = (contents(f"{folder}/pids.{name}").strip() for name in ("max", "current"))
        if limit.isdecimal() and current.isdecimal():
            yield int(limit) - int(current)
