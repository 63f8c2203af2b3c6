"""Looks at what is on disk behind one loaded module, as the user."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from modproof.base.mounts import Mounts
from modproof.config.inventory import ToolkitLibrary
from modproof.observe.gaps import Gap, GapKind, gap_at
from modproof.observe.installs import dynamic_linker
from modproof.observe.installs.footprint import (
    Footprint,
    emptied_folders,
    holds_any,
    library_gaps,
    root_gap_of,
)
from modproof.observe.installs.gpu_components import find_gpu_code
from modproof.observe.installs.install import Commands, Install
from modproof.observe.installs.installers import last_installation, python_distributions
from modproof.observe.installs.libraries import Libraries
from modproof.observe.installs.library_files import (
    extensions_of_python_itself,
    libraries_needed_by,
    library_files,
)
from modproof.observe.installs.library_folders import (
    is_system_folder,
    real_file,
    real_folder,
    system_libraries,
)
from modproof.observe.installs.linking import Linker
from modproof.observe.installs.listing import files_among, packed
from modproof.observe.installs.manifests import CONDA_HISTORY, site_packages_of
from modproof.observe.installs.moves import former_prefix, prefix_behind
from modproof.observe.installs.named import look_at_named, python_packages_out_of_reach
from modproof.observe.installs.own_software import (
    bearings_of,
    library_places,
    look_at_own_libraries,
    notes_on_the_rest,
    troubles_of,
)
from modproof.observe.installs.ownership import Ownership
from modproof.observe.installs.programs import Bearing, Program, Trouble, files_for_users, programs_among
from modproof.observe.installs.sanity_paths import SanityPath, missing_sanity_paths
from modproof.observe.installs.sanity_records import SanityRecord, sanity_record_of
from modproof.observe.installs.stamps import Stamp, loader_cache_digest
from modproof.observe.installs.toolkit_components import component_troubles
from modproof.observe.installs.toolkit_files import find_toolkit_files, has_cuda_tools
from modproof.observe.search_path import folders, names_in

_BENCHMARKS = {"nvbandwidth": "nvbandwidth", "all_reduce_perf": "nccl", "shmem_put_bw": "nvshmem"}


@dataclass(frozen=True)
class Inspection:
    """What every look at an install of this run shares."""

    has_driver: bool
    timeout: float
    toolkit_libraries: Mapping[str, ToolkitLibrary]
    wants_notes: bool = False
    has_store: bool = False
    packed_logs: Mapping[str, tuple[SanityPath, ...]] = field(default_factory=dict)  # By their stamps.

    def inspect(self, package: str, own: Footprint, env: Mapping[str, str], kept: Stamp) -> Install:
        """Examines a module's files. If `kept` still holds, the answer says only `reused`."""
        noexec = list(map(_is_mounted_noexec, own.path))
        circumstances = ascii([own, env, self.has_driver, self.wants_notes, loader_cache_digest(), noexec])
        if kept.holds(circumstances):
            return Install(reused=True)
        began, own = time.time_ns(), own.with_a_true_root()
        if root_gap := root_gap_of(own):
            return Install(root=own.root, root_gap=root_gap, roots=tuple(own.claimed_roots))
        look = _Look(self, package, own, Linker(env, self.has_driver, self.timeout))
        install = look.install()
        return look.for_the_store(install, circumstances, began) if self.has_store else install


