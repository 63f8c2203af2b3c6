"""Enters private namespaces, which have read-only filesystems, only our own processes, and no network."""

from __future__ import annotations

import fcntl
import glob
import os
import re
import shutil
import signal
import socket
import struct
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NoReturn

from modproof.base.accounts import Account
from modproof.system.orphans import end_with_parent
from modproof.system.sandbox.kernel import call
from modproof.system.sandbox.usage import MAX_SPACE

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_NEW_PROCESSES = 0x20000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 32, 4096, 16384, 1 << 19
# In a user namespace, the kernel refuses a remount that does not repeat these options.
_KEPT_OPTIONS = {b"nosuid": 2, b"nodev": 4, b"noexec": 8}
_PR_SET_DUMPABLE = 4
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
SHARED_FOLDERS = ("/dev/shm", "/tmp")
GPU_DEVICES = "/dev/nvidia*"


def enter_user_namespace() -> None:
    """Enters a user namespace, in which an ordinary user can make the other namespaces.

    The user's ids stay the same.
    """
    uid, gid = os.geteuid(), os.getegid()
    call("prctl", _PR_SET_DUMPABLE, 1, 0, 0, 0)  # After a change of user, root owns /proc/self.
    call("unshare", _NEW_USER)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())


def enter_read_only_mounts(*, with_gpus: bool) -> None:
    """Enters a mount namespace in which every filesystem is read-only.

    It also hides the GPUs' device files, unless `with_gpus` is set.
    """
    call("unshare", _NEW_MOUNTS | _NEW_IPC)
    # Our changes must not reach the node's own mounts, but new mounts of an automounter must still reach us.
    call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)
    for point, kind, options in _mounts():
        # /proc stays writable, because a rootless container writes its user's ids there.
        if kind == b"autofs" or (point + b"/").startswith(b"/proc/"):
            continue
        kept = sum(_KEPT_OPTIONS.get(option, 0) for option in options)
        with suppress(OSError):  # Another mount may hide this one, or the user may be unable to reach it.
            call("mount", None, point, None, _REMOUNT | _BIND | _READ_ONLY | kept, None)
    for device in [] if with_gpus else glob.glob(GPU_DEVICES):
        if not os.path.isdir(device):
            call("mount", b"/dev/null", os.fsencode(device), None, _BIND, None)


def mount_private_space(writable: str, account: Account, kept_in_tmp: Collection[str]) -> None:
    """Mounts one in-memory filesystem over `writable`, /tmp and /dev/shm, in our mount namespace.

    Then nothing in the sandbox can fill the node's /tmp, and a program that ignores TMPDIR still works. The
    entries of /tmp that `kept_in_tmp` names stay visible, read-only.
    """
    settings = f"size={MAX_SPACE},nr_inodes=128k,mode=700,uid={account.uid},gid={account.gid}"
    call("mount", b"tmpfs", os.fsencode(writable), b"tmpfs", 0, settings.encode())
    for folder in filter(os.path.isdir, SHARED_FOLDERS):
        replacement = f"{writable}/.{os.path.basename(folder)}"
        os.mkdir(replacement)
        os.chmod(replacement, 0o1777)
        names = entries_of(folder, [writable, os.path.realpath(writable)])
        names.update(kept_in_tmp if folder == "/tmp" else ())
        for name in names:
            with suppress(OSError):  # A module may name a path that does not exist.
                _bind_mount(f"{folder}/{name}", f"{replacement}/{name}")
        call("mount", os.fsencode(replacement), os.fsencode(folder), None, _BIND | _RECURSIVE, None)


def empty_shared_folders() -> None:
    """Removes what a command has left in the private /tmp and /dev/shm.

    Call it only inside the sandbox's mount namespace.
    """
    for folder in filter(os.path.isdir, SHARED_FOLDERS):
        private = os.stat(folder).st_dev
        for entry in os.scandir(folder):
            with suppress(OSError):
                if entry.stat(follow_symlinks=False).st_dev != private:  # It is mounted from the node.
                    continue
                if entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry.path, ignore_errors=True)
                else:
                    os.unlink(entry.path)


