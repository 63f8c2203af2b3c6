"""Finds out why a folder cannot be used, and whether a filesystem that is not mounted would explain it."""

from __future__ import annotations

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from modproof.base.mounts import Mounts
from modproof.observe.search_path import names_in


class GapKind(Enum):
    """Why a folder cannot be used."""

    MISSING = "missing"
    EMPTY = "empty"
    DENIED = "denied"
    UNREADABLE = "unreadable"  # The filesystem gave an error.


@dataclass(frozen=True)
class Gap:
    """A folder that the user cannot use, and the point at which the path to it breaks.

    For example, if /apps is empty, the folder /apps/zlib/1.3 is MISSING and its `point` is /apps.
    The store caches gaps with the installs, by the names of these fields.
    """

    folder: str
    kind: GapKind
    point: str  # The first folder in the path that is missing or empty, or that the user cannot enter.
    # The node should mount a filesystem at `point`, or the filesystem there gave an error.
    mount: bool = False
    hollow: bool = False  # `point` is an empty folder, like a mount point with nothing mounted on it.
    shared: bool = False  # `point` is on a mounted network filesystem, so all nodes have this gap.
    holds_little: bool = False  # The mount held so little software that the site may have retired it.

    @property
    def may_be_a_mount(self) -> bool:
        """Whether a filesystem that is not mounted could explain this gap."""
        return self.mount or (self.hollow and not self.shared)


def gap_at(folder: str, *, may_be_empty: bool) -> Gap | None:
    """Returns why the user cannot use a folder, or None if the user can use it."""
    try:
        os.stat(f"{folder}/.")  # The dot makes this fail unless the folder can be entered.
        is_empty = not may_be_empty and os.access(folder, os.R_OK) and not os.listdir(folder)
    except PermissionError:
        return Gap(folder, GapKind.DENIED, point=_first_unreachable(folder))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return _missing(folder)
        return Gap(folder, GapKind.UNREADABLE, point=_first_unreachable(folder), mount=True)
    if is_empty:
        return _gap_with_mount_facts(folder, GapKind.EMPTY, os.path.realpath(folder), hollow=True)
    return None


def _missing(folder: str) -> Gap:
    point = _first_unreachable(folder)
    parent = os.path.dirname(point)
    hollow = not names_in(parent) and os.access(parent, os.R_OK)
    return _gap_with_mount_facts(folder, GapKind.MISSING, parent if hollow else point, hollow=hollow)


def _gap_with_mount_facts(folder: str, kind: GapKind, point: str, *, hollow: bool) -> Gap:
    """Returns the gap, with what the mount tables show about it."""
    mounts = Mounts.read()
    unmounted = mounts.unmounted_above(os.path.realpath(folder))
    # If the gap is deep inside a folder that has content, the mount is not missing. The mount table is only
    # out of date.
    if unmounted and (hollow or os.path.dirname(point) == unmounted or unmounted.startswith(point)):
        return Gap(folder, kind, unmounted, mount=True, hollow=hollow)
    shared = mounts.is_shared(point)
    return Gap(folder, kind, point, mount=point in mounts.listed and not shared, hollow=hollow, shared=shared)


def _first_unreachable(folder: str) -> str:
    """Returns the first folder in this path that the user cannot enter."""
    point = os.path.realpath(folder)
    while point != "/" and not os.path.exists(f"{os.path.dirname(point)}/."):
        point = os.path.dirname(point)
    return point


def gaps_in(modulepath: Sequence[str]) -> tuple[Gap, ...]:
    """Returns a gap for each of these module trees that the user cannot use."""
    gaps = (gap_at(folder, may_be_empty=False) for folder in modulepath)
    return tuple(gap for gap in gaps if gap)


def unusable_mounts() -> tuple[str, ...]:
    """Returns the configured mount points that have no filesystem, or whose filesystem gives an error."""
    unusable = []
    mounts = Mounts.read()
    for point in mounts.listed:
        gap = gap_at(point, may_be_empty=True)  # This also triggers an automounter.
        if gap and gap.kind is GapKind.UNREADABLE:
            unusable.append(point)
    unusable += [point for point in Mounts.read().unmounted if not os.path.ismount(os.path.realpath(point))]
    return tuple(unusable)
