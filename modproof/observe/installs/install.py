"""Looks at what is on disk behind one loaded module, as the user."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from modproof.observe.gaps import Gap, GapKind, gap_at
from modproof.observe.installs import dynamic_linker, easybuild_log, programs
from modproof.observe.installs.gpu_components import GpuSoftware, find_gpu_software
from modproof.observe.installs.libraries import (
    Libraries,
    is_named_after,
    libraries_in,
    loader_for,
    look_at_libraries,
)
from modproof.observe.installs.library_files import library_files, reached_by_run_path
from modproof.observe.installs.library_folders import is_system_folder, real_folder
from modproof.observe.installs.linking import Linker
from modproof.observe.installs.programs import Program, Trouble
from modproof.observe.installs.sanity_paths import missing_sanity_paths
from modproof.observe.installs.starting import start_trouble
from modproof.observe.installs.toolkit_files import ToolkitFiles, find_toolkit_files
from modproof.observe.search_path import folders, names_in, which
from modproof.results.causes import Cause
from modproof.results.gpu_code import Component

_BENCHMARKS = {"nvbandwidth": "nvbandwidth", "all_reduce_perf": "nccl", "shmem_put_bw": "nvshmem"}
# The end of a folder inside an install: /lib, /include or /lib/python3.11/site-packages.
_BELOW_A_ROOT = re.compile(r"/(lib|lib64|include)(/python[^/]*/site-packages)?$")


@dataclass(frozen=True)
class Footprint:
    """The folders that a module itself adds, without those of its dependencies."""

    root: str | None
    path: tuple[str, ...]
    library_path: tuple[str, ...]
    leads: tuple[str, ...]  # Its other folders. They show where the install is if it names no root.
    python_path: tuple[str, ...] = ()

    @property
    def claimed_roots(self) -> list[str]:
        """Its own install. Where that is guessed, programs count first: a library folder may be another's."""
        with_programs = [os.path.dirname(path) if path.endswith("/bin") else path for path in self.path]
        roots = [self.root] if self.root else with_programs or _likely_roots(self)
        return [root for root in roots if not is_system_folder(root)]

    @property
    def likely_roots(self) -> list[str]:
        """Its root or, if it names none, guesses at it."""
        if self.root:
            return [self.root]
        return [
            *(os.path.dirname(folder) for folder in self.path if folder.endswith("/bin")),
            *_likely_roots(self),
        ]


@dataclass(frozen=True)
class Install:
    """What is on disk behind a module, and what is wrong with it."""

    root_gap: Gap | None = None
    real_root: str | None = None  # With links followed.
    roots: tuple[str, ...] = ()  # Where its own software lies, with links followed.
    borrowed: tuple[str, ...] = ()  # Other folders that its files use, and that no dependency brings.
    path_gaps: tuple[Gap, ...] = ()
    emptied_path: tuple[str, ...] = ()  # PATH folders with no program, in an install that has libraries.
    programs: int = 0
    main_binary: str | None = None  # The one named after the module, or else the first.
    library_count: int = 0
    sanity_paths: int = 0
    has_binaries: bool = False
    file_troubles: tuple[Trouble, ...] = ()
    start_troubles: tuple[Trouble, ...] = ()
    unreadable_programs: tuple[str, ...] = ()  # Each is sound if it is a binary, and broken if a script.
    libraries: Libraries | None = None  # Only if some are broken.
    stubs: tuple[str, ...] = ()
    missing_sanity_paths: tuple[str, ...] = ()
    has_packed_log: bool = False  # Then its sanity paths are left for later.
    toolkit: ToolkitFiles | None = None
    benchmarks: tuple[str, ...] = ()
    gpu_software: GpuSoftware = field(default_factory=GpuSoftware)
    compat_driver: str | None = None  # The version of a forward-compatibility libcuda that it brings.

    @property
    def all_programs_broken(self) -> bool:
        """Whether it has programs, and none of them can start."""
        return 0 < self.programs <= len(self.file_troubles) + len(self.start_troubles)


