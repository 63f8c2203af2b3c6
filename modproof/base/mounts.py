"""Finds out which filesystems this node should have, and which ones are mounted.

Only the mount tables are read, so nothing here can hang.
"""

from __future__ import annotations

import glob
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from modproof.base.files import contents

# Any other kind of filesystem counts as shared between nodes. autofs is in this list because it means that
# nothing is mounted there yet.
_LOCAL_KINDS = re.compile(
    r"ext[234]|xfs|btrfs|zfs|f2fs|vfat|(dev)?tmpfs|ramfs|rootfs|overlay|squashfs|erofs|autofs"
)
_CLUSTER_KINDS = re.compile(r"gpfs|lustre|beegfs|ceph|cvmfs|nfs4?|panfs|wekafs")
_DISKLESS_KINDS = re.compile(r"tmpfs|ramfs|rootfs|squashfs|erofs|nfs4?|lustre")
# An overlay as the root filesystem does not show that a node is diskless, because containers have one too.
# dracut and live-boot keep a diskless node's image at one of these paths.
_LIVE_IMAGES = ("/run/rootfsbase", "/run/initramfs/live", "/run/live/medium")
_FSTAB_LINE = re.compile(r"(?m)^[ \t]*[^#\s]\S*[ \t]+(/\S*)(?:[ \t]+(\S+))?(?:[ \t]+(\S+))?")
_MOUNTINFO_LINE = re.compile(r"(?m)^(?:\S+ ){4}(\S+) .*? - (\S+)")
_UNIT_TARGET = re.compile(r"(?m)^Where *= *(/.*?)\s*$")


@dataclass(frozen=True)
class Mounts:
    """The mount points that /etc/fstab and systemd's units list, and the filesystems that are mounted."""

    listed: tuple[str, ...]
    kinds: dict[str, str]

    @classmethod
    def read(cls) -> Mounts:
        """Reads the current mount tables."""
        listed = []
        for point, kind, options in _FSTAB_LINE.findall(contents("/etc/fstab")):
            # GPFS and Lustre are listed with noauto, but a service mounts them. Any other entry with noauto,
            # such as a spare disk, need not be mounted.
            if "noauto" not in options.split(",") or _CLUSTER_KINDS.fullmatch(kind):
                listed.append(_unescaped(point))
        for unit in glob.glob("/etc/systemd/system/*.wants/*.mount"):
            listed += _UNIT_TARGET.findall(contents(unit))
        mounted = _MOUNTINFO_LINE.findall(contents("/proc/self/mountinfo"))
        return cls(
            tuple(dict.fromkeys(str(PurePosixPath(point)) for point in listed)),
            # If several filesystems are mounted on one point, the last one hides the others.
            {_unescaped(point): kind for point, kind in mounted},
        )

    @property
    def unmounted(self) -> list[str]:
        """The listed mount points on which nothing is mounted."""
        return [point for point in self.listed if self.kinds.get(point) in (None, "autofs") and point != "/"]

    @property
    def is_diskless(self) -> bool:
        """Whether the root filesystem comes from an image, so that a change to it would not last."""
        is_live = any(point in self.kinds for point in _LIVE_IMAGES)
        return is_live or bool(_DISKLESS_KINDS.fullmatch(self.kinds.get("/", "")))

    def unmounted_above(self, path: str) -> str | None:
        """Returns the listed mount point at or above this path on which nothing is mounted, or None."""
        start, unmounted = PurePosixPath(path), self.unmounted
        for folder in map(str, (start, *start.parents)):
            if folder in unmounted:
                return folder
            if folder in self.kinds:
                break
        return None

    def is_shared(self, path: str) -> bool:
        """Returns whether the path is on a mounted network filesystem, where all nodes see the same files."""
        start = PurePosixPath(path)
        for folder in (start, *start.parents):
            if kind := self.kinds.get(str(folder)):
                # The root filesystem of a diskless node is shared too. It does not count, because each node
                # must mount its own filesystems on the mount points in it.
                return folder != folder.parent and not _LOCAL_KINDS.fullmatch(kind)
        return False


def _unescaped(point: str) -> str:
    """Decodes the octal escapes in a mount point. For example, the mount tables write a space as \\040."""
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), point)
