"""Checks whether the shared libraries in some folders can be loaded."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from modproof.observe.installs.binaries import dynamic_linker, elf
from modproof.observe.installs.library_folders import SHARED_LIBRARY, find_file, real_file
from modproof.observe.installs.software.linking import Linker, without_host_symbols
from modproof.observe.installs.software.programs import WEB_PAGE, FileProblem, Program, examine
from modproof.observe.installs.software.starting import is_for_this_machine
from modproof.observe.search_path import folders, names_in, which
from modproof.results.causes import Cause


@dataclass(frozen=True)
class Libraries:
    """The number of libraries that were inspected, and their problems."""

    count: int = 0
    troubles: tuple[FileProblem, ...] = ()

    @property
    def all_broken(self) -> bool:
        """Whether there are libraries, and none of them can be loaded."""
        return 0 < self.count <= len(self.troubles)


def inspect_libraries(paths: Sequence[str], linker: Linker, loader: str, also_in: Sequence[str]) -> Libraries:
    """Checks that each library can be loaded. A file counts once, however many links lead to it."""
    healthy = set(map(real_file, linker.healthy_libraries))
    problems, count = [], 0
    linker.used.update(paths)
    for real_path, path in {real_file(path): path for path in paths}.items():
        found = None if real_path in healthy else _read(path)
        if found or real_path in healthy:
            count += 1
        if isinstance(found, FileProblem):
            problems.append(replace(found, program=path, culprit=real_path))
        elif found:
            resolution = linker.resolve(_loader_in_rpath(real_path, found, loader), path, found, also_in)
            if problem := linker.problem_in(
                replace(without_host_symbols(resolution, path, found), stubs=()), found
            ):
                problems.append(replace(problem, program=path))
    return Libraries(count, tuple(problems))


def _loader_in_rpath(path: str, library: elf.Elf, usual: str) -> str:
    """Returns the loader in the library's RPATH, or else the usual loader.

    A library whose RPATH leads to another glibc works only with that glibc's loader, as in EESSI.
    """
    return find_file(os.path.basename(usual), library.search_path(path)) or usual


def libraries_in(folder: str) -> list[str]:
    """Returns the paths of the files in a folder that are named like shared libraries."""
    return [f"{folder}/{name}" for name in sorted(names_in(folder)) if SHARED_LIBRARY.fullmatch(name)]


def loader_for(programs: Sequence[Program], linker: Linker) -> str:
    """Returns the loader of a module's programs or, if there are none, of its shell. EESSI has its own."""
    for program in programs:
        if program.binary and program.binary.interpreter and is_for_this_machine(program.binary):
            return program.binary.interpreter if os.path.exists(program.binary.interpreter) else ""
    shell = examine(which("bash", folders(linker.env, "PATH")) or "/bin/sh")
    return (shell and shell.binary and shell.binary.interpreter) or ""


def _read(path: str) -> elf.Elf | FileProblem | None:
    """Returns a library's ELF fields, or the problem of the file itself.

    Returns None for a file that is not a library for this machine, such as a linker script, a stub, or a
    build for another CPU.
    """
    if not os.path.isfile(path):
        is_dangling = os.path.islink(path) and not os.path.exists(path)
        if is_dangling and not dynamic_linker.DRIVER_LIBRARY.match(os.path.basename(path)):
            return FileProblem(
                Cause.LINK_DANGLING, f"is a link to {os.path.realpath(path)}, which does not exist"
            )
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(64)
            if not head.startswith(elf.MAGIC):
                is_overwritten = not head[:4].strip(b"\0") or WEB_PAGE.match(head)
                return (
                    FileProblem(Cause.PROGRAM_CORRUPT, "is empty or overwritten") if is_overwritten else None
                )
            binary = elf.read_elf(file.fileno())
    except PermissionError:
        return FileProblem(Cause.PERMISSION_DENIED, "is not readable by ordinary users")
    except elf.Damaged:
        return FileProblem(Cause.PROGRAM_CORRUPT, "is truncated or damaged")
    is_the_loader = os.path.basename(path).startswith(("ld-", "ld64."))
    return binary if is_for_this_machine(binary) and not is_the_loader else None
