"""Makes the trials in which a module's compilers and compiler wrappers build a small program."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.trial import Trial, script_to_write
from modproof.observe.search_path import folders, names_in, which
from modproof.results.check_ids import Check

# A small program for each language, by file extension. Each includes the headers that real code uses.
_SMALL_PROGRAMS = {
    "c": """
#include <math.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(void) { return puts("ok") < 0; }""",
    "cpp": """
#include <cmath>
#include <iostream>
#include <string>
#include <vector>
int main() { std::cout << std::vector<std::string>(1, "ok")[0]; }""",
    "f90": "use iso_c_binding\nuse iso_fortran_env\nprint *, c_int, int32\nend",
}
# These programs link MPI but do not start it. The check `mpi-ranks` starts it.
_MPI_IN_C = "#include <mpi.h>\nint main(int argc, char **argv) { return argc > 1 && MPI_Init(&argc, &argv); }"
_MPI = {
    "c": _MPI_IN_C,
    "cpp": _MPI_IN_C,
    "f90": "use mpi\nif (command_argument_count() > 0) call MPI_Init(ierror)\nend",
}
# Intel's classic compilers are left out, since they may check out a licence.
_COMPILERS: dict[str, tuple[str, ...]] = {
    "c": ("gcc", "clang", "icx", "nvc"),
    "cpp": ("g++", "clang++", "icpx", "nvc++"),
    "f90": ("gfortran", "flang", "ifx", "nvfortran"),
}
_MPI_WRAPPERS = {"c": ("mpicc",), "cpp": ("mpicxx", "mpic++"), "f90": ("mpifort", "mpif90")}
# Intel MPI ships a wrapper for each compiler that a user might load. The values are language and compiler.
_FOR_ONE_COMPILER = {"mpiicx": ("c", "icx"), "mpiicpx": ("cpp", "icpx"), "mpiifx": ("f90", "ifx")}
# For each wrapper: its language, and the header or Fortran module that its users include.
_LIBRARY_WRAPPERS = {
    "h5cc": ("c", "hdf5.h"),
    "h5pcc": ("c", "hdf5.h"),
    "h5c++": ("cpp", "H5Cpp.h"),
    "h5fc": ("f90", "hdf5.mod"),
    "h5pfc": ("f90", "hdf5.mod"),
    "h4cc": ("c", "hdf.h"),
    "oshcc": ("c", "shmem.h"),
}
_NVCC_SETTINGS = ("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def build_trials(files: OwnFiles) -> list[Trial]:
    """Returns a trial for each compiler and each compiler wrapper that the module installs."""
    trials = []
    for language, names in _COMPILERS.items():
        for name in filter(files.program, [*names, *_with_a_prefix(names, files.program_folders)]):
            trials.append(_build(name, language, _SMALL_PROGRAMS[language], Importance.ESSENTIAL))
    for name, language, source in (*_mpi_wrappers(files), *_library_wrappers(files)):
        # A library may be installed without a compiler for the other languages.
        trial = _build(
            name, language, source, Importance.ESSENTIAL if language == "c" else Importance.UNDECIDED
        )
        # conda's libraries include their wrappers, but the compilers are optional packages.
        is_from_conda = name in _LIBRARY_WRAPPERS and files.ownership.package_of(files.program(name))
        trials.append(replace(trial, may_lack=(f"{os.uname().machine}-conda",)) if is_from_conda else trial)
    return trials


def cuda_compiler_trial(env: Mapping[str, str], before: Mapping[str, str]) -> Trial | None:
    """Returns a trial that compiles a kernel, if the load adds both nvcc and GCC. Otherwise returns None.

    The check `nvcc` has already tried nvcc with the system's GCC.
    """
    search_path = folders(env, "PATH")
    nvcc, gcc = which("nvcc", search_path), which("gcc", search_path)
    if not (nvcc and gcc) or any(os.path.dirname(path) in folders(before, "PATH") for path in (nvcc, gcc)):
        return None
    pair = [os.path.realpath(nvcc), os.path.realpath(gcc), *(env.get(name, "") for name in _NVCC_SETTINGS)]
    command = "echo '__global__ void kernel() {}' >tiny.cu && nvcc -c tiny.cu"
    return Trial(Check.CUDA_COMPILER, f"nvcc with {gcc}", command, sharing_key="\n".join(pair))


def _mpi_wrappers(files: OwnFiles) -> Iterator[tuple[str, str, str]]:
    """Yields the name, the language and the source code to build for each MPI wrapper of the module."""
    for language, names in _MPI_WRAPPERS.items():
        if name := next(filter(files.program, names), ""):
            yield name, language, _MPI[language]
    for name, (language, compiler) in _FOR_ONE_COMPILER.items():
        if files.program(name) and files.on_path(compiler):
            yield name, language, _MPI[language]


def _library_wrappers(files: OwnFiles) -> Iterator[tuple[str, str, str]]:
    """Yields the name, the language and the source code to build for each wrapper such as h5cc."""
    for name, (language, header) in _LIBRARY_WRAPPERS.items():
        if not files.program(name):
            continue
        line = _include_line(header, language) if files.header(header) else ""
        yield name, language, f"{line}\n{_SMALL_PROGRAMS[language].strip()}"


def _include_line(header: str, language: str) -> str:
    return f"use {header.removesuffix('.mod')}" if language == "f90" else f"#include <{header}>"


def _with_a_prefix(names: Sequence[str], own_path: Sequence[str]) -> list[str]:
    """Returns conda's compilers, such as x86_64-conda-linux-gnu-gcc, that have no short name such as gcc."""
    present = {name for folder in own_path for name in names_in(folder)}
    pattern = re.compile(rf"{os.uname().machine}-conda\w*-linux-gnu-(.+)")
    matches = filter(None, map(pattern.fullmatch, sorted(present)))
    return [found[0] for found in matches if found[1] in names and found[1] not in present]


def _build(compiler: str, language: str, source: str, bearing: Importance) -> Trial:
    command = f"{script_to_write(f'tiny.{language}', source)}{compiler} tiny.{language} -o tiny"
    return Trial(Check.TINY_BUILD, compiler, command, then="./tiny", bearing=bearing)
