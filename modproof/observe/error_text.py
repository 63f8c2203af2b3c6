"""Finds the cause of an error message that a user has pasted into `modproof explain`."""

from __future__ import annotations

import re
from typing import NamedTuple

from modproof.base.text import one_line
from modproof.observe.nvidia.gpu_messages import may_be_restricted, recognise
from modproof.results.causes import Cause

MAX_LENGTH = 1 << 20
_NO_GPU_HERE = (
    "First check that you are on a GPU node, in a job with --gres, and what CUDA_VISIBLE_DEVICES holds."
)
_COMPAT = "First remove any cuda-compat, or other copy of libcuda, from LD_LIBRARY_PATH."
_OWN_KERNEL = "The program's own kernel is the usual reason; run it under compute-sanitizer first."


class Meaning(NamedTuple):
    """The cause of an error message, and what the user should check before applying the cause's fix."""

    cause: Cause
    advice: str = ""


# These are the errors that users get from their own programs. gpu_messages.py has the errors of ncu, nvcc and
# the probe kernel.
_MEANINGS = {
    r"ERR_NVGPUCTRPERM|permission to access NVIDIA GPU Performance Counters": Meaning(
        Cause.COUNTERS_RESTRICTED
    ),
    r"no kernel image is available|NoKernelImageForDevice|NO_BINARY_FOR_GPU": Meaning(Cause.NO_GPU_CODE),
    r"is not compatible with the current PyTorch installation|invalid device function": Meaning(
        Cause.NO_GPU_CODE
    ),
    r"unsupported toolchain|UNSUPPORTED_?PTX_?VERSION|INVALID_?PTX|Unsupported \.version": Meaning(
        Cause.PTX_TOO_NEW
    ),
    r"driver version is insufficient|InsufficientDriver|driver on your system is too old": Meaning(
        Cause.DRIVER_TOO_OLD
    ),
    r"Driver/library version mismatch": Meaning(Cause.DRIVER_MISMATCH),
    r"unsupported display driver|SYSTEM_?DRIVER_?MISMATCH|cuda error 80[34]\b": Meaning(
        Cause.DRIVER_MISMATCH, _COMPAT
    ),
    r"forward compatibility was attempted|COMPAT_?NOT_?SUPPORTED": Meaning(Cause.DRIVER_MISMATCH, _COMPAT),
    r"is a stub library|stub libcuda|STUB_?LIBRARY": Meaning(Cause.STUB_LIBRARY),
    r"couldn't communicate with the NVIDIA driver|Found no NVIDIA driver": Meaning(
        Cause.DRIVER_NOT_LOADED, _NO_GPU_HERE
    ),
    r"lib(cuda|nvidia-ml)\.so(\.1)?: cannot open": Meaning(Cause.DRIVER_NOT_LOADED, _NO_GPU_HERE),
    r"system not yet initialized|SYSTEM_?NOT_?READY": Meaning(Cause.FABRIC_NOT_READY),
    r"no CUDA-capable device|No CUDA GPUs are available|ERROR_?NO_?DEVICE": Meaning(
        Cause.GPU_MISSING, _NO_GPU_HERE
    ),
    r"No devices were found|cuda error 100\b": Meaning(Cause.GPU_MISSING, _NO_GPU_HERE),
    r"uncorrectable ECC error|fallen off the bus": Meaning(Cause.GPU_ERROR),
    r"an illegal (instruction|memory access) was encountered": Meaning(Cause.GPU_ERROR, _OWN_KERNEL),
    r"Unsupported gpu architecture": Meaning(
        Cause.ARCHITECTURE_UNSUPPORTED, "This nvcc cannot build for that -arch."
    ),
    r"ncu: (command )?not found|command not found: ncu": Meaning(
        Cause.NCU_NOT_ON_PATH,
        "The user must first load a CUDA module. If one is loaded, the fix below is for the admins.",
    ),
    r"nvcc: (command )?not found|command not found: nvcc": Meaning(
        Cause.NVCC_MISSING,
        "The user must first load a CUDA module. If one is loaded, the fix below is for the admins.",
    ),
    r"version \S{1,80} not found": Meaning(Cause.SYMBOL_VERSION_MISSING),
    r"cannot open shared object file": Meaning(Cause.LIBRARY_MISSING),
    r"undefined symbol": Meaning(Cause.SYMBOL_MISSING),
    r"Illegal instruction|Exec format error": Meaning(Cause.CPU_UNSUPPORTED),
    r"bad interpreter|required file not found": Meaning(Cause.INTERPRETER_MISSING),
    r"No module named|there is no package called|Can't locate \S+ in @INC": Meaning(Cause.IMPORT_FAILED),
    r"module\(s\) are unknown|Unable to locate a modulefile": Meaning(Cause.DEPENDENCY_MISSING),
    r"module: (command )?not found": Meaning(Cause.LOGIN_BROKEN),
}
# ncu prints this after any error, so it is used only if no other pattern matches.
_NO_KERNELS = "No kernels were profiled"


def meanings_of(text: str) -> list[Meaning]:
    """Returns the most likely cause of an error message, or two causes if both give the same message.

    The text may come from a mail, with wrapped lines and `>` quote marks. The list is empty if the message is
    not known.
    """
    line = one_line(re.sub(r"(?<!\S)>+", "", text), MAX_LENGTH)
    line = re.sub(r"(?i)cuda error:? \(?(?=\d)", "cuda error ", line)
    known = recognise(re.sub("==(WARNING|PROF)==", "", line))
    if may_be_restricted(line):
        return [Meaning(Cause.COUNTERS_IN_USE), Meaning(Cause.COUNTERS_RESTRICTED)]
    for pattern, meaning in _MEANINGS.items():
        if re.search(pattern, line, re.IGNORECASE):
            return [meaning]
    if known:
        return [Meaning(known[0])]
    if _NO_KERNELS in line:
        return [
            Meaning(
                Cause.NO_COUNTER_VALUE,
                "First check that the program launches a kernel, and try --target-processes all. "
                "The rest applies only if `modproof doctor` fails too.",
            )
        ]
    return []
