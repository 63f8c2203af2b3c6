"""Examines a module's programs and libraries, and decides how much each problem matters for the module."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from modproof.observe.installs.contents.ownership import Ownership
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.library_folders import is_system_folder, real_file, real_folder
from modproof.observe.installs.software.libraries import (
    Libraries,
    inspect_libraries,
    libraries_in,
    loader_for,
)
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import FileProblem, Importance, Program
from modproof.observe.installs.software.starting import start_problem
from modproof.observe.installs.toolkits.toolkit_files import NCU_NAMES
from modproof.observe.search_path import folders, which
from modproof.results.causes import Cause

# The file itself is damaged or unreadable. That never happens in a healthy install, whatever the node lacks.
_DAMAGE = (Cause.PROGRAM_CORRUPT, Cause.LINK_DANGLING, Cause.PERMISSION_DENIED)
_USUAL_IN_OPTIONAL_SCRIPTS = (Cause.INTERPRETER_MISSING, Cause.NOT_EXECUTABLE, Cause.SHEBANG_TOO_LONG)


def problems_of(
    programs: Sequence[Program], own: Footprint, linker: Linker
) -> tuple[list[FileProblem], list[FileProblem]]:
    """Returns the problems of the files themselves, and those that stop the other programs from starting."""
    file_problems, start_problems = [], []
    search_path = folders(linker.env, "PATH")
    for program in programs:
        if problem := program.problem or _shadowing_problem(program, search_path, own):
            file_problems.append(replace(problem, program=program.path))
        elif problem := start_problem(program, linker, own.root):
            start_problems.append(replace(problem, program=program.path))
    return file_problems, start_problems


def importance_by_program(
    problems: Sequence[FileProblem], programs: Sequence[Program], ownership: Ownership, *, is_toolkit: bool
) -> dict[str, Importance]:
    """Returns how much the problem of each program matters for the module, by the program's path."""
    declared = {program.path: ownership.importance_of(program.path) for program in programs}
    candidates = {path for path, importance in declared.items() if importance is not Importance.INCIDENTAL}
    is_any_left = bool(candidates - {problem.program for problem in problems})
    importances = {}
    for problem in problems:
        importance = declared[problem.program]
        is_nvcc_or_ncu = is_toolkit and os.path.basename(problem.program) in ("nvcc", *NCU_NAMES)
        if is_nvcc_or_ncu or (problem.program in candidates and not is_any_left):
            importance = Importance.ESSENTIAL
        elif importance is Importance.ESSENTIAL:
            importance = _importance_if_declared(problem, ownership)
        elif importance is Importance.UNDECIDED and not is_toolkit:
            importance = _importance_if_undeclared(problem)
        importances[problem.program] = importance
    return importances


def _importance_if_declared(problem: FileProblem, ownership: Ownership) -> Importance:
    """Rates the problem of a program that a manifest or a sanity path declares as the module's own."""
    if problem.cause == Cause.PROGRAM_SHADOWED:  # The other program with that name may work just as well.
        return Importance.UNDECIDED
    is_optional_script = problem.wanted and not ownership.is_responsible_for(problem.program, problem.wanted)
    return Importance.INCIDENTAL if is_optional_script else Importance.ESSENTIAL


def _importance_if_undeclared(problem: FileProblem) -> Importance:
    """Rates the problem of a program that no manifest or sanity path mentions.

    Without such a record, every program on the module's PATH is its own. But a script may expect the user to
    supply a tool, so that case stays undecided.
    """
    wants_a_tool = problem.wanted and "/" not in problem.wanted
    is_doubtful = wants_a_tool or problem.cause in (*_USUAL_IN_OPTIONAL_SCRIPTS, Cause.PROGRAM_SHADOWED)
    return Importance.UNDECIDED if is_doubtful else Importance.ESSENTIAL


def own_library_folders(own: Footprint) -> list[str]:
    """Returns the folders on the module's library path or, if it has none, its lib and lib64.

    Other software links to lib and lib64 even without a library path.
    """
    places = own.library_path or [f"{root}/{lib}" for root in own.likely_roots for lib in ("lib", "lib64")]
    return [folder for folder in places if not is_system_folder(folder) and not folder.endswith("/stubs")]