class _Look:
    """One look at one install."""

    def __init__(self, inspection: Inspection, package: str, own: Footprint, linker: Linker) -> None:
        self.inspection = inspection
        self.own = own
        self.linker = linker
        self.roots = tuple(dict.fromkeys(map(real_folder, own.claimed_roots)))
        self.sanity = sanity_record_of(own.root, inspection.packed_logs) if own.root else SanityRecord()
        self.ownership = Ownership.with_sanity_paths(self.roots, own.python_path, self.sanity.paths)
        self.toolkit = find_toolkit_files(own.root, own.path)
        self.path_gaps = [gap for folder in own.path if (gap := gap_at(folder, may_be_empty=True))]
        self.files = [path for folder in own.path for path in files_for_users(folder)]
        # A toolkit's own packages need not be the ones that were asked for.
        self.of_dependencies = (
            set() if self.toolkit else set(filter(self.ownership.is_of_a_dependency, self.files))
        )
        self.shared_objects = library_files(package, own.library_path, own.python_path, own.likely_roots)

    @cached_property
    def programs(self) -> list[Program]:
        found = programs_among(path for path in self.files if path not in self.of_dependencies)
        return [program for program in found if not program.may_be_data] or found

    @cached_property
    def extensions(self) -> list[str]:
        """The libraries that are opened by name, so that no program leads to them."""
        paths = [file.path for file in self.shared_objects if file.is_loaded_by_name]
        if any(manifests.is_conda for manifests in self.ownership.manifests):
            return list(filter(self.ownership.package_of, paths))
        return paths + extensions_of_python_itself(self.roots)

    def install(self) -> Install:
        own, linker = self.own, self.linker
        install = self.with_programs(self.with_folders())
        libraries = look_at_own_libraries(
            own, self.programs, self.ownership, linker, is_toolkit=bool(self.toolkit)
        )
        install = self.with_libraries(install, libraries)
        if self.toolkit and self.toolkit.kind == "cuda":
            troubles = component_troubles(self.toolkit.root, own, linker, self.inspection.toolkit_libraries)
            install = replace(install, component_troubles=troubles)
        driver_libraries = dynamic_linker.driver_libraries_on(folders(linker.env, "LD_LIBRARY_PATH"))
        linker.used.update(driver_libraries)
        binaries = [program.path for program in self.programs if program.binary] + linker.wrapped
        install = replace(
            install,
            main_binary=next(iter(binaries), None),
            named=look_at_named(own, linker),
            python_out_of_reach=python_packages_out_of_reach(own, self.programs, linker),
            stubs=tuple(filter(dynamic_linker.is_stub, driver_libraries)),
            compat_driver=dynamic_linker.compat_driver_among(driver_libraries),
            gpu_code=find_gpu_code(binaries, self.shared_objects),
        )
        return self.with_notes(self.with_what_it_uses(install))

    def with_folders(self) -> Install:
        own, gaps = self.own, list(self.path_gaps)
        emptied = [] if self.programs or self.of_dependencies or gaps else emptied_folders(own)
        if not holds_any(own, "include", "lib", "lib64"):
            gaps += [Gap(folder, GapKind.EMPTY, folder) for folder in emptied]
        return Install(
            root=own.root,
            real_root=own.root and real_folder(own.root),
            roots=self.roots,
            links={
                folder: real
                for folder in (*own.path, *own.claimed_roots)
                if (real := real_folder(folder)) != folder
            },
            real_modulefile=real_file(own.modulefile),
            modulefile_is_a_link=os.path.islink(own.modulefile),
            path_gaps=(*gaps, *library_gaps(own)),
            emptied_path=tuple(emptied) if holds_any(own, "lib", "lib64") else (),
            sanity_paths=len(self.sanity.paths),
            missing_sanity_paths=missing_sanity_paths(own.root, self.sanity.paths) if own.root else (),
            has_manifest=self.ownership.has_manifest,
            lost=self.ownership.lost_from([*own.path, *library_places(own)]),
            toolkit=self.toolkit,
            has_cuda_tools=has_cuda_tools(own.path),
            benchmarks=tuple(filter(None, (_BENCHMARKS.get(os.path.basename(path)) for path in self.files))),
        )

    def with_programs(self, install: Install) -> Install:
        file_troubles, start_troubles = troubles_of(self.programs, self.own, self.linker)
        troubles = [*file_troubles, *start_troubles]
        bearings = bearings_of(troubles, self.programs, self.ownership, is_toolkit=bool(self.toolkit))
        moved_from = self.moved_from(start_troubles)
        for trouble in start_troubles:
            if moved_from and trouble.wanted.startswith(f"{moved_from}/"):
                bearings[trouble.program] = Bearing.ESSENTIAL
        file_troubles = [replace(trouble, bearing=bearings[trouble.program]) for trouble in file_troubles]
        start_troubles = [replace(trouble, bearing=bearings[trouble.program]) for trouble in start_troubles]
        return replace(
            install,
            programs=len(self.programs) + len(self.of_dependencies),
            programs_of_dependencies=len(self.of_dependencies),
            file_troubles=_counting(file_troubles),
            start_troubles=_counting(start_troubles),
            notes=_incidental([*file_troubles, *start_troubles]),
            moved_from=moved_from,
            unreadable_programs=tuple(program.path for program in self.programs if program.is_unreadable),
        )

    def moved_from(self, troubles: list[Trouble]) -> str:
        """The manifest knows best. Without one, a missing path shows it, if its end is in the install."""
        for manifests in self.ownership.manifests if troubles else ():
            if manifests.is_conda or any(package.prefix for package in manifests.packages):
                return former_prefix(manifests)
        missing = [trouble.wanted for trouble in troubles]
        libraries = {trouble.library for trouble in troubles if trouble.library}
        missing += sorted(f"{folder}/{library}" for folder in self.linker.searched for library in libraries)
        prefixes = (prefix_behind(path, root) for root in self.roots for path in missing)
        return next(filter(None, prefixes), "")

    def with_libraries(self, install: Install, libraries: Libraries) -> Install:
        return replace(
            install,
            library_count=libraries.count,
            library_troubles=_counting(libraries.troubles),
            notes=(*install.notes, *_incidental(libraries.troubles)),
        )

    def with_what_it_uses(self, install: Install) -> Install:
        """Adds what it takes from other installs and from the OS."""
        own, linker = self.own, self.linker
        needed = libraries_needed_by(self.extensions, folders(linker.env, "LD_LIBRARY_PATH"))
        linker.used.update(filter(None, needed.values()))
        of_the_os = {name for name, path in needed.items() if path is None and name in system_libraries()}
        for path in (*linker.libraries, *filter(None, needed.values())):
            folder, name = os.path.split(path)
            is_in_the_os = real_folder(folder).startswith(("/usr/", "/lib")) and name in system_libraries()
            if is_system_folder(folder) or is_in_the_os:
                of_the_os.add(name)
        borrowed = _borrowed(own, self.roots, linker)
        return replace(install, borrowed=borrowed, system_libraries=tuple(sorted(of_the_os)))

    def with_notes(self, install: Install) -> Install:
        if not self.inspection.wants_notes:
            return install
        linker = Linker(self.linker.env, self.linker.has_driver, self.linker.timeout)
        programs = [each for each in programs_among(sorted(self.of_dependencies)) if not each.may_be_data]
        notes = notes_on_the_rest(programs, self.own, self.ownership, linker)
        return replace(install, notes=(*install.notes, *notes))

    def for_the_store(self, install: Install, circumstances: str, began: int) -> Install:
        """Adds what later runs need. Only a look that found nothing wrong may be reused."""
        own, mounts = self.own, _mounts()
        distributions = {each for root in self.roots for each in python_distributions(root, own.python_path)}
        flawed = {trouble.program for trouble in (*install.troubles, *install.notes)} - self.of_dependencies
        own_folders = tuple(folder for folder in own.path if not is_system_folder(os.path.dirname(folder)))
        files = files_among(path for path in self.files if os.path.dirname(path) in own_folders)
        for path in filter(self.ownership.is_by_pip, files):
            files[path] = files[path]._replace(package=Commands.BY_PIP)
        commands = Commands(
            own_folders,
            packed(files),
            tuple(sorted(flawed.intersection(self.files))),
            " ".join(filter(None, map(last_installation, self.roots))),
            " ".join(sorted(distributions)),
        )
        is_sound = not (install.troubles or install.path_gaps or install.missing_sanity_paths or install.lost)
        return replace(
            install,
            is_local=not all(map(mounts.is_shared, self.roots)),
            commands=commands,
            packed_log=self.sanity if self.sanity.stamp else None,
            stamp=Stamp.of(self.files_seen(), self.others_seen(), circumstances, began)
            if is_sound
            else Stamp(),
        )

    def files_seen(self) -> list[str]:
        files = [*self.files, *self.linker.used, *self.extensions, *self.sanity.sources]
        # conda replaces a file and never writes into one, so the folder shows a change in a dependency.
        files += [
            file.path for file in self.shared_objects if not self.ownership.is_of_a_dependency(file.path)
        ]
        for manifests in self.ownership.manifests:
            files += [f"{manifests.root}/{package.manifest}" for package in manifests.packages]
            files += [f"{manifests.root}/{CONDA_HISTORY}"] if manifests.is_conda else []
        files += [f"{self.own.root}/{choice}" for path in self.sanity.paths for choice in path.choices]
        return files

    def others_seen(self) -> list[str]:
        own, env = self.own, self.linker.env
        seen = [
            *self.linker.searched,
            *folders(env, "PATH"),
            *folders(env, "LD_LIBRARY_PATH"),
            *own.python_path,
        ]
        seen += [os.path.dirname(file.path) for file in self.shared_objects]
        for root in {*own.likely_roots, *own.claimed_roots}:
            parts = {"lib", "lib64", "include", "easybuild"} & names_in(root)
            seen += [root, *(f"{root}/{part}" for part in parts), *site_packages_of(root)]
        return [*(f"{folder}/" for folder in seen), *self.linker.named, own.modulefile]


