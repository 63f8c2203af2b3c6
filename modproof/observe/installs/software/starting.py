"""Checks whether a program could start: its CPU, loader, libraries, interpreter and wrapped program."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.files import contents
from modproof.observe import host
from modproof.observe.gaps import GapKind, gap_at
from modproof.observe.installs.binaries import elf
from modproof.observe.installs.library_folders import library_folders_below, real_file
from modproof.observe.installs.software.images import image_problem
from modproof.observe.installs.software.linking import Linker
from modproof.observe.installs.software.programs import FileProblem, Program, examine
from modproof.observe.installs.software.wrappers import SHELLS, WrappedProgram, wrapped_by
from modproof.observe.search_path import folders, names_in, which
from modproof.results.causes import Cause

_RUNS_ON = {"x86_64": ("x86_64", "i386"), "aarch64": ("aarch64", "arm")}
_SECOND_SHEBANG = re.compile(r".*\n(?:#|--|//)!(.*)")  # Lua and Node write a comment in their own ways.
_MAX_DEPTH = 4  # The kernel's limit for a script whose interpreter is a script.


def start_problem(
    program: Program, linker: Linker, root: str | None = None, depth: int = 0
) -> FileProblem | None:
    """Returns the problem that would stop a program from starting, or None. `root` is its install."""
    if program.binary:
        return _binary_problem(program.path, program.binary, linker)
    if not program.shebang or depth > _MAX_DEPTH:
        return None
    shebang = program.shebang
    if problem := _interpreter_problem(shebang, linker, depth):
        return problem
    if os.path.basename(shebang[-1]) == "sbang":  # Spack moves a long #! line to the second line.
        if shebang[-1].startswith("/") and not os.path.exists(shebang[-1]):
            return _no_interpreter(shebang[-1], "does not exist")
        second_line = _SECOND_SHEBANG.match(contents(program.path))
        shebang = tuple(second_line[1].split()) if second_line else ()
        if shebang and (problem := _interpreter_problem(shebang, linker, depth)):
            return problem
    is_shell_script = any(os.path.basename(word) in SHELLS for word in shebang)
    if is_shell_script and (wrapped := wrapped_by(program.path, linker.env, linker.used)):
        return wrapped_program_problem(
            wrapped, linker, root or os.path.dirname(os.path.dirname(program.path)), depth
        )
    return None


def is_for_this_machine(binary: elf.Elf) -> bool:
    """Returns whether a binary is built for this node's own architecture."""
    return elf.MACHINES.get(binary.machine) == os.uname().machine


def _binary_problem(
    path: str, binary: elf.Elf, linker: Linker, also_in: Sequence[str] = ()
) -> FileProblem | None:
    if problem := _cpu_problem(binary):
        return problem
    if binary.interpreter is None:
        return None
    if not os.access(binary.interpreter, os.X_OK):
        return FileProblem(
            Cause.INTERPRETER_MISSING, f"needs the loader {binary.interpreter}, which does not exist"
        )
    return linker.problem_in(linker.resolve(binary.interpreter, path, binary, also_in), binary)


def _cpu_problem(binary: elf.Elf) -> FileProblem | None:
    here = os.uname().machine
    built_for = elf.MACHINES.get(binary.machine, f"ELF machine {binary.machine}")
    if here in elf.MACHINES.values() and built_for not in _RUNS_ON.get(here, (here,)):
        return FileProblem(Cause.CPU_UNSUPPORTED, f"is built for {built_for}, and this node is {here}")
    level = host.x86_level()
    if binary.x86_level > level:
        return FileProblem(Cause.CPU_UNSUPPORTED, f"needs x86-64-v{binary.x86_level}; this CPU is v{level}")
    return None


def _interpreter_problem(shebang: tuple[str, ...], linker: Linker, depth: int) -> FileProblem | None:
    """Returns the problem of the interpreter in a #! line, or None. It follows `env` to the real one."""
    path, *words = shebang
    linker.used.add(path)
    if not os.path.exists(path):
        return _no_interpreter(path, "does not exist")
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return _no_interpreter(path, "is a folder" if os.path.isdir(path) else "users cannot run")
    if os.path.basename(path) == "env" and (name := _command_of_env(words)):
        if name.startswith("/"):
            return _interpreter_problem((name,), linker, depth)
        if "/" in name:  # That depends on the user's working folder.
            return None
        found = which(name, folders(linker.env, "PATH"))
        if not found:
            return _no_interpreter(name, "is not on PATH")
        path = found
        linker.used.add(path)
    if path not in linker.interpreters:
        linker.interpreters[path] = FileProblem(Cause.INTERPRETER_MISSING, "is its own interpreter")
        interpreter = examine(path) or Program(path)
        linker.interpreters[path] = interpreter.problem or start_problem(interpreter, linker, depth=depth + 1)
    problem = linker.interpreters[path]
    return problem and replace(problem, text=f"needs the interpreter {path}, which {problem.text}")