def limit_shared_memory(limit: int) -> None:
    """Limits System V's shared memory in our own IPC namespace. Only root may do that."""
    for name, value in (("shmall", limit // os.sysconf("SC_PAGE_SIZE")), ("shm_rmid_forced", 1)):
        with suppress(OSError), open(f"/proc/sys/kernel/{name}", "wb") as file:
            file.write(b"%d" % value)


def entries_of(folder: str, texts: Iterable[str]) -> set[str]:
    """Returns the names of the entries of `folder` that contain a path which these texts mention.

    For example, the folder /tmp and the text "/usr/bin:/tmp/stack/bin" give {"stack"}.
    """
    pattern = re.compile(rf"(?<![\w.-]){re.escape(folder)}/+([^/:\"';]+)")
    names = {name for text in texts for name in pattern.findall(text)}
    # A space may be part of the name, or it may end the path, so return both readings.
    return {*names, *(name.partition(" ")[0] for name in names)} - {"", ".", ".."}


def _bind_mount(path: str, mount_point: str) -> None:
    """Makes the file or folder at `path` also appear at `mount_point`."""
    if os.path.isdir(path):
        os.mkdir(mount_point)
    elif os.path.exists(path):
        os.close(os.open(mount_point, os.O_CREAT))
    call("mount", os.fsencode(path), os.fsencode(mount_point), None, _BIND | _RECURSIVE, None)


def enter_own_processes() -> None:
    """Enters a PID namespace. The call returns in a child, which is the first process of that namespace.

    It needs a mount namespace. No process inside can see or signal a process outside, and the kernel kills
    all processes inside when the first one ends.
    """
    call("unshare", _NEW_PROCESSES)
    # Read this before the fork, because the child's /proc replaces ours and does not show this process.
    last_descriptor = max(map(int, os.listdir("/proc/self/fd")))
    if child := os.fork():
        _wait_outside(child, last_descriptor)
    # A node may mount its own files on paths such as /proc/driver. The new /proc would hide those mounts.
    points = [point for point, kind, _ in _mounts() if point.startswith(b"/proc/") and kind != b"proc"]
    overlays = {point: os.open(point, os.O_PATH) for point in points if b"binfmt_misc" not in point}
    call("mount", b"proc", b"/proc", b"proc", sum(_KEPT_OPTIONS.values()), None)
    for point, descriptor in overlays.items():
        with suppress(OSError):
            call("mount", b"/proc/self/fd/%d" % descriptor, point, None, _BIND, None)
        os.close(descriptor)


def _wait_outside(child: int, last_descriptor: int) -> NoReturn:
    """Waits outside the PID namespace, with no file open, and exits when the child or modproof ends.

    When this process exits, the child ends too.
    """
    try:
        os.closerange(3, last_descriptor + 1)
        end_with_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.waitpid(child, 0)
    finally:
        os._exit(0)


def _mounts() -> list[tuple[bytes, bytes, list[bytes]]]:
    """Returns the mount point, the type of filesystem and the options of each mount."""
    mounts = []
    with open("/proc/self/mountinfo", "rb") as file:
        for fields in map(bytes.split, file):
            point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4])
            mounts.append((point, fields[fields.index(b"-") + 1], fields[5].split(b",")))
    return mounts


def enter_empty_network() -> None:
    """Enters a network namespace that has only a loopback interface, which MPI needs even for one process."""
    call("unshare", _NEW_NETWORK)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def failed_connections() -> int:
    """Counts how often a process in this network namespace found no route, or no listener on the loopback."""
    with open("/proc/self/net/snmp", "rb") as file:
        lines = [line.split() for line in file]
    count = 0
    for names, values in zip(lines[::2], lines[1::2]):
        for name, value in zip(names, values):
            if name in (b"OutNoRoutes", b"AttemptFails", b"NoPorts"):
                count += int(value)
    return count
