"""Recognises a CUDA toolkit, Nsight Compute or NVHPC by the files that a module brings."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base.files import contents
from modproof.base.versions import natural_key
from modproof.observe.installs.library_folders import find_file
from modproof.observe.search_path import names_in

NCU_NAMES = ("ncu", "nv-nsight-cu-cli")
_SMALLER_TOOLS = (
    "ptxas",
    "nvlink",
    "fatbinary",
    "cuobjdump",
    "nvdisasm",
    "nvprune",
    "cuda-gdb",
    "compute-sanitizer",
)
# Where Nsight Compute may be inside an install, as globs.
_NCU_HOMES = (
    ".",
    "nsight-compute*",
    "nsight-compute/*",
    "NsightCompute-*",
    "lib/nsight-compute",
    "lib/*/nsight-compute",
    "profilers/Nsight_Compute",
    "profilers/*/Nsight_Compute",
)
# The version in version.json, "cuda": {..., "version": "12.4.1"}, or in version.txt, CUDA Version 10.2.89.
_DECLARED_CUDA = re.compile(r'(?:"cuda"\s*:\s*\{[^}]*"version"\s*:\s*"|CUDA Version )(\d+\.\d+(?:\.\d+)?)')


@dataclass(frozen=True)
class ToolkitFiles:
    """Where a toolkit's tools are on disk."""

    kind: str  # cuda, nvhpc or nsight-compute.
    root: str
    nvcc: str | None = None
    ncu_launcher: str | None = None  # In the module's own PATH folders.
    ncu_installs: tuple[str, ...] = ()  # Oldest first.
    nsys: str | None = None
    declared_cuda: str | None = None


def find_toolkit_files(root: str | None, path: Sequence[str]) -> ToolkitFiles | None:
    """Returns the toolkit in a module's install folder and its own PATH folders, or None if there is none."""
    bin_folders = list(path)
    if root:
        bin_folders.append(f"{root}/bin")
    nvcc = find_file("nvcc", bin_folders)
    ptxas = find_file("ptxas", bin_folders)
    has_compiler = _has_compiler(bin_folders)
    launcher = _find_launcher(path, has_compiler=has_compiler)
    if not (has_compiler or launcher or (root and _holds_ncu(root))):
        return None

    kind = _kind_of(nvcc, has_compiler=has_compiler)
    prefix = _prefix_of(nvcc or launcher or ptxas or "", kind)
    return ToolkitFiles(
        kind=kind,
        root=root or prefix,
        nvcc=nvcc,
        ncu_launcher=launcher,
        ncu_installs=_ncu_installs([root or prefix, prefix, *path], launcher),
        nsys=find_file("nsys", bin_folders),
        declared_cuda=None if kind == "nvhpc" else _declared_cuda(prefix or root),
    )


def has_cuda_tools(path: Sequence[str]) -> bool:
    """Returns whether these folders hold one of the smaller tools of a CUDA toolkit, such as ptxas."""
    return any(find_file(name, path) for name in _SMALLER_TOOLS)


def _has_compiler(bin_folders: Sequence[str]) -> bool:
    """Returns whether the folders hold nvcc, or the two programs that a toolkit still has after losing it."""
    if find_file("nvcc", bin_folders):
        return True
    return bool(find_file("ptxas", bin_folders) and find_file("cudafe++", bin_folders))


def _find_launcher(folders: Sequence[str], *, has_compiler: bool) -> str | None:
    """Returns the ncu in these folders. Without a CUDA compiler, it must be recognisably Nsight Compute."""
    for name in NCU_NAMES:
        if path := find_file(name, folders):
            return path if has_compiler or _is_nsight_compute(path) else None
    return None


def _kind_of(nvcc: str | None, *, has_compiler: bool) -> str:
    if nvcc and "nvfortran" in names_in(os.path.dirname(nvcc)):
        return "nvhpc"
    return "cuda" if has_compiler else "nsight-compute"


def _prefix_of(program: str, kind: str) -> str:
    """Returns the folder above a program's bin, or above NVHPC's compilers/bin."""
    folder = os.path.dirname(program)
    if kind == "nvhpc" and folder.endswith("/compilers/bin"):
        return folder.removesuffix("/compilers/bin")
    return folder.removesuffix("/bin")


def _holds_ncu(root: str) -> bool:
    return _is_ncu_install(root) or any(name.lower().startswith("nsight-compute") for name in names_in(root))


def _is_nsight_compute(launcher: str) -> bool:
    """Returns whether an ncu is Nsight Compute. Other software has that name too, and must never be run."""
    return bool(re.search(r"(?i)nsight.?compute", os.path.realpath(launcher) + contents(launcher)))


def _is_ncu_install(folder: str) -> bool:
    """Returns whether a folder is the top of a Nsight Compute install, complete or not."""
    names = names_in(folder)
    return "target" in names and any(name in names for name in (*NCU_NAMES, "sections"))


def _ncu_installs(places: Sequence[str], launcher: str | None) -> tuple[str, ...]:
    """Returns the Nsight Compute installs in these places and beside the launcher's target, oldest first."""
    roots = [place for place in places if place]
    if launcher:
        roots.append(os.path.dirname(os.path.realpath(launcher)))
    by_real_path = {}
    for root in roots:
        for home in _NCU_HOMES:
            for match in glob.glob(f"{glob.escape(root)}/{home}"):
                if _is_ncu_install(match):
                    by_real_path[os.path.realpath(match)] = os.path.normpath(match)
    return tuple(sorted(by_real_path.values(), key=natural_key))


def _declared_cuda(root: str | None) -> str | None:
    text = contents(f"{root}/version.json") or contents(f"{root}/version.txt")
    found = _DECLARED_CUDA.search(text)
    return found[1] if found else None
