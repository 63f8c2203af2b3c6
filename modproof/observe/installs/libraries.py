"""Whether the shared libraries in some folders can be loaded."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from modproof.observe.installs import dynamic_linker, elf
from modproof.observe.installs.library_folders import SHARED_LIBRARY
from modproof.observe.installs.linking import Linker, as_a_library
from modproof.observe.installs.programs import WEB_PAGE, Program, Trouble, examine
from modproof.observe.installs.starting import is_for_this_machine
from modproof.observe.search_path import folders, names_in, which
from modproof.results.causes import Cause

_FEW = 8


@dataclass(frozen=True)
class Libraries:
    """How many libraries were looked at, and what is wrong with some."""

    count: int = 0
    troubles: tuple[Trouble, ...] = ()

    @property
    def all_broken(self) -> bool:
        """Whether there are some, and none can be loaded."""
        return 0 < self.count <= len(self.troubles)

    def telling(self, package: str) -> list[Trouble]:
        """The troubles that count. A large, healthy install has a few that need what is absent."""
        if self.count <= _FEW or 2 * len(self.troubles) >= self.count:
            return list(self.troubles)
        return [trouble for trouble in self.troubles if is_named_after(trouble.program, package)]


def is_named_after(path: str, package: str) -> bool:
    """Whether this is a package's main program or library, as jq and libjq.so.1 are for jq."""
    name = re.sub(r"\.so(\.\d+)*$", "", os.path.basename(path).lower())
    package = re.sub("^(py|r|perl)-", "", os.path.basename(package).lower())  # As Spack names them.
    return name in (package, f"lib{package}", package.replace("-", "_"))


def look_at_libraries(paths: Sequence[str], linker: Linker, loader: str, also_in: Sequence[str]) -> Libraries:
    """Each file counts once, whatever links lead to it."""
    sound = {os.path.realpath(path) for path in linker.sound_libraries.intersection(paths)}
    troubles, count = [], len(sound)
    for real_path, path in {os.path.realpath(path): path for path in paths}.items():
        if real_path in sound:
            continue
        found = _read(path)
        if isinstance(found, elf.Elf):
            resolution = as_a_library(linker.resolve(loader, path, found, also_in), path, found)
            trouble = linker.trouble(replace(resolution, stubs=()), found)
        elif found is None:
            continue
        else:
            trouble = found
        count += 1
        if trouble:
            troubles.append(replace(trouble, program=path))
    return Libraries(count, tuple(troubles))


def libraries_in(folder: str) -> list[str]:
    """The paths of the files in a folder that are named as shared libraries."""
    return [f"{folder}/{name}" for name in sorted(names_in(folder)) if SHARED_LIBRARY.fullmatch(name)]


def loader_for(programs: Sequence[Program], linker: Linker) -> str:
    """The loader of a module's programs or, failing those, its shell's. EESSI has its own."""
    for program in programs:
        if program.binary and program.binary.interpreter and is_for_this_machine(program.binary):
            return program.binary.interpreter if os.path.exists(program.binary.interpreter) else ""
    shell = examine(which("bash", folders(linker.env, "PATH")) or "/bin/sh")
    return (shell and shell.binary and shell.binary.interpreter) or ""


def _read(path: str) -> elf.Elf | Trouble | None:
    """None for what is no library of this machine: a linker script, a stub, or another CPU's."""
    if not os.path.isfile(path):
        is_dangling = os.path.islink(path) and not os.path.exists(path)
        if is_dangling and not dynamic_linker.DRIVER_LIBRARY.match(os.path.basename(path)):
            return Trouble(
                Cause.LINK_DANGLING, f"is a link to {os.path.realpath(path)}, which does not exist"
            )
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(64)
            if not head.startswith(elf.MAGIC):
                is_overwritten = not head[:4].strip(b"\0") or WEB_PAGE.match(head)
                return Trouble(Cause.PROGRAM_CORRUPT, "is empty or overwritten") if is_overwritten else None
            binary = elf.read_elf(file.fileno())
    except PermissionError:
        return Trouble(Cause.PERMISSION_DENIED, "is closed to ordinary users")
    except elf.Damaged:
        return Trouble(Cause.PROGRAM_CORRUPT, "is cut short or damaged")
    is_the_loader = os.path.basename(path).startswith(("ld-", "ld64."))
    return binary if is_for_this_machine(binary) and not is_the_loader else None
