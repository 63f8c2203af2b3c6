"""Looks at the files in a PATH folder: which are programs, and whether each could start."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from modproof.observe import host
from modproof.observe.installs import dynamic_linker, elf
from modproof.observe.search_path import folders, names_in, which

# Files that live in bin folders to be sourced, imported or read: activate, env.sh, libz.so.1.
# A number is no file extension, so python3.11 is a command.
_NOT_A_COMMAND = re.compile(r"(de)?activate.*|.*\.(?!\d+$)\w+|.*\.so(\.\d+)+")
# Hidden files, libraries, and CUDA's debuggers. It ships one for each Python, and starts the one that runs.
_NOT_FOR_USERS = re.compile(r"\..*|.*\.so(\.\d+)*|cuda-gdb-python[\d.]+-tui")
_RUNS_ON = {"x86_64": ("x86_64", "i386"), "aarch64": ("aarch64", "arm")}
_RESOLUTION_CACHE: dict[object, dynamic_linker.Resolution] = {}


@dataclass(frozen=True)
class Trouble:
    """One thing that is wrong with a program."""

    cause: str
    text: str  # Follows the program's name: "needs libfoo.so, which is not found".
    program: str = ""
    library: str = ""  # The one that is missing, if that is the trouble.


@dataclass(frozen=True)
class Program:
    """A file that users may run: a binary, a script, or one that is too broken to tell."""

    path: str
    trouble: Trouble | None = None
    binary: elf.Elf | None = None
    shebang: tuple[str, ...] = ()


@lru_cache(maxsize=64)
def programs_in(folder: str) -> list[Program]:
    """The programs in a folder, sorted by name."""
    found = []
    for name in sorted(names_in(folder)):
        if _NOT_FOR_USERS.fullmatch(name):
            continue
        if program := examine(f"{folder}/{name}"):
            found.append(program)
    return found


def examine(path: str) -> Program | None:
    """The program at this path, with any trouble in the file itself. None if it is no program."""
    try:
        return _examine(path)
    except elf.Damaged:
        return Program(path, Trouble("program-corrupt", "is cut short or damaged"))
    except OSError as error:
        if error.errno == errno.EACCES:
            if os.access(path, os.X_OK):
                return Program(path)  # It may be run, though not read.
            trouble = Trouble("permission-denied", "is closed to ordinary users")
        elif error.errno in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR):
            trouble = Trouble("link-dangling", f"is a link to {os.path.realpath(path)}, which does not exist")
        else:
            raise
        return Program(path, trouble)


def _examine(path: str) -> Program | None:
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):
        return None
    with open(path, "rb", buffering=0) as file:
        head = file.read(256)
        binary = elf.read_elf(file.fileno()) if head.startswith(elf.MAGIC) else None
    is_script = head.startswith(b"#!")
    is_command = not _NOT_A_COMMAND.fullmatch(os.path.basename(path))

    if os.access(path, os.X_OK):
        if not head and is_command:
            return Program(path, Trouble("program-corrupt", "is empty"))
        if is_script:
            return Program(path, shebang=_shebang_words(head))
        if binary or is_command:
            return Program(path, binary=binary)
        return None
    someone_may_run_it = mode & (stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH)
    if someone_may_run_it and (binary or is_script):
        if mode & stat.S_IXOTH:
            return Program(path, Trouble("permission-denied", "is on a filesystem mounted noexec"))
        return Program(path, Trouble("permission-denied", "is closed to ordinary users"))
    if (binary and binary.is_program) or (is_script and is_command):
        return Program(path, Trouble("not-executable", "is not executable"))
    return None


def _shebang_words(head: bytes) -> tuple[str, ...]:
    """Only blanks and tabs split the line. As in the kernel, a carriage return is part of a word."""
    line = os.fsdecode(head[2:].partition(b"\n")[0])
    return tuple(word for word in line.replace("\t", " ").split(" ") if word)


def start_trouble(
    program: Program, env: Mapping[str, str], *, has_driver: bool, timeout: float
) -> Trouble | None:
    """What would stop this program from starting in this environment, or None."""
    if program.shebang:
        return _script_trouble(program.shebang, env)
    binary = program.binary
    if binary is None:
        return None
    if trouble := _cpu_trouble(binary):
        return trouble
    if binary.interpreter is None:
        return None
    if not os.access(binary.interpreter, os.X_OK):
        return Trouble("interpreter-missing", f"needs the loader {binary.interpreter}, which does not exist")
    path = os.path.realpath(program.path) if os.path.islink(program.path) else program.path
    # The folder is in the key because a search path may be relative to it, through $ORIGIN.
    key = (os.path.dirname(path), binary, env.get("LD_LIBRARY_PATH"), env.get("LD_PRELOAD"))
    if key not in _RESOLUTION_CACHE:
        real_path = os.path.realpath(path)
        _RESOLUTION_CACHE[key] = dynamic_linker.resolve(binary.interpreter, real_path, env, timeout)
    return _library_trouble(_RESOLUTION_CACHE[key], has_driver)


def _cpu_trouble(binary: elf.Elf) -> Trouble | None:
    here = os.uname().machine
    built_for = elf.MACHINES.get(binary.machine, f"ELF machine {binary.machine}")
    if here in elf.MACHINES.values() and built_for not in _RUNS_ON.get(here, (here,)):
        return Trouble("cpu-unsupported", f"is built for {built_for}, and this node is {here}")
    level = host.x86_level()
    if binary.x86_level > level:
        return Trouble("cpu-unsupported", f"needs x86-64-v{binary.x86_level}; this CPU is v{level}")
    return None


def _script_trouble(shebang: tuple[str, ...], env: Mapping[str, str]) -> Trouble | None:
    interpreter, *words = shebang
    if not os.access(interpreter, os.X_OK):
        return Trouble("interpreter-missing", f"needs the interpreter {interpreter!r}, which does not exist")
    if os.path.basename(interpreter) == "env":
        name = _command_of_env(words)
        if name and "/" not in name and not which(name, folders(env, "PATH")):
            return Trouble("interpreter-missing", f"needs the interpreter {name!r}, which is not on PATH")
    return None


def _command_of_env(arguments: list[str]) -> str | None:
    """The first argument that is neither an option nor an assignment."""
    for word in arguments:
        if not word.startswith("-") and "=" not in word:
            return word
    return None


def _library_trouble(resolution: dynamic_linker.Resolution, has_driver: bool) -> Trouble | None:
    # A missing driver library is a fault only on a node with a driver, and only if every driver has it.
    expected = ("libcuda.so.1", "libnvidia-ml.so.1") if has_driver else ()
    missing = [
        name
        for name in resolution.missing
        if name in expected or not dynamic_linker.DRIVER_LIBRARY.match(name)
    ]
    if missing:
        return Trouble("library-missing", f"needs {missing[0]}, which is not found", library=missing[0])
    if resolution.missing_versions:
        return Trouble("symbol-version-missing", f"needs {resolution.missing_versions[0]}")
    if resolution.stubs:
        return Trouble("stub-library", f"would load the stub {resolution.stubs[0]}")
    if resolution.failure and not resolution.missing:
        return Trouble("program-corrupt", f"cannot be loaded: the loader {resolution.failure}")
    return None
