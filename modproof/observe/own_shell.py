"""Inspects the caller's own environment for `doctor`: the tools on PATH, and whether its folders work."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field

from modproof.base.files import contents
from modproof.observe.installs.binaries.dynamic_linker import driver_libraries_on, is_stub
from modproof.observe.installs.binaries.fatbin import read_gpu_code
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import FileProblem, Program, examine
from modproof.observe.installs.software.starting import is_for_this_machine, start_problem
from modproof.observe.installs.software.wrappers import wrapped_by
from modproof.observe.installs.toolkits.toolkit_files import NCU_NAMES
from modproof.observe.modules.load_environment import root_of
from modproof.observe.modules.session import Session, temporary_folder_in
from modproof.observe.modules.shell import entries
from modproof.observe.nvidia.locks import Locks, UnusableLock, observe_locks
from modproof.observe.nvidia.ncu import parse_chips, parse_version
from modproof.observe.search_path import folders, which
from modproof.results.gpu_code import Component
from modproof.system.process import Completed

_MIN_FREE_BYTES = 16 << 20


@dataclass(frozen=True)
class Tool:
    """A program on the caller's PATH."""

    path: str
    module: str | None = None  # The loaded module that provides the program.


@dataclass(frozen=True)
class OwnNcu:
    """The ncu that the caller's shell finds."""

    tool: Tool | None = None
    answer: Completed | None = None
    version: str | None = None
    chips: tuple[str, ...] = ()
    hidden: Tool | None = None  # The ncu of a loaded module, which comes later on PATH.


@dataclass(frozen=True)
class OwnEnvironment:
    """The caller's temporary folder and HOME, and the driver libraries on the caller's LD_LIBRARY_PATH."""

    tmp: str
    tmp_problem: str = ""
    home_problem: str = ""
    locks: Locks = field(default_factory=Locks)  # The lock files of ncu that this user cannot use.
    stub: str | None = None
    own_libcuda: str | None = None  # A libcuda that is not a stub, and is found before the system's libcuda.


@dataclass(frozen=True)
class OwnProgram:
    """A program that the caller named. modproof reads the program, and does not run it."""

    path: str | None = None
    trouble: FileProblem | None = None
    components: tuple[Component, ...] = ()  # Those of the program and its libraries that have GPU code.
    is_script: bool = False


def tools_named(name: str, env: Mapping[str, str]) -> list[Tool]:
    """Returns each program with this name on PATH, in the order of PATH."""
    paths = [path for folder in folders(env, "PATH") if (path := which(name, [os.path.abspath(folder)]))]
    return [Tool(path, _module_of(path, env)) for path in paths]


def observe_own_ncu(session: Session) -> OwnNcu:
    """Asks the first ncu on PATH for its version and for the GPU chips that it supports."""
    tools = next(filter(None, (tools_named(name, session.env) for name in NCU_NAMES)), [])
    if not tools:
        return OwnNcu()
    first = tools[0]
    others = [tool for tool in tools[1:] if tool.module and not os.path.samefile(tool.path, first.path)]
    answer = session.run([first.path, "--version"])
    version = parse_version(answer.stdout) if answer.ok else None
    chips = parse_chips(session.run([first.path, "--list-chips"]).stdout) if version else ()
    return OwnNcu(first, answer, version, chips, others[0] if others else None)


def observe_own_environment(env: Mapping[str, str]) -> OwnEnvironment:
    """Tests the caller's temporary folder and HOME, and looks for driver libraries on LD_LIBRARY_PATH.

    The tests leave no file behind.
    """
    tmp = os.path.abspath(temporary_folder_in(env))
    libraries = driver_libraries_on(folders(env, "LD_LIBRARY_PATH"))
    stubs = [path for path in libraries if is_stub(path)]
    others = [path for path in libraries if path not in stubs and not is_system_folder(os.path.dirname(path))]
    tmp_problem = _why_unusable(tmp)
    return OwnEnvironment(
        tmp=tmp,
        tmp_problem=tmp_problem,
        home_problem=_home_problem(env.get("HOME", "")),
        locks=Locks() if tmp_problem else _locks_that_block_the_caller(tmp),
        stub=stubs[0] if stubs else None,
        own_libcuda=others[0] if others else None,
    )