def inspect_own_libraries(
    own: Footprint, programs: Sequence[Program], ownership: Ownership, linker: Linker, *, is_toolkit: bool
) -> Libraries:
    """Checks the libraries that were not just installed as dependencies, and rates their problems.

    A toolkit's libraries are judged by its components instead, unless they are damaged.
    """
    places = own_library_folders(own)
    paths = [
        path
        for path in _libraries_among(places)
        if ownership.importance_of(path) is not Importance.INCIDENTAL
    ]
    if not paths:
        return Libraries()
    for_linking = _libraries_for_linking(paths)
    has_binaries = any(program.binary for program in programs)
    if has_binaries and not own.library_path:
        paths = [path for path in paths if real_file(path) in for_linking or ownership.is_sanity_path(path)]
    libraries = inspect_libraries(paths, linker, loader_for(programs, linker), also_in=places)
    is_all_software_broken = libraries.all_broken and not programs
    rating = _LibraryRating(own, ownership, for_linking, has_binaries, is_toolkit, is_all_software_broken)
    rated = [replace(problem, bearing=rating.importance_of(problem)) for problem in libraries.troubles]
    return replace(libraries, troubles=tuple(rated))


def _libraries_among(places: Sequence[str]) -> list[str]:
    return [path for folder in places for path in libraries_in(folder)]


def _libraries_for_linking(paths: Sequence[str]) -> set[str]:
    """Returns the real paths of the libraries that have a link such as libz.so, so that users can link them.

    The other libraries may be private to a program.
    """
    return {real_file(path) for path in paths if path.endswith(".so") and os.path.islink(path)}


@dataclass(frozen=True)
class _LibraryRating:
    """The facts about a module that decide how much the problem of one of its libraries matters."""

    own: Footprint
    ownership: Ownership
    for_linking: set[str]  # See `_libraries_for_linking`.
    has_binaries: bool
    is_toolkit: bool
    is_all_software_broken: bool  # The module has only libraries, and none of them loads.

    def importance_of(self, problem: FileProblem) -> Importance:
        # A link out of the install may be for a package that few nodes have.
        is_a_link_out = problem.cause == Cause.LINK_DANGLING and not self._is_inside(problem.culprit)
        if (problem.cause in _DAMAGE and not is_a_link_out) or self.is_all_software_broken:
            return Importance.ESSENTIAL
        is_optional = self._is_private(problem.program) or (is_a_link_out and self.has_binaries)
        if is_optional and not self.ownership.is_sanity_path(problem.program):
            return Importance.INCIDENTAL
        return self.ownership.importance_of(problem.program)

    def _is_inside(self, path: str) -> bool:
        return any(path.startswith(f"{real_folder(root)}/") for root in self.own.likely_roots)

    def _is_private(self, library: str) -> bool:
        return self.is_toolkit or (self.has_binaries and real_file(library) not in self.for_linking)


def problems_of_dependencies(
    programs: Sequence[Program], own: Footprint, ownership: Ownership, linker: Linker
) -> list[FileProblem]:
    """Returns the problems of these programs of dependencies, and of the libraries of dependencies."""
    file_problems, start_problems = problems_of(programs, own, linker)
    problems = [*file_problems, *start_problems]
    places = own_library_folders(own) if own.library_path else []
    paths = [
        path for path in _libraries_among(places) if ownership.importance_of(path) is Importance.INCIDENTAL
    ]
    if paths:
        problems += inspect_libraries(paths, linker, loader_for(programs, linker), places).troubles
    return [replace(problem, bearing=Importance.INCIDENTAL) for problem in problems]


def _shadowing_problem(program: Program, search_path: list[str], own: Footprint) -> FileProblem | None:
    """Returns a problem if a program from elsewhere, earlier on PATH, hides this one."""
    folder, name = os.path.split(program.path)
    found = which(name, list(takewhile(lambda other: other != folder, search_path)))
    if found is None or os.path.dirname(found) in own.path or os.path.samefile(found, program.path):
        return None
    return FileProblem(Cause.PROGRAM_SHADOWED, f"is hidden by {found}")
