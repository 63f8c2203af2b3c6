"""Examines a module's programs and libraries, and decides how much each problem matters for the module."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.libraries import Libraries, libraries_in, loader_for, look_at_libraries
from modproof.observe.installs.library_folders import is_system_folder, real_file, real_folder
from modproof.observe.installs.linking import Linker
from modproof.observe.installs.ownership import Ownership
from modproof.observe.installs.programs import Bearing, Program, Trouble
from modproof.observe.installs.starting import start_trouble
from modproof.observe.installs.toolkit_files import NCU_NAMES
from modproof.observe.search_path import folders, which
from modproof.results.causes import Cause

# The file itself is damaged or unreadable. That never happens in a healthy install, whatever the node lacks.
_DAMAGE = (Cause.PROGRAM_CORRUPT, Cause.LINK_DANGLING, Cause.PERMISSION_DENIED)
_OF_SIDE_SCRIPTS = (Cause.INTERPRETER_MISSING, Cause.NOT_EXECUTABLE, Cause.SHEBANG_TOO_LONG)


def troubles_of(
    programs: Sequence[Program], own: Footprint, linker: Linker
) -> tuple[list[Trouble], list[Trouble]]:
    """Returns the problems of the files themselves, and those that stop the other programs from starting."""
    file_troubles, start_troubles = [], []
    search_path = folders(linker.env, "PATH")
    for program in programs:
        if trouble := program.trouble or _shadow(program, search_path, own):
            file_troubles.append(replace(trouble, program=program.path))
        elif trouble := start_trouble(program, linker, own.root):
            start_troubles.append(replace(trouble, program=program.path))
    return file_troubles, start_troubles


def bearings_of(
    troubles: Sequence[Trouble], programs: Sequence[Program], ownership: Ownership, *, is_toolkit: bool
) -> dict[str, Bearing]:
    """Returns how much the problem of each program matters for the module, by the program's path."""
    declared = {program.path: ownership.bearing_of(program.path) for program in programs}
    candidates = {path for path, bearing in declared.items() if bearing is not Bearing.INCIDENTAL}
    is_any_left = bool(candidates - {trouble.program for trouble in troubles})
    bearings = {}
    for trouble in troubles:
        bearing = declared[trouble.program]
        is_nvcc_or_ncu = is_toolkit and os.path.basename(trouble.program) in ("nvcc", *NCU_NAMES)
        if is_nvcc_or_ncu or (trouble.program in candidates and not is_any_left):
            bearing = Bearing.ESSENTIAL
        elif bearing is Bearing.ESSENTIAL:
            bearing = _of_a_declared_program(trouble, ownership)
        elif bearing is Bearing.UNDECIDED and not is_toolkit:
            bearing = _of_an_undeclared_program(trouble)
        bearings[trouble.program] = bearing
    return bearings


def _of_a_declared_program(trouble: Trouble, ownership: Ownership) -> Bearing:
    """Rates the problem of a program that a manifest or a sanity path declares as the module's own."""
    if trouble.cause == Cause.PROGRAM_SHADOWED:  # The other program with that name may work just as well.
        return Bearing.UNDECIDED
    is_a_side_script = trouble.wanted and not ownership.promises(trouble.program, trouble.wanted)
    return Bearing.INCIDENTAL if is_a_side_script else Bearing.ESSENTIAL


def _of_an_undeclared_program(trouble: Trouble) -> Bearing:
    """Rates the problem of a program that no manifest or sanity path mentions.

    Without such a record, every program on the module's PATH is its own. But a script may expect the user to
    supply a tool, so that case stays undecided.
    """
    wants_a_tool = trouble.wanted and "/" not in trouble.wanted
    is_doubtful = wants_a_tool or trouble.cause in (*_OF_SIDE_SCRIPTS, Cause.PROGRAM_SHADOWED)
    return Bearing.UNDECIDED if is_doubtful else Bearing.ESSENTIAL


def library_places(own: Footprint) -> list[str]:
    """Returns the folders on the module's library path or, if it has none, its lib and lib64.

    Other software links to lib and lib64 even without a library path.
    """
    places = own.library_path or [f"{root}/{lib}" for root in own.likely_roots for lib in ("lib", "lib64")]
    return [folder for folder in places if not is_system_folder(folder) and not folder.endswith("/stubs")]


def look_at_own_libraries(
    own: Footprint, programs: Sequence[Program], ownership: Ownership, linker: Linker, *, is_toolkit: bool
) -> Libraries:
    """Checks the libraries that were not just installed as dependencies, and rates their problems.

    A toolkit's libraries are judged by its components instead, unless they are damaged.
    """
    places = library_places(own)
    paths = [path for folder in places for path in libraries_in(folder)]
    paths = [path for path in paths if ownership.bearing_of(path) is not Bearing.INCIDENTAL]
    if not paths:
        return Libraries()
    # A link such as libz.so is there so that users can link. Other libraries may be a program's private ones.
    for_linking = {real_file(path) for path in paths if path.endswith(".so") and os.path.islink(path)}
    has_binaries = any(program.binary for program in programs)
    if has_binaries and not own.library_path:
        paths = [path for path in paths if real_file(path) in for_linking or ownership.is_sanity_path(path)]
    libraries = look_at_libraries(paths, linker, loader_for(programs, linker), also_in=places)
    inside = tuple(f"{real_folder(root)}/" for root in own.likely_roots)
    troubles = []
    for trouble in libraries.troubles:
        bearing = ownership.bearing_of(trouble.program)
        is_private = is_toolkit or (has_binaries and real_file(trouble.program) not in for_linking)
        # A link out of the install may be for a package that few nodes have.
        is_a_link_out = trouble.cause == Cause.LINK_DANGLING and not trouble.culprit.startswith(inside)
        is_optional = is_private or (is_a_link_out and has_binaries)
        if (trouble.cause in _DAMAGE and not is_a_link_out) or (libraries.all_broken and not programs):
            bearing = Bearing.ESSENTIAL
        elif is_optional and not ownership.is_sanity_path(trouble.program):
            bearing = Bearing.INCIDENTAL
        troubles.append(replace(trouble, bearing=bearing))
    return replace(libraries, troubles=tuple(troubles))


def notes_on_the_rest(
    programs: Sequence[Program], own: Footprint, ownership: Ownership, linker: Linker
) -> list[Trouble]:
    """Returns the problems of these programs of dependencies, and of the libraries of dependencies."""
    troubles = [trouble for kind in troubles_of(programs, own, linker) for trouble in kind]
    places = library_places(own) if own.library_path else []
    paths = [path for folder in places for path in libraries_in(folder)]
    paths = [path for path in paths if ownership.bearing_of(path) is Bearing.INCIDENTAL]
    if paths:
        troubles += look_at_libraries(paths, linker, loader_for(programs, linker), places).troubles
    return [replace(trouble, bearing=Bearing.INCIDENTAL) for trouble in troubles]


def _shadow(program: Program, search_path: list[str], own: Footprint) -> Trouble | None:
    """Returns a problem if a program from elsewhere, earlier on PATH, hides this one."""
    folder, name = os.path.split(program.path)
    found = which(name, list(takewhile(lambda other: other != folder, search_path)))
    if found is None or os.path.dirname(found) in own.path or os.path.samefile(found, program.path):
        return None
    return Trouble(Cause.PROGRAM_SHADOWED, f"is hidden by {found}")