def _no_interpreter(wanted: str, why: str) -> FileProblem:
    return FileProblem(
        Cause.INTERPRETER_MISSING, f"needs the interpreter {wanted!r}, which {why}", wanted=wanted
    )


def _command_of_env(arguments: list[str]) -> str | None:
    """Returns the first argument that is not an option or an assignment. None if only env can work it out."""
    for word in arguments:
        if word.startswith("PATH=") or word in ("-u", "-C", "-P") or "$" in word:
            return None
        if not word.startswith("-") and "=" not in word:
            return word
    return None


def wrapped_program_problem(
    wrapped: WrappedProgram, linker: Linker, root: str, depth: int = 0
) -> FileProblem | None:
    """Returns the problem of the program that a script or a shell function starts, or None.

    `root` is the install that the script or function belongs to.
    """
    path = wrapped.program if "/" in wrapped.program else which(wrapped.program, folders(linker.env, "PATH"))
    _record_paths(wrapped, path, linker)
    if not (path and os.path.lexists(path)):
        return _missing_target_problem(
            wrapped.program, "does not exist" if path else "is not on PATH", wrapped
        )
    if problem := _script_or_image_problem(wrapped):
        return problem
    program = None if wrapped.is_sourced else examine(path)
    if program is None:
        return None
    if program.binary and os.path.realpath(path).startswith(f"{os.path.realpath(root)}/"):
        linker.wrapped.append(path)
    if program.problem:
        problem = program.problem
    elif wrapped.changes_search_paths:
        problem = _problem_with_guessed_search_path(program, wrapped, linker, root)
    else:
        problem = start_problem(program, linker, root, depth + 1)
    return problem and replace(problem, text=f"starts {path}, which {problem.text}")


def _record_paths(wrapped: WrappedProgram, path: str | None, linker: Linker) -> None:
    """Records the files, folders and image that a wrapper uses. `path` is where its program was found."""
    linker.used.update(filter(None, (wrapped.program, path, wrapped.script, wrapped.image)))
    linker.searched.update(wrapped.folders or ())
    if wrapped.image:
        linker.images[wrapped.image] = wrapped.program


def _script_or_image_problem(wrapped: WrappedProgram) -> FileProblem | None:
    """Returns the problem of the script or the image that the wrapped program is certain to run."""
    if not wrapped.is_certain:
        return None
    if wrapped.script and not os.path.exists(wrapped.script):
        return _missing_target_problem(wrapped.script, "does not exist", wrapped)
    return image_problem(wrapped.image) if wrapped.image else None


def _problem_with_guessed_search_path(
    program: Program, wrapped: WrappedProgram, linker: Linker, root: str
) -> FileProblem | None:
    """Returns the problem of a binary whose wrapper sets search paths, if no likely folder fixes it."""
    if not program.binary or wrapped.folders is None:
        return None
    if not _binary_problem(program.path, program.binary, linker):
        return None
    guessed = [*wrapped.folders, *library_folders_below(root)]
    problem = _binary_problem(program.path, program.binary, linker, guessed)
    return None if problem and _may_be_fixed_by(guessed, problem) else problem


def _may_be_fixed_by(guessed: Sequence[str], problem: FileProblem) -> bool:
    """Returns whether the problem may disappear when the script sets its library path.

    The script may put any of the guessed folders first, and so load another copy of a library.
    """
    if problem.cause in (Cause.LIBRARY_MISSING, Cause.CPU_UNSUPPORTED):
        return False
    if not problem.library:
        return True
    copies = {
        real_file(f"{folder}/{problem.library}") for folder in guessed if problem.library in names_in(folder)
    }
    return bool(copies - {problem.culprit})


def _missing_target_problem(wanted: str, why: str, wrapped: WrappedProgram) -> FileProblem | None:
    """Returns the problem for a missing file that a wrapper starts, or None if its path is not certain."""
    if not wrapped.is_certain:
        return None
    gap = gap_at(os.path.dirname(wanted), may_be_empty=True) if "/" in wanted else None
    if gap and gap.kind is GapKind.DENIED:
        return FileProblem(Cause.PERMISSION_DENIED, f"starts {wanted}, and users cannot enter {gap.point}")
    return FileProblem(Cause.WRAPPED_PROGRAM_MISSING, f"starts {wanted}, which {why}", wanted=wanted)
