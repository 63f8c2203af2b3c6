"""Finds the GPU code in a module's programs, libraries and Python extensions."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from modproof.observe.installs.binaries.fatbin import read_gpu_code
from modproof.observe.installs.software.library_files import LibraryFile
from modproof.results.gpu_code import Component, GpuCode
from modproof.system.workers import sign_of_life

# The part of a name in which the builds of one program differ: sim_sm70 and sim_sm80, or sim.v100 and
# sim.a100.
_VARIANT = re.compile(
    r"(?i)[-_.]((sm|cc|cuda|cu|[abhklptv])_?\d+|\d{2,3}|kepler|maxwell|pascal|volta|turing|ampere|ada|hopper"
    r"|blackwell)[af]?(?=$|[-_.])"
)
_NVIDIA_LIBRARY = re.compile(r"lib(nccl|nvshmem|npp|nvjpeg|cu(blas|dnn|fft|rand|solver|sparse|tensor))")


def find_gpu_code(programs: Sequence[str], libraries: Sequence[LibraryFile]) -> tuple[Component, ...]:
    """Returns the components that have GPU code, each with the code of all its builds."""
    files = [(_VARIANT.sub("", os.path.basename(path)), path) for path in programs]
    files += [(library.component, library.path) for library in libraries]
    unique: dict[tuple[int, int], tuple[str, str]] = {}
    for name, path in files:
        with suppress(OSError):
            info = os.stat(path)
            unique.setdefault((info.st_dev, info.st_ino), (name, path))

    variants: dict[str, dict[GpuCode, str]] = {}
    for name, path in unique.values():
        code = read_gpu_code(path)
        # A damaged or unreadable file may never have held GPU code, and other checks report it.
        if code and (code.targets or _is_built_with_cuda(path)):
            sign_of_life()
            variants.setdefault(name, {})[code] = path
    components = []
    for name, found in variants.items():
        paths = found if name == "nvidia" else _without_bundled_libraries(found)
        first_path = next(iter(paths.values()))
        is_one_program = len(paths) == 1 and first_path in programs
        components.append(Component(os.path.basename(first_path) if is_one_program else name, tuple(paths)))
    return tuple(components)


def _without_bundled_libraries(variants: dict[GpuCode, str]) -> dict[GpuCode, str]:
    """Leaves out the copies of NVIDIA's libraries that lie outside a toolkit, unless there is nothing else.

    Such a copy fits most GPUs, and is not another build of the module's own code.
    """
    own = {}
    for code, path in variants.items():
        folder, file = os.path.split(path)
        if not _NVIDIA_LIBRARY.match(file) or os.path.exists(f"{folder}/libcudadevrt.a"):
            own[code] = path
    return own or variants


def _is_built_with_cuda(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return b"cuda" in file.read(1 << 16).lower()
    return False
