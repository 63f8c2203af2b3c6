"""Chooses the uses that suit a module's files. A use is a small test with a known answer.

inventory/uses.yaml has the script of each use, and the files that it needs.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from modproof.config.inventory import Use
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.mpi import TIME_LIMIT, two_ranks_line
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.python_packages import PythonFolder
from modproof.observe.running.trial import Trial
from modproof.results.check_ids import Check

COMPILERS = {"cc": ("gcc", "cc", "clang"), "cxx": ("g++", "c++", "clang++"), "fc": ("gfortran",)}


def use_trials(
    uses: Mapping[str, Mapping[str, Use]],
    files: OwnFiles,
    packages: Sequence[PythonFolder],
    named_program: str,
) -> list[Trial]:
    """Returns a trial for each use whose files the module installs.

    `uses` is keyed by check, and then by name. `named_program` is the path of the program that has the
    module's name, or an empty string.
    """
    trials = []
    for check, by_name in uses.items():
        for name, use in by_name.items():
            trial = Trial(check, name, use.run, answer=use.answer, cause=use.cause)
            if chosen := _for_a_package(trial, use, packages) or _for_files(trial, use, files, named_program):
                if use.only_warns and not chosen.is_own:
                    continue
                bearing = Importance.UNDECIDED if use.only_warns else chosen.bearing
                trials.append(_with_tools(replace(chosen, bearing=bearing), use, files))
    return trials


def link_flags(files: OwnFiles) -> list[str]:
    """Returns the compiler flags that find the module's headers and libraries, at build and at run time."""
    flags = [f"-I{folder}" for folder in files.include_folders]
    return [*flags, *(f"-L{folder}" for folder in files.library_folders), *run_path_flags(files)]


def run_path_flags(files: OwnFiles) -> list[str]:
    """Returns the linker flags that let a program find the module's libraries without LD_LIBRARY_PATH.

    The libraries' own dependencies are left to the loader, which searches more folders than the linker.
    """
    paths = [f"-rpath={folder}" for folder in files.library_folders]
    return ["-Xlinker", "--allow-shlib-undefined", *(word for path in paths for word in ("-Xlinker", path))]


def _for_a_package(trial: Trial, use: Use, packages: Sequence[PythonFolder]) -> Trial | None:
    """Returns the trial adapted to the module's copy of the use's Python package, or None if none applies."""
    if not use.package:
        return None
    for folder in packages:
        bearing = folder.bearing_of(use.package)
        is_a_dependency = bearing is Importance.INCIDENTAL
        # Software is useless without its framework, so try the framework on the GPU even as a dependency.
        if bearing and folder.python and (not is_a_dependency or trial.check == Check.GPU_USE):
            return replace(
                trial,
                command=f"python={folder.python}\n{trial.command}",
                bearing=Importance.UNDECIDED if is_a_dependency else Importance.ESSENTIAL,
                is_own=not is_a_dependency,
            )
    return None


def _for_files(trial: Trial, use: Use, files: OwnFiles, named_program: str) -> Trial | None:
    """Returns the trial adapted to the module's files, or None if the module lacks a file of the use."""
    paths = [*map(files.program, use.programs), *map(files.header, use.headers)]
    paths += map(files.library, use.libraries)
    if not (paths and all(paths)):
        return None
    if trial.check == Check.GPU_USE:
        return replace(trial, needs_toolkit=True)
    ownership = files.ownership
    # EasyBuild's sanity check names only other files, so these are not the module's own software.
    if all(ownership.importance_of(path) is Importance.INCIDENTAL for path in paths):
        return replace(trial, bearing=Importance.UNDECIDED, is_own=False)
    # No record may say which files are the module's own. If a program then has the module's name, that
    # program is its own software, and the other files only came with it.
    is_bundled = (
        named_program
        and named_program not in paths
        and ownership.importance_of(paths[0]) is Importance.UNDECIDED
    )
    return replace(trial, is_own=not (is_bundled or ownership.is_in_host_runtime(paths[0])))


def _with_tools(trial: Trial, use: Use, files: OwnFiles) -> Trial:
    """Returns the trial with lines before its script that set variables such as $CC for that script."""
    lines = ["set -eo pipefail"]
    for variable, names in COMPILERS.items():
        if re.search(rf"\${variable}\b", use.run):
            if not (compiler := files.on_path(*names)):
                return replace(trial, left_out=f"neither the module nor the OS has {names[0]}")
            lines.append(f"{variable}={compiler}")
    if "two_ranks " in use.run:
        if not (line := two_ranks_line(files)):
            return replace(trial, left_out="the module loads no mpirun")
        lines.append(f'two_ranks() {{ {line} "$@"; }}')
        trial = replace(trial, needs_loopback=True, time_limit=TIME_LIMIT)
    if "$library" in use.run:
        lines.append(f"library={shlex.quote(files.library(use.libraries[0]))}")
    if "${flags[@]}" in use.run:
        lines.append(f"flags=({shlex.join(link_flags(files))})")
    return replace(trial, command="\n".join([*lines, trial.command.strip()]))