def inspect(
    package: str, own: Footprint, linker: Linker, kept: Mapping[str, tuple[Component, ...]]
) -> Install:
    """Examines a module's folders and programs. The linker has the environment with the module loaded.

    `kept` is GPU code that was read earlier, by its stamp.
    """
    env = linker.env
    if root_gap := _root_gap(own):
        return Install(root_gap=root_gap, roots=tuple(own.claimed_roots))

    path_gaps: dict[str, Gap] = {}
    found: list[Program] = []
    for folder in own.path:
        if gap := gap_at(folder, may_be_empty=True):
            path_gaps[folder] = gap
        else:
            found += programs.programs_in(folder)
    if not all(program.may_be_data for program in found):
        found = [program for program in found if not program.may_be_data]
    emptied = [] if found or path_gaps else _emptied_folders(own)
    if not _holds_any(own, "include", "lib", "lib64"):
        path_gaps.update((folder, Gap(folder, GapKind.EMPTY, folder)) for folder in emptied)

    file_troubles, start_troubles = [], []
    search_path = folders(env, "PATH")
    for program in found:
        if trouble := program.trouble or _shadow(program, search_path, own):
            file_troubles.append(dataclasses.replace(trouble, program=program.path))
        elif trouble := start_trouble(program, linker, own.root):
            start_troubles.append(dataclasses.replace(trouble, program=program.path))

    libraries = _libraries(package, own, found, linker)
    has_packed_log = any(map(easybuild_log.is_packed, easybuild_log.logs_of(own.root) if own.root else ()))
    sanity_paths = easybuild_log.sanity_step_of(own.root).paths if own.root and not has_packed_log else ()
    roots = tuple(dict.fromkeys(map(real_folder, own.claimed_roots)))
    binaries = [program.path for program in found if program.binary] + linker.wrapped
    shared_objects = library_files(package, own.library_path, own.python_path, own.likely_roots)
    linker.used.update(reached_by_run_path(shared_objects))
    driver_libraries = dynamic_linker.driver_libraries_on(folders(env, "LD_LIBRARY_PATH"))
    return Install(
        path_gaps=(*path_gaps.values(), *_library_gaps(own)),
        real_root=own.root and real_folder(own.root),
        emptied_path=tuple(emptied) if _holds_any(own, "lib", "lib64") else (),
        roots=roots,
        borrowed=_borrowed(own, roots, linker),
        programs=len(found),
        main_binary=min(binaries, key=lambda path: not is_named_after(path, package), default=None),
        library_count=libraries.count,
        has_binaries=any(program.binary for program in found),
        file_troubles=tuple(file_troubles),
        start_troubles=tuple(start_troubles),
        unreadable_programs=tuple(program.path for program in found if program.is_unreadable),
        libraries=libraries if libraries.troubles else None,
        stubs=tuple(path for path in driver_libraries if dynamic_linker.is_stub(path)),
        sanity_paths=len(sanity_paths),
        missing_sanity_paths=missing_sanity_paths(own.root, sanity_paths) if own.root else (),
        has_packed_log=has_packed_log,
        toolkit=find_toolkit_files(own.root, own.path),
        benchmarks=_benchmarks_among(found),
        gpu_software=find_gpu_software(binaries, shared_objects, kept),
        compat_driver=dynamic_linker.compat_driver_among(driver_libraries),
    )


def _borrowed(own: Footprint, roots: tuple[str, ...], linker: Linker) -> tuple[str, ...]:
    inherited = {*folders(linker.env, "LD_LIBRARY_PATH"), *folders(linker.env, "PATH")}
    inherited -= {*own.library_path, *own.path}
    used = {path.rpartition("/")[0] for path in linker.used if path.startswith("/")} - inherited
    used.update(own.path, own.library_path, own.python_path)
    inside = tuple(f"{root}/" for root in roots)
    real = {real_folder(folder or "/") for folder in used}
    return tuple(
        sorted(folder for folder in real if not (is_system_folder(folder) or f"{folder}/".startswith(inside)))
    )