def observe_program(name: str, linker: Linker) -> OwnProgram:
    """Reads a program and the libraries that it would load.

    For a wrapper script, it reads the program that the script starts.
    """
    path = _find_program(name, linker.env)
    if path is None:
        return OwnProgram()
    program = examine(path)
    if program is None:
        return OwnProgram(path, components=_with_gpu_code([path]))
    trouble = program.problem or start_problem(program, linker)
    if program.shebang and (wrapped := wrapped_by(path, linker.env, sourced=set())):
        program = examine(which(wrapped.program, folders(linker.env, "PATH")) or wrapped.program)
    files = _program_and_libraries(program, linker) if program else [path]
    return OwnProgram(path, trouble, _with_gpu_code(files), is_script=bool(program and program.shebang))


def _find_program(name: str, env: Mapping[str, str]) -> str | None:
    """Returns the path of a program on PATH, or else of the file with this name, or None."""
    path = None if "/" in name else which(name, folders(env, "PATH"))
    if not path and os.path.isfile(name):
        path = os.path.abspath(name)
    return path if path and os.path.isfile(path) else None


def _program_and_libraries(program: Program, linker: Linker) -> list[str]:
    """Returns the program's path, and the paths of the libraries that it would load on this machine."""
    binary = program.binary
    if not (binary and binary.interpreter and is_for_this_machine(binary)):
        return [program.path]
    return [program.path, *linker.resolve(binary.interpreter, program.path, binary).found.values()]


def _with_gpu_code(paths: list[str]) -> tuple[Component, ...]:
    """Returns a component for each of these files that has GPU code."""
    codes = {os.path.basename(path): read_gpu_code(path) for path in paths}
    return tuple(Component(name, (code,)) for name, code in codes.items() if code)


def _module_of(path: str, env: Mapping[str, str]) -> str | None:
    """Returns the loaded module that provides this program, or None.

    It first tries each module's root variable, such as EBROOTCUDA, and then the text of each modulefile.
    """
    names, files = entries(env, "LOADEDMODULES"), entries(env, "_LMFILES_")
    for name in reversed(names):
        # No path starts with a NUL, so a root in the caller's HOME or TMPDIR counts too.
        root = root_of(name, dict(env), {"HOME": "\0", "TMPDIR": "\0"})
        if root and path.startswith(f"{root}/"):
            return name
    prefix = os.path.dirname(path).removesuffix("/bin")
    for name, file in reversed(list(zip(names, files))):
        if not is_system_folder(prefix) and prefix in contents(file):
            return name
    return None


def _home_problem(home: str) -> str:
    """Returns why ncu cannot use this HOME, or an empty text."""
    if not home:
        return ""
    why = _why_unusable(home, may_be_read_only=_ncu_is_set_up(home))
    return f"HOME, {home}, {why}" if why else ""


def _ncu_is_set_up(home: str) -> bool:
    """Returns whether ncu has written its section files to this HOME. It does so on its first run only."""
    return os.path.isdir(f"{home}/Documents/NVIDIA Nsight Compute")


def _why_unusable(folder: str, may_be_read_only: bool = False) -> str:
    """Returns why the folder cannot be used, such as "is full". The text is empty if it can be used."""
    try:
        os.stat(f"{folder}/.")
        if may_be_read_only:
            return ""
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\n")
        return "is full" if shutil.disk_usage(folder).free < _MIN_FREE_BYTES else ""
    except FileNotFoundError:
        return "does not exist"
    except OSError as error:
        return f"cannot be written: {error.strerror}"


def _locks_that_block_the_caller(tmp: str) -> Locks:
    """Returns the lock files of ncu that the caller cannot use.

    A lock that other users cannot use may still work for its owner and its group.
    """
    locks = observe_locks(tmp)
    single, per_gpu = _if_it_blocks_the_caller(locks.single), _if_it_blocks_the_caller(locks.per_gpu)
    is_ours = single and os.stat(single.path).st_uid == os.geteuid()
    return Locks(None if is_ours else single, per_gpu)


def _if_it_blocks_the_caller(lock: UnusableLock | None) -> UnusableLock | None:
    if lock and (lock.protected or not os.access(lock.path, os.R_OK | os.W_OK)):
        return lock
    return None
