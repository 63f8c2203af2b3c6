"""Looks at what is on disk behind one loaded module, as the user."""

from __future__ import annotations

import dataclasses
import errno
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from modproof.observe.host import contents
from modproof.observe.installs import dynamic_linker, programs
from modproof.observe.installs.easyconfig import missing_sanity_paths
from modproof.observe.installs.programs import Program, Trouble
from modproof.observe.installs.toolkit_files import ToolkitFiles, find_toolkit_files
from modproof.observe.search_path import folders, names_in, which

_BENCHMARKS = {"nvbandwidth": "nvbandwidth", "all_reduce_perf": "nccl", "shmem_put_bw": "nvshmem"}


@dataclass(frozen=True)
class Footprint:
    """What a module itself adds, apart from what its dependencies do."""

    root: str | None
    path: tuple[str, ...]
    library_path: tuple[str, ...]
    leads: tuple[str, ...]  # Its other folders, where it names no root.


class GapKind(Enum):
    """Why a folder cannot be used."""

    MISSING = "missing"
    EMPTY = "empty"
    DENIED = "denied"
    UNREADABLE = "unreadable"  # The filesystem gave an error.


@dataclass(frozen=True)
class Gap:
    """A folder that the user cannot use."""

    folder: str
    kind: GapKind
    point: str  # Where the way to it ends: the first step that is missing, empty or closed.
    mount: bool = False  # /etc/fstab mounts something there, or the filesystem gave an error.
    hollow: bool = False  # That step is an empty folder.

    @property
    def may_be_a_mount(self) -> bool:
        return self.mount or self.hollow


@dataclass(frozen=True)
class Install:
    root_gap: Gap | None = None
    real_root: str | None = None  # With links followed.
    path_gaps: tuple[Gap, ...] = ()
    programs: int = 0
    file_troubles: tuple[Trouble, ...] = ()
    start_troubles: tuple[Trouble, ...] = ()
    stubs: tuple[str, ...] = ()
    missing_sanity_paths: tuple[str, ...] = ()
    toolkit: ToolkitFiles | None = None
    benchmarks: tuple[str, ...] = ()
    compat_driver: str | None = None  # A forward-compatibility libcuda stands in for the driver's.

    @property
    def all_programs_broken(self) -> bool:
        """Whether it has programs, and none of them can start."""
        return 0 < self.programs <= len(self.file_troubles) + len(self.start_troubles)


def inspect(own: Footprint, env: Mapping[str, str], *, has_driver: bool, timeout: float) -> Install:
    roots = [own.root] if own.root else [] if own.path else _likely_roots(own)
    if roots and all(root_gaps := [gap_at(each, may_be_empty=False) for each in roots]):
        return Install(root_gap=root_gaps[0])
    gaps = {folder: gap for folder in own.path if (gap := gap_at(folder, may_be_empty=True))}
    closed = (gap_at(folder, may_be_empty=True) for folder in own.library_path)
    found = [program for folder in own.path if folder not in gaps for program in programs.programs_in(folder)]
    file_troubles, start_troubles = [], []
    search_path = folders(env, "PATH")
    for program in found:
        if trouble := program.trouble or _shadow(program, search_path, own):
            file_troubles.append(dataclasses.replace(trouble, program=program.path))
        elif trouble := programs.start_trouble(program, env, has_driver=has_driver, timeout=timeout):
            start_troubles.append(dataclasses.replace(trouble, program=program.path))
    drivers = dynamic_linker.driver_libraries_on(folders(env, "LD_LIBRARY_PATH"))
    compat = re.search(r"libcuda\.so\.(\d{3}(?:\.\d+)+)", " ".join(map(os.path.realpath, drivers)))
    return Install(
        path_gaps=(*gaps.values(), *(gap for gap in closed if gap and gap.kind is not GapKind.MISSING)),
        real_root=own.root and os.path.realpath(own.root),
        programs=len(found),
        file_troubles=tuple(file_troubles),
        start_troubles=tuple(start_troubles),
        stubs=tuple(filter(dynamic_linker.is_stub, drivers)),
        missing_sanity_paths=tuple(missing_sanity_paths(own.root)) if own.root else (),
        toolkit=find_toolkit_files(own.root, own.path),
        benchmarks=tuple(
            _BENCHMARKS[name]
            for name in map(os.path.basename, (each.path for each in found))
            if name in _BENCHMARKS
        ),
        compat_driver=compat[1] if compat else None,
    )


def _likely_roots(own: Footprint) -> list[str]:
    """Modulefile templates add lib and include whether or not an install has them, so only above counts."""
    below_a_root = re.compile(r"/(lib|lib64|include)(/python[^/]*/site-packages)?$")
    roots = (below_a_root.sub("", each) or "/" for each in (*own.library_path, *own.leads))
    return [os.path.dirname(each) if os.path.isfile(each) else each for each in dict.fromkeys(roots)]


def _shadow(program: Program, search_path: list[str], own: Footprint) -> Trouble | None:
    found = which(os.path.basename(program.path), search_path)
    if found is None or os.path.dirname(found) in own.path or os.path.samefile(found, program.path):
        return None
    return Trouble("program-shadowed", f"is hidden by {found}")


def gap_at(folder: str, *, may_be_empty: bool) -> Gap | None:
    try:
        os.stat(f"{folder}/.")
        empty = not may_be_empty and os.access(folder, os.R_OK) and not os.listdir(folder)
        return Gap(folder, GapKind.EMPTY, folder) if empty else None
    except PermissionError:
        return Gap(folder, GapKind.DENIED, _end_of_the_way(folder))
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return Gap(folder, GapKind.UNREADABLE, _end_of_the_way(folder), mount=True)
    point = _end_of_the_way(folder)
    hollow = not names_in(os.path.dirname(point)) and os.access(os.path.dirname(point), os.R_OK)
    point = os.path.dirname(point) if hollow else point
    mount_points = re.findall(r"(?m)^[^#\s]+\s+(\S+)", contents("/etc/fstab"))
    return Gap(folder, GapKind.MISSING, point, point in mount_points, hollow)


def _end_of_the_way(folder: str) -> str:
    point = os.path.realpath(folder)
    while point != "/" and not os.path.exists(f"{os.path.dirname(point)}/."):
        point = os.path.dirname(point)
    return point