def _root_gap(own: Footprint) -> Gap | None:
    """Why the install folder cannot be used. If it is only guessed, every guess must be unusable."""
    if own.root:
        return gap_at(own.root, may_be_empty=False) or _only_its_log(own.root, own)
    if own.path:
        return None
    gaps = [gap_at(root, may_be_empty=False) for root in _likely_roots(own)]
    if gaps and all(gaps):
        return gaps[0]
    return None


def _only_its_log(root: str, own: Footprint) -> Gap | None:
    """A bundle has nothing else either, but its modulefile names no folder in it."""
    names_a_folder = any(
        folder.startswith(f"{root}/") for folder in (*own.path, *own.library_path, *own.leads)
    )
    others = [f"{root}/{name}" for name in names_in(root) - {"easybuild"}]
    # An empty PATH folder has a message of its own.
    is_unexplained = "easybuild" in names_in(root) or not own.path
    if names_a_folder and names_in(root) and is_unexplained and all(map(_is_an_empty_folder, others)):
        return Gap(root, GapKind.EMPTY, root)
    return None


def _is_an_empty_folder(path: str) -> bool:
    return not names_in(path) and os.path.isdir(path) and os.access(path, os.R_OK)


def _emptied_folders(own: Footprint) -> list[str]:
    """The PATH folders of a module that has no program, if nothing but a README is in any of them."""
    names = [
        name for folder in own.path for name in names_in(folder) if not name.upper().startswith("README")
    ]
    if names or not all(os.access(folder, os.R_OK) for folder in own.path):
        return []
    return list(own.path)


def _holds_any(own: Footprint, *parts: str) -> bool:
    return any(names_in(f"{root}/{part}") for root in own.likely_roots for part in parts)


def _libraries(package: str, own: Footprint, found: list[Program], linker: Linker) -> Libraries:
    """Those on its library path. Without one, others link to its lib folder, or at least its main library."""
    places = list(own.library_path) or [
        f"{root}/{lib}" for root in own.likely_roots for lib in ("lib", "lib64")
    ]
    places = [folder for folder in places if not is_system_folder(folder) and not folder.endswith("/stubs")]
    paths = [path for folder in places for path in libraries_in(folder)]
    if not own.library_path and any(program.binary for program in found):
        paths = [path for path in paths if is_named_after(path, package)]
    if not paths:
        return Libraries()
    return look_at_libraries(paths, linker, loader_for(found, linker), also_in=places)


def _likely_roots(own: Footprint) -> list[str]:
    """Guesses at the install folder of a module that names none.

    Modulefile templates add lib and include whether or not an install has them, so only the folder
    above those counts.
    """
    places = [_BELOW_A_ROOT.sub("", folder) or "/" for folder in (*own.library_path, *own.leads)]
    roots = []
    for place in dict.fromkeys(places):
        if os.path.isfile(place):
            roots.append(os.path.dirname(place))
        else:
            roots.append(place)
    return roots


def _library_gaps(own: Footprint) -> list[Gap]:
    """The library folders that are closed or unreadable. A missing one is no fault."""
    gaps = []
    for folder in own.library_path:
        gap = gap_at(folder, may_be_empty=True)
        if gap and gap.kind is not GapKind.MISSING:
            gaps.append(gap)
    return gaps


def _benchmarks_among(found: list[Program]) -> tuple[str, ...]:
    names = [os.path.basename(program.path) for program in found]
    return tuple(_BENCHMARKS[name] for name in names if name in _BENCHMARKS)


def _shadow(program: Program, search_path: list[str], own: Footprint) -> Trouble | None:
    found = which(os.path.basename(program.path), search_path)
    if found is None or os.path.dirname(found) in own.path or os.path.samefile(found, program.path):
        return None
    return Trouble(Cause.PROGRAM_SHADOWED, f"is hidden by {found}")
