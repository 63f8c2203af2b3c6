"""Stops a command from starting while the same command still runs, so that runs from cron do not pile up."""

from __future__ import annotations

import hashlib
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from modproof.base.errors import InputError


@contextmanager
def single_instance(wanted: bool, node: str = "") -> Iterator[None]:
    """Holds a lock for this command line and node during the block, if `wanted` is set.

    Raises InputError if the same command is already running. The lock is an abstract socket. So it needs no
    filesystem, which could hang, and it ends with its process.
    """
    name = _lock_name(node)
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            if wanted:
                lock.bind(name)
                lock.listen(socket.SOMAXCONN)
        except OSError:
            if holder := _holder(name):
                raise InputError(f"the same command is still running, as process {holder}") from None
        yield


def _lock_name(node: str) -> bytes:
    """Returns a socket name for this user, node, working folder and command line."""
    words = (
        str(os.geteuid()),
        node,
        socket.gethostname(),
        os.readlink("/proc/self/cwd"),  # Unlike getcwd, this works for a folder that was removed.
        *sys.argv[1:],
    )
    return b"\0modproof-" + hashlib.sha256(os.fsencode("\0".join(words))).hexdigest().encode()


def _holder(name: bytes) -> int | None:
    """Returns the id of the process that holds the lock, or None.

    A process of another account is ignored, since anyone can bind the name.
    """
    with socket.socket(socket.AF_UNIX) as caller, suppress(OSError):
        caller.settimeout(1)
        caller.connect(name)
        pid, uid, _ = struct.unpack("3i", caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return int(pid) if uid == os.geteuid() else None
    return None
