"""Inspects what is on disk behind one loaded module, as the checking user."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from modproof.config.inventory import ToolkitLibrary
from modproof.observe.gaps import Gap, GapKind, gap_at
from modproof.observe.installs.binaries import dynamic_linker
from modproof.observe.installs.binaries.gpu_components import find_gpu_code
from modproof.observe.installs.contents.moves import former_prefix, former_prefix_in
from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.easybuild.sanity_paths import SanityPath, missing_sanity_paths
from modproof.observe.installs.easybuild.sanity_records import SanityRecord, sanity_record_of
from modproof.observe.installs.footprint import Footprint, emptied_folders, holds_any, library_gaps
from modproof.observe.installs.install import Install
from modproof.observe.installs.library_folders import real_file, real_folder
from modproof.observe.installs.software.external_dependencies import with_external_dependencies
from modproof.observe.installs.software.libraries import Libraries
from modproof.observe.installs.software.library_files import extensions_of_python_itself, library_files
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.own_software import (
    importance_by_program,
    inspect_own_libraries,
    own_library_folders,
    problems_of,
    problems_of_dependencies,
)
from modproof.observe.installs.software.programs import (
    FileProblem,
    Importance,
    Program,
    files_for_users,
    programs_among,
)
from modproof.observe.installs.software.references import inspect_references, python_packages_not_on_path
from modproof.observe.installs.toolkits.toolkit_components import component_problems
from modproof.observe.installs.toolkits.toolkit_files import find_toolkit_files, has_cuda_tools
from modproof.observe.search_path import folders

_BENCHMARKS = {"nvbandwidth": "nvbandwidth", "all_reduce_perf": "nccl", "shmem_put_bw": "nvshmem"}


class InstallInspection:
    """One inspection of one install."""

    def __init__(
        self, package: str, own: Footprint, linker: Linker, packed_logs: Mapping[str, tuple[SanityPath, ...]]
    ) -> None:
        self.own = own
        self.linker = linker
        self.roots = tuple(dict.fromkeys(map(real_folder, own.claimed_roots)))
        self.sanity = sanity_record_of(own.root, packed_logs) if own.root else SanityRecord()
        self.ownership = Ownership.with_sanity_paths(self.roots, own.python_path, self.sanity.paths)
        self.toolkit = find_toolkit_files(own.root, own.path)
        self.path_gaps = [gap for folder in own.path if (gap := gap_at(folder, may_be_empty=True))]
        self.files = [path for folder in own.path for path in files_for_users(folder)]
        # A toolkit's own programs may come from packages that the admin did not ask for by name.
        self.of_dependencies = (
            set() if self.toolkit else set(filter(self.ownership.is_of_a_dependency, self.files))
        )
        self.shared_objects = library_files(package, own.library_path, own.python_path, own.likely_roots)

    @cached_property
    def programs(self) -> list[Program]:
        """The programs to examine. Data files marked executable count only if there is nothing else."""
        found = programs_among(path for path in self.files if path not in self.of_dependencies)
        return [program for program in found if not program.may_be_data] or found

    @cached_property
    def extensions(self) -> list[str]:
        """The libraries that are opened by name, so that no program links to them."""
        paths = [file.path for file in self.shared_objects if file.is_loaded_by_name]
        if any(manifests.is_conda for manifests in self.ownership.manifests):
            return list(filter(self.ownership.package_of, paths))
        return paths + extensions_of_python_itself(self.roots)

    def install(self, toolkit_libraries: Mapping[str, ToolkitLibrary]) -> Install:
        """Examines the module's own software, and returns the facts with all problems."""
        own, linker = self.own, self.linker
        install = self._with_programs(self._with_folders())
        libraries = inspect_own_libraries(
            own, self.programs, self.ownership, linker, is_toolkit=bool(self.toolkit)
        )
        install = self._with_libraries(install, libraries)
        if self.toolkit and self.toolkit.kind == "cuda":
            problems = component_problems(self.toolkit.root, own, linker, toolkit_libraries)
            install = replace(install, component_troubles=problems)
        driver_libraries = dynamic_linker.driver_libraries_on(folders(linker.env, "LD_LIBRARY_PATH"))
        linker.used.update(driver_libraries)
        binaries = [program.path for program in self.programs if program.binary] + linker.wrapped
        install = replace(
            install,
            main_binary=next(iter(binaries), None),
            named=inspect_references(own, linker),
            python_out_of_reach=python_packages_not_on_path(own, self.programs, linker),
            stubs=tuple(filter(dynamic_linker.is_stub, driver_libraries)),
            compat_driver=dynamic_linker.compat_driver_among(driver_libraries),
            gpu_code=find_gpu_code(binaries, self.shared_objects),
        )
        return with_external_dependencies(install, own, self.extensions, linker)

    def _with_folders(self) -> Install:
        """Returns the facts about the install's folders, sanity paths and manifests."""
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
            lost=self.ownership.lost_from([*own.path, *own_library_folders(own)]),
            toolkit=self.toolkit,
            has_cuda_tools=has_cuda_tools(own.path),
            benchmarks=tuple(filter(None, (_BENCHMARKS.get(os.path.basename(path)) for path in self.files))),
        )

    def _with_programs(self, install: Install) -> Install:
        """Adds the number of programs and their problems."""
        file_problems, start_problems = problems_of(self.programs, self.own, self.linker)
        problems = [*file_problems, *start_problems]
        importances = importance_by_program(
            problems, self.programs, self.ownership, is_toolkit=bool(self.toolkit)
        )
        moved_from = self._moved_from(start_problems)
        for problem in start_problems:
            if moved_from and problem.wanted.startswith(f"{moved_from}/"):
                importances[problem.program] = Importance.ESSENTIAL
        file_problems = [replace(problem, bearing=importances[problem.program]) for problem in file_problems]
        start_problems = [
            replace(problem, bearing=importances[problem.program]) for problem in start_problems
        ]
        return replace(
            install,
            programs=len(self.programs) + len(self.of_dependencies),
            programs_of_dependencies=len(self.of_dependencies),
            file_troubles=_without_incidental(file_problems),
            start_troubles=_without_incidental(start_problems),
            notes=_only_incidental([*file_problems, *start_problems]),
            moved_from=moved_from,
            unreadable_programs=tuple(program.path for program in self.programs if program.is_unreadable),
        )

    def _moved_from(self, problems: list[FileProblem]) -> str:
        """Returns the folder that the install was moved from. It searches only if there are problems.

        A conda or Spack manifest is the best source. Without one, a missing path shows the move if the end of
        that path exists in the install.
        """
        if not problems:
            return ""
        for manifests in self.ownership.manifests:
            if manifests.is_conda or any(package.prefix for package in manifests.packages):
                return former_prefix(manifests)
        missing = [problem.wanted for problem in problems]
        libraries = {problem.library for problem in problems if problem.library}
        missing += sorted(f"{folder}/{library}" for folder in self.linker.searched for library in libraries)
        prefixes = (former_prefix_in(path, root) for root in self.roots for path in missing)
        return next(filter(None, prefixes), "")

    def _with_libraries(self, install: Install, libraries: Libraries) -> Install:
        return replace(
            install,
            library_count=libraries.count,
            library_troubles=_without_incidental(libraries.troubles),
            notes=(*install.notes, *_only_incidental(libraries.troubles)),
        )

    def with_notes(self, install: Install) -> Install:
        """Adds the problems of the software that was installed as a dependency.

        A separate linker examines that software, so that no other fact changes.
        """
        linker = Linker(self.linker.env, self.linker.has_driver, self.linker.timeout)
        programs = [each for each in programs_among(sorted(self.of_dependencies)) if not each.may_be_data]
        notes = problems_of_dependencies(programs, self.own, self.ownership, linker)
        return replace(install, notes=(*install.notes, *notes))


def _without_incidental(problems: Sequence[FileProblem]) -> tuple[FileProblem, ...]:
    return tuple(problem for problem in problems if problem.bearing is not Importance.INCIDENTAL)


def _only_incidental(problems: Sequence[FileProblem]) -> tuple[FileProblem, ...]:
    return tuple(problem for problem in problems if problem.bearing is Importance.INCIDENTAL)
