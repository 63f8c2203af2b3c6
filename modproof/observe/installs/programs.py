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

# Files that live in bin folders to be sourced, imported or read.
_NOT_A_COMMAND = re.compile(r"(de)?activate.*|.*\.(?!\d+$)\w+|.*\.so(\.\d+)+")
# CUDA ships a debugger for each Python, and starts the one that can run.
_NOT_FOR_USERS = re.compile(r"\..*|.*\.so(\.\d+)*|cuda-gdb-python[\d.]+-tui")
_RUNS_ON = {"x86_64": ("x86_64", "i386"), "aarch64": ("aarch64", "arm")}
_VERDICTS: dict[object, dynamic_linker.Resolution] = {}


@dataclass(frozen=True)
class Trouble:
    cause: str
    text: str  # Follows the program's name: "needs libfoo.so, which is not found".
    program: str = ""
    library: str = ""  # The one that is missing, if that is the trouble.


@dataclass(frozen=True)
class Program:
    path: str
    trouble: Trouble | None = None
    binary: elf.Elf | None = None
    shebang: tuple[str, ...] = ()


@lru_cache(maxsize=64)
def programs_in(folder: str) -> list[Program]:
    names = (name for name in sorted(names_in(folder)) if not _NOT_FOR_USERS.fullmatch(name))
    return list(filter(None, (examine(f"{folder}/{name}") for name in names)))


def examine(path: str) -> Program | None:
    """None for a file that is no program."""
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
    info = os.stat(path)
    if not stat.S_ISREG(info.st_mode):
        return None
    with open(path, "rb", buffering=0) as file:
        head = file.read(256)
        binary = elf.read_elf(file.fileno()) if head.startswith(elf.MAGIC) else None
    shebang = (
        tuple(os.fsdecode(head[2:].partition(b"\n")[0]).replace("\t", " ").split(" "))
        if head[:2] == b"#!"
        else ()
    )
    is_command = not _NOT_A_COMMAND.fullmatch(os.path.basename(path))
    if os.access(path, os.X_OK):
        if not head and is_command:
            return Program(path, Trouble("program-corrupt", "is empty"))
        return (
            Program(path, None, binary, tuple(filter(None, shebang)))
            if binary or shebang or is_command
            else None
        )
    if info.st_mode & 0o111 and (binary or shebang):
        closed = "is on a filesystem mounted noexec" if info.st_mode & 1 else "is closed to ordinary users"
        return Program(path, Trouble("permission-denied", closed))
    if (binary and binary.is_program) or (shebang and is_command):
        return Program(path, Trouble("not-executable", "is not executable"))
    return None


def start_trouble(
    program: Program, env: Mapping[str, str], *, has_driver: bool, timeout: float
) -> Trouble | None:
    """What would stop this program from starting in this environment."""
    if program.shebang:
        return _script_trouble(program.shebang, env)
    binary, here = program.binary, os.uname().machine
    if binary is None:
        return None
    built_for = elf.MACHINES.get(binary.machine, f"ELF machine {binary.machine}")
    if here in elf.MACHINES.values() and built_for not in _RUNS_ON.get(here, (here,)):
        return Trouble("cpu-unsupported", f"is built for {built_for}, and this node is {here}")
    if binary.x86_level > host.x86_level():
        return Trouble(
            "cpu-unsupported", f"needs x86-64-v{binary.x86_level}; this CPU is v{host.x86_level()}"
        )
    if binary.interpreter is None:
        return None
    if not os.access(binary.interpreter, os.X_OK):
        return Trouble("interpreter-missing", f"needs the loader {binary.interpreter}, which does not exist")
    real = os.path.realpath(program.path) if os.path.islink(program.path) else program.path
    alike = (os.path.dirname(real), binary, env.get("LD_LIBRARY_PATH"), env.get("LD_PRELOAD"))
    if alike not in _VERDICTS:
        _VERDICTS[alike] = dynamic_linker.resolve(binary.interpreter, os.path.realpath(real), env, timeout)
    return _library_trouble(_VERDICTS[alike], has_driver)


def _script_trouble(shebang: tuple[str, ...], env: Mapping[str, str]) -> Trouble | None:
    interpreter, *words = shebang
    if not os.access(interpreter, os.X_OK):
        return Trouble("interpreter-missing", f"needs the interpreter {interpreter!r}, which does not exist")
    if os.path.basename(interpreter) == "env":
        name = next((word for word in words if not word.startswith("-") and "=" not in word), "/")
        if "/" not in name and not which(name, folders(env, "PATH")):
            return Trouble("interpreter-missing", f"needs the interpreter {name!r}, which is not on PATH")
    return None


def _library_trouble(resolution: dynamic_linker.Resolution, has_driver: bool) -> Trouble | None:
    # Only the compute libraries come with every driver install.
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
