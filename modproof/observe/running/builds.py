"""Trials in which a module's compilers and MPI wrappers build a tiny program."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from modproof.observe.installs.ownership import Ownership
from modproof.observe.installs.programs import Bearing
from modproof.observe.running.trial import Trial
from modproof.observe.search_path import folders, names_in, which
from modproof.results.check_ids import Check

# The lines of a program, by its file's extension.
_PLAIN = {
    "c": ["#include <stdio.h>", 'int main(void) { return puts("ok") < 0; }'],
    "cpp": ["#include <iostream>", 'int main() { std::cout << "ok"; }'],
    "f90": ["print *, 1", "end"],
    "cu": ["__global__ void kernel() {}"],
}
_MPI_IN_C = [
    "#include <mpi.h>",
    "int main(void) { int error = MPI_Init(0, 0);",
    "#ifdef MPI_VERSION",
    "MPI_Finalize();",
    "#endif",
    "return error; }",
]
_MPI = {"c": _MPI_IN_C, "cpp": _MPI_IN_C, "f90": ["call MPI_Init(ie)", "call MPI_Finalize(ie)", "end"]}
# Intel's classic compilers are left out, since they may check out a licence.
_COMPILERS: dict[str, tuple[str, ...]] = {
    "c": ("gcc", "clang", "icx", "nvc"),
    "cpp": ("g++", "clang++", "icpx", "nvc++"),
    "f90": ("gfortran", "flang", "ifx", "nvfortran"),
}
_WRAPPERS = {"c": ("mpicc",), "cpp": ("mpicxx", "mpic++"), "f90": ("mpifort", "mpif90")}
_NVCC_SETTINGS = ("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def build_trials(own_path: Sequence[str], ownership: Ownership, env: Mapping[str, str]) -> list[Trial]:
    """One for each compiler that the module brings, and one for its MPI wrapper of each language."""
    search_path = folders(env, "PATH")

    def is_its_own(name: str) -> bool:
        path = which(name, search_path) or ""
        return os.path.dirname(path) in own_path and not ownership.is_of_a_dependency(path)

    trials = []
    for language, names in _COMPILERS.items():
        for name in filter(is_its_own, [*names, *_with_a_prefix(names, own_path)]):
            trials.append(Trial(Check.TINY_BUILD, name, _build(name, language, _PLAIN), then="./tiny"))
    for language, names in _WRAPPERS.items():
        if name := next(filter(is_its_own, names), ""):
            # An MPI may be installed without a compiler for the other languages.
            command = _build(name, language, _MPI)
            bearing = Bearing.ESSENTIAL if language == "c" else Bearing.UNDECIDED
            trials.append(Trial(Check.TINY_BUILD, name, command, then="./tiny", bearing=bearing))
    return trials


def is_mpi(trial: Trial) -> bool:
    """Whether running what it builds starts MPI."""
    return any(trial.name in names for names in _WRAPPERS.values())


def cuda_compiler_trial(env: Mapping[str, str], before: Mapping[str, str]) -> Trial | None:
    """For a load that brings both nvcc and GCC. The check `nvcc` has tried the system's GCC."""
    search_path = folders(env, "PATH")
    nvcc, gcc = which("nvcc", search_path), which("gcc", search_path)
    if not (nvcc and gcc) or any(os.path.dirname(path) in folders(before, "PATH") for path in (nvcc, gcc)):
        return None
    pair = [os.path.realpath(nvcc), os.path.realpath(gcc), *(env.get(name, "") for name in _NVCC_SETTINGS)]
    command = f"{_source('cu', _PLAIN)} && nvcc -c tiny.cu"
    return Trial(Check.CUDA_COMPILER, f"nvcc with {gcc}", command, same_for="\n".join(pair))


def _with_a_prefix(names: Sequence[str], own_path: Sequence[str]) -> list[str]:
    """Conda's x86_64-conda-linux-gnu-gcc, where there is no plain name for it."""
    present = {name for folder in own_path for name in names_in(folder)}
    pattern = re.compile(rf"{os.uname().machine}-conda\w*-linux-gnu-(.+)")
    matches = filter(None, map(pattern.fullmatch, sorted(present)))
    return [found[0] for found in matches if found[1] in names and found[1] not in present]


def _build(compiler: str, language: str, sources: Mapping[str, list[str]]) -> str:
    return f"{_source(language, sources)} && {compiler} tiny.{language} -o tiny"


def _source(language: str, sources: Mapping[str, list[str]]) -> str:
    return f"printf '%s\\n' {shlex.join(sources[language])} >tiny.{language}"
