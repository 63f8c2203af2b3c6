"""Recognises a CUDA toolkit, Nsight Compute or NVHPC by the files that a module brings."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base.versions import natural_key
from modproof.observe.host import contents
from modproof.observe.search_path import names_in

NCU_NAMES = ("ncu", "nv-nsight-cu-cli")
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


@dataclass(frozen=True)
class ToolkitFiles:
    kind: str
    root: str
    nvcc: str | None = None
    ncu_launcher: str | None = None  # In the module's own PATH folders.
    ncu_installs: tuple[str, ...] = ()  # Oldest first.
    nsys: str | None = None
    declared_cuda: str | None = None


def find_toolkit_files(root: str | None, path: Sequence[str]) -> ToolkitFiles | None:
    places = list(dict.fromkeys([*path, *([f"{root}/bin"] if root else [])]))
    nvcc, launcher = _first(places, ["nvcc"]), _first(path, NCU_NAMES)
    # What is left of a toolkit that has lost its nvcc.
    has_compiler = bool(nvcc or (_first(places, ["ptxas"]) and _first(places, ["cudafe++"])))
    if launcher and not has_compiler and not _is_nvidias(launcher):
        launcher = None
    holds_ncu = root and (
        is_ncu_install(root) or any(name.lower().startswith("nsight-compute") for name in names_in(root))
    )
    if not (has_compiler or launcher or holds_ncu):
        return None
    is_nvhpc = bool(nvcc and _first([os.path.dirname(nvcc)], ["nvfortran"]))
    folder = os.path.dirname(nvcc or launcher or _first(places, ["ptxas"]) or "")
    above = re.sub(r"(/compilers)?/bin$" if is_nvhpc else r"/bin$", "", folder)
    homes = [
        root or above,
        above,
        *path,
        *([os.path.dirname(os.path.realpath(launcher))] if launcher else []),
    ]
    return ToolkitFiles(
        kind="nvhpc" if is_nvhpc else "cuda" if has_compiler else "nsight-compute",
        root=root or above,
        nvcc=nvcc,
        ncu_launcher=launcher,
        ncu_installs=_ncu_installs(list(filter(None, homes))),
        nsys=_first(places, ["nsys"]),
        declared_cuda=None if is_nvhpc else _declared_cuda(above or root),
    )


def _first(places: Sequence[str], names: Sequence[str]) -> str | None:
    return next((f"{place}/{name}" for name in names for place in places if name in names_in(place)), None)


def _is_nvidias(launcher: str) -> bool:
    """Other software has a command called ncu too, and an unknown program is never run."""
    return bool(re.search(r"(?i)nsight.?compute", os.path.realpath(launcher) + contents(launcher)))


def is_ncu_install(folder: str) -> bool:
    return "target" in names_in(folder) and any(name in names_in(folder) for name in (*NCU_NAMES, "sections"))


def _ncu_installs(roots: Sequence[str]) -> tuple[str, ...]:
    matches = (
        match for root in roots for home in _NCU_HOMES for match in glob.glob(f"{glob.escape(root)}/{home}")
    )
    real = {os.path.realpath(match): os.path.normpath(match) for match in matches if is_ncu_install(match)}
    return tuple(sorted(real.values(), key=natural_key))


def _declared_cuda(root: str | None) -> str | None:
    text = contents(f"{root}/version.json") or contents(f"{root}/version.txt")
    found = re.search(r'(?:"cuda"\s*:\s*\{[^}]*"version"\s*:\s*"|CUDA Version )(\d+\.\d+(?:\.\d+)?)', text)
    return found[1] if found else None
