"""Private namespaces: with read-only filesystems, with only our own processes, and with no network."""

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
# A remount must repeat these, or a user namespace refuses it.
_KEPT_OPTIONS = {b"nosuid": 2, b"nodev": 4, b"noexec": 8}
_PR_SET_DUMPABLE = 4
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
SHARED_FOLDERS = ("/dev/shm", "/tmp")
GPU_DEVICES = "/dev/nvidia*"


def enter_user_namespace() -> None:
    """Lets an ordinary user make the other namespaces. The user's ids stay the same."""
    uid, gid = os.geteuid(), os.getegid()
    call("prctl", _PR_SET_DUMPABLE, 1, 0, 0, 0)  # After a change of user, /proc/self is root's.
    call("unshare", _NEW_USER)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())


def enter_read_only_mounts(*, with_gpus: bool) -> None:
    """Makes every filesystem read-only, and covers the GPUs' device files."""
    call("unshare", _NEW_MOUNTS | _NEW_IPC)
    # Nothing below reaches the node's own mounts, and what an automounter adds there still arrives.
    call("mount", None, b"/", None, _RECURSIVE | _SLAVE, None)
    for point, kind, options in _mounts():
        # A rootless container writes its user's ids to /proc.
        if kind == b"autofs" or (point + b"/").startswith(b"/proc/"):
            continue
        kept = sum(_KEPT_OPTIONS.get(option, 0) for option in options)
        with suppress(OSError):  # It lies beneath another mount, or out of the user's reach.
            call("mount", None, point, None, _REMOUNT | _BIND | _READ_ONLY | kept, None)
    for device in [] if with_gpus else glob.glob(GPU_DEVICES):
        if not os.path.isdir(device):
            call("mount", b"/dev/null", os.fsencode(device), None, _BIND, None)


def mount_private_space(writable: str, account: Account, kept_in_tmp: Collection[str]) -> None:
    """In our mount namespace, puts one filesystem in memory over this folder, /tmp and /dev/shm.

    So nothing in here can fill the node's /tmp, and a program that ignores TMPDIR still works.
    The entries of /tmp that have these names stay in view, read-only.
    """
    settings = f"size={MAX_SPACE},nr_inodes=128k,mode=700,uid={account.uid},gid={account.gid}"
    call("mount", b"tmpfs", os.fsencode(writable), b"tmpfs", 0, settings.encode())
    for folder in filter(os.path.isdir, SHARED_FOLDERS):
        stand_in = f"{writable}/.{os.path.basename(folder)}"
        os.mkdir(stand_in)
        os.chmod(stand_in, 0o1777)
        names = entries_of(folder, [writable, os.path.realpath(writable)])
        names.update(kept_in_tmp if folder == "/tmp" else ())
        for name in names:
            with suppress(OSError):  # A module may name a path that does not exist.
                _show(f"{folder}/{name}", f"{stand_in}/{name}")
        call("mount", os.fsencode(stand_in), os.fsencode(folder), None, _BIND | _RECURSIVE, None)


def empty_shared_folders() -> None:
    """Removes what a command has left in the private /tmp and /dev/shm. Call it only in that namespace."""
    for folder in filter(os.path.isdir, SHARED_FOLDERS):
        private = os.stat(folder).st_dev
        for entry in os.scandir(folder):
            with suppress(OSError):
                if entry.stat(follow_symlinks=False).st_dev != private:  # It is one of the node's.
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
    """The names of the entries of a folder such as /tmp in which the paths in these texts lie."""
    pattern = re.compile(rf"(?<![\w.-]){re.escape(folder)}/+([^/:\"';]+)")
    names = {name for text in texts for name in pattern.findall(text)}
    # A blank may be a part of the name, or end the path.
    return {*names, *(name.partition(" ")[0] for name in names)} - {"", ".", ".."}


def _show(path: str, place: str) -> None:
    if os.path.isdir(path):
        os.mkdir(place)
    elif os.path.exists(path):
        os.close(os.open(place, os.O_CREAT))
    call("mount", os.fsencode(path), os.fsencode(place), None, _BIND | _RECURSIVE, None)


def enter_own_processes() -> None:
    """Returns in a child that is the first process of a PID namespace. It needs a mount namespace.

    Nothing in there can see or signal another process, and the kernel kills them all when the first ends.
    """
    call("unshare", _NEW_PROCESSES)
    # Asked before the fork, since the child's /proc replaces ours and does not show this process.
    last_descriptor = max(map(int, os.listdir("/proc/self/fd")))
    if child := os.fork():
        _wait_outside(child, last_descriptor)
    # A node may show its own files in places such as /proc/driver. A new /proc would hide those.
    points = [point for point, kind, _ in _mounts() if point.startswith(b"/proc/") and kind != b"proc"]
    covers = {point: os.open(point, os.O_PATH) for point in points if b"binfmt_misc" not in point}
    call("mount", b"proc", b"/proc", b"proc", sum(_KEPT_OPTIONS.values()), None)
    for point, descriptor in covers.items():
        with suppress(OSError):
            call("mount", b"/proc/self/fd/%d" % descriptor, point, None, _BIND, None)
        os.close(descriptor)


def _wait_outside(child: int, last_descriptor: int) -> NoReturn:
    """Holds no file open, and ends with the child or with modproof. The child then ends too."""
    try:
        os.closerange(3, last_descriptor + 1)
        end_with_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.waitpid(child, 0)
    finally:
        os._exit(0)


def _mounts() -> list[tuple[bytes, bytes, list[bytes]]]:
    """The place, the kind of filesystem and the options of each mount."""
    mounts = []
    with open("/proc/self/mountinfo", "rb") as file:
        for fields in map(bytes.split, file):
            point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4])
            mounts.append((point, fields[fields.index(b"-") + 1], fields[5].split(b",")))
    return mounts


def enter_empty_network() -> None:
    """MPI needs a loopback interface even for one process."""
    call("unshare", _NEW_NETWORK)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def failed_connections() -> int:
    """How often a process in this network namespace found no route, or no listener on the loopback."""
    with open("/proc/self/net/snmp", "rb") as file:
        lines = [line.split() for line in file]
    count = 0
    for names, values in zip(lines[::2], lines[1::2]):
        for name, value in zip(names, values):
            if name in (b"OutNoRoutes", b"AttemptFails", b"NoPorts"):
                count += int(value)
    return count
