"""Inspects the files that a module refers to outside PATH: in its functions, aliases and other variables."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from modproof.base.files import contents
from modproof.observe.installs.contents.manifests import site_packages_of
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.library_folders import (
    find_file,
    is_system_folder,
    real_file,
    real_folder,
    system_libraries,
)
from modproof.observe.installs.software.libraries import inspect_libraries, loader_for
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import FileProblem, Program
from modproof.observe.installs.software.starting import wrapped_program_problem
from modproof.observe.installs.software.wrappers import started_by_function
from modproof.observe.search_path import folders, names_in, which
from modproof.results.causes import Cause

# The first four are checked elsewhere. EasyBuild's EBDEVEL variables name files that only a build reads.
_IGNORED_VARIABLES = re.compile(r"PATH|LD_LIBRARY_PATH|LD_PRELOAD|MODULEPATH.*|EBDEVEL.*")
_ARCHIVE_NAME = re.compile(r".*\.(jar|zip|egg|whl)")


@dataclass(frozen=True)
class DeadVariable:
    """A variable that names a path which does not exist, and which users cannot create."""

    name: str
    path: str
    last_folder: str  # The deepest folder above the path that exists, with links followed.


@dataclass(frozen=True)
class References:
    """The files that a module's functions, aliases and variables refer to, and their problems."""

    found: int = 0  # How many of the files and folders were checked and exist.
    troubles: tuple[FileProblem, ...] = ()  # Of functions, aliases, LD_PRELOAD and archives in variables.
    dead_variables: tuple[DeadVariable, ...] = ()
    files: tuple[str, ...] = ()  # The archives and images that it runs, with links followed.
    containers: dict[str, str] = field(default_factory=dict)  # The runtime for each image that it runs.
    started: tuple[str, ...] = ()  # The programs and scripts that its functions start, with links followed.
    folders: tuple[str, ...] = ()  # The folders that its variables name, with links followed.


def inspect_references(own: Footprint, linker: Linker) -> References:
    """Inspects what a module's functions, aliases and variables refer to.

    `linker` has the environment in which the module is loaded.
    """
    problems, started, healthy_count = _inspect_functions(own, linker)
    for library in own.preloaded:
        if problem := _preload_problem(library, linker):
            problems.append(replace(problem, program="LD_PRELOAD"))
        else:
            healthy_count += 1
    paths = _paths_in_variables(own)
    linker.variable_paths.update(path for _, path in paths)
    dead_variables = _dead_variables(paths)
    existing = [path for _, path in paths if os.path.exists(path)]
    linker.searched.update(os.path.dirname(path) for _, path in paths if path not in existing)
    archives = list(filter(_ARCHIVE_NAME.fullmatch, existing))
    problems += _unreadable_archives(paths, archives)
    archives += filter(_ARCHIVE_NAME.fullmatch, started)
    return References(
        found=healthy_count + len(existing),
        troubles=tuple(problems),
        dead_variables=dead_variables,
        files=tuple(sorted(set(map(real_file, (*archives, *linker.images))))),
        containers=dict(linker.images),
        started=tuple(sorted(set(map(real_file, started)))),
        folders=tuple(sorted({real_folder(path) for path in existing if os.path.isdir(path)})),
    )


def _inspect_functions(own: Footprint, linker: Linker) -> tuple[list[FileProblem], list[str], int]:
    """Checks the program that each shell function or alias starts.

    Returns the problems, the paths that are certainly started, and the number of functions that are known to
    be healthy.
    """
    problems, started, healthy_count = [], [], 0
    for name, code in own.functions.items():
        wrapped = started_by_function(code, linker.env, linker.used)
        if wrapped is None:
            continue
        if problem := wrapped_program_problem(wrapped, linker, own.root or "/"):
            problems.append(replace(problem, program=name))
        elif wrapped.is_certain:
            healthy_count += 1
        target = wrapped.script or wrapped.program
        if wrapped.is_certain and target.startswith("/"):
            started.append(target)
    return problems, started, healthy_count


def _dead_variables(paths: list[tuple[str, str]]) -> tuple[DeadVariable, ...]:
    dead = []
    for name, path in paths:
        if folder := _existing_folder_above(path):
            dead.append(DeadVariable(name, path, folder))
    return tuple(dead)


def _unreadable_archives(paths: list[tuple[str, str]], archives: list[str]) -> list[FileProblem]:
    """Returns a problem for each variable that names one of these archives, if users cannot read it."""
    problems = []
    for name, path in paths:
        if path in archives and not os.access(path, os.R_OK):
            text = f"names {path}, which is not readable by ordinary users"
            problems.append(FileProblem(Cause.PERMISSION_DENIED, text, program=name))
    return problems