def _counting(troubles: Sequence[Trouble]) -> tuple[Trouble, ...]:
    return tuple(trouble for trouble in troubles if trouble.bearing is not Bearing.INCIDENTAL)


def _incidental(troubles: Sequence[Trouble]) -> tuple[Trouble, ...]:
    return tuple(trouble for trouble in troubles if trouble.bearing is Bearing.INCIDENTAL)


def _is_mounted_noexec(folder: str) -> bool:
    with suppress(OSError):
        return bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)
    return False


_mounts = cache(Mounts.read)


def _borrowed(own: Footprint, roots: tuple[str, ...], linker: Linker) -> tuple[str, ...]:
    named = [path for value in own.settings.values() for path in value.split(":") if path]
    inherited = {*folders(linker.env, "LD_LIBRARY_PATH"), *folders(linker.env, "PATH")}
    inherited -= {*own.library_path, *own.path}
    files = [
        path
        for path in (*linker.used, *own.includes)
        if path.startswith("/") and path.rpartition("/")[0] not in inherited
    ]
    used = {os.path.dirname(spelling) for path in files for spelling in (path, real_file(path))}
    used.update(own.path, own.library_path, own.python_path, named)
    inside = tuple(f"{root}/" for root in roots)
    real = {real_folder(folder or "/") for folder in used}
    return tuple(
        sorted(folder for folder in real if not (is_system_folder(folder) or f"{folder}/".startswith(inside)))
    )