def python_packages_not_on_path(own: Footprint, programs: list[Program], linker: Linker) -> tuple[str, ...]:
    """Returns the install's folders of Python packages that the loaded Python does not search."""
    unreached = []
    for root in own.claimed_roots:
        for folder in site_packages_of(root):
            if not _is_for_another_installs_python(folder, linker) or _is_in_a_python_variable(folder, own):
                continue
            if not _finds_its_own_packages(root, programs) and names_in(folder):
                unreached.append(folder)
    return tuple(unreached)


def _is_for_another_installs_python(site_packages: str, linker: Linker) -> bool:
    """Returns whether the Python on PATH has the folder's version, and comes from another install."""
    version = os.path.basename(os.path.dirname(site_packages))
    python = _python_of(version, folders(linker.env, "PATH"))
    if not python:
        return False
    prefix = real_folder(os.path.dirname(os.path.dirname(python)))
    return not (is_system_folder(prefix) or f"{site_packages}/".startswith(f"{prefix}/"))


def _is_in_a_python_variable(site_packages: str, own: Footprint) -> bool:
    """Returns whether a variable such as PYTHONPATH or EBPYTHONPREFIXES has this folder, or one above it."""
    paths: list[str] = []
    for name, value in {**own.settings, **own.additions}.items():
        if "PYTHON" in name:
            paths += filter(None, value.split(":"))
    return any(f"{site_packages}/".startswith(f"{real_folder(path)}/") for path in [*paths, *own.python_path])


def _finds_its_own_packages(root: str, programs: list[Program]) -> bool:
    """Returns whether an install has a Python of its own, or scripts that find the packages themselves."""
    if any(name.startswith("python") for name in names_in(f"{root}/bin")):
        return True
    return any("site-packages" in contents(program.path) for program in programs if program.shebang)


def _python_of(version: str, search_path: list[str]) -> str | None:
    """Returns the Python that users get, or None if it is not of this version, such as python3.11."""
    pythons = (which(name, [folder]) for folder in search_path for name in ("python3", "python"))
    python = next(filter(None, pythons), "")
    versions = {name for name in names_in(os.path.dirname(python)) if re.fullmatch(r"python\d\.\d+", name)}
    return python if python and (version in versions or not versions) else None


def _preload_problem(library: str, linker: Linker) -> FileProblem | None:
    """Returns the problem of a library in LD_PRELOAD, or None."""
    if "$" in library or library in system_libraries():  # Only the loader can expand a name such as $LIB.
        return None
    path = library
    if "/" not in library:
        path = find_file(library, folders(linker.env, "LD_LIBRARY_PATH")) or ""
    if not os.path.lexists(path):
        return FileProblem(Cause.LIBRARY_MISSING, f"names {library}, which is not found", library=library)
    for problem in inspect_libraries([path], linker, loader_for((), linker), ()).troubles:
        return replace(problem, text=f"names {path}, which {problem.text}")
    return None


def _paths_in_variables(own: Footprint) -> list[tuple[str, str]]:
    """Returns the name and path for each path in the module's variables that should exist.

    Templates add folders such as share/man to search paths whether or not an install has them. So the folders
    inside the install that are added to a search path are left out.
    """
    roots = tuple(f"{root}/" for root in own.likely_roots if os.path.isdir(root))
    paths = [(name, path) for name, value in own.settings.items() for path in value.split(":")]
    for name, value in own.additions.items():
        for path in value.split(":"):
            if _ARCHIVE_NAME.fullmatch(path) or not f"{path}/".startswith(roots):
                paths.append((name, path))
    return [
        (name, os.path.normpath(path))
        for name, path in paths
        if path and not _IGNORED_VARIABLES.fullmatch(name)
    ]


def _existing_folder_above(path: str) -> str | None:
    """Returns the deepest existing folder above a missing path.

    Returns None if the path exists, or if nothing shows that it should.
    """
    folder, name = os.path.split(path)
    # A database is named by the common start of its files' names.
    if os.path.exists(path) or any(other.startswith(f"{name}.") for other in names_in(folder)):
        return None
    folder = os.path.dirname(os.path.realpath(path))
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    is_denied = not os.access(folder, os.X_OK)
    # A program may create its cache in a folder that is meant for users' files.
    is_for_users = os.access(folder, os.W_OK) and os.stat(folder).st_uid != os.getuid()
    return None if is_denied or is_for_users else folder
