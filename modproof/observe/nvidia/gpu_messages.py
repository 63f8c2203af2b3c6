"""Finds the cause of a failure in the output of ncu, nvcc or CUDA. Their exit codes do not show it."""

from __future__ import annotations

import re

from modproof.base.text import one_line
from modproof.results.causes import Cause

_IN_USE_OR_RESTRICTED = "driver resource was unavailable or the user"
_UNAVAILABLE = r"busy or unavailable|cuda error 46\b"
_OUT_OF_MEMORY = r"cuda error 2\b"
_REFUSED_BY_MPS = r"cuda error (80[5-9]|810)\b"
# A pattern and its cause. The first match wins, since a later error is often a result of an earlier one.
_CAUSES = (
    (_IN_USE_OR_RESTRICTED, Cause.COUNTERS_IN_USE),
    (r"ERR_NVGPUCTRPERM", Cause.COUNTERS_RESTRICTED),
    (r"driver resource was unavailable", Cause.COUNTERS_IN_USE),
    (
        r"InterprocessLockFailed|Failed to open/create lock file|Could not create lock directory",
        Cause.LOCK_BLOCKED,
    ),
    (
        r"Failed to create temporary file|Unable to write to file|Could not open output file",
        Cause.TMPDIR_UNUSABLE,
    ),
    (r"No space left on device", Cause.TMPDIR_UNUSABLE),
    (r"Failed to parse options: filesystem error|Could not deploy stock section", Cause.HOME_UNUSABLE),
    (r"LibraryNotLoaded", Cause.PROFILER_UNAVAILABLE),
    (r"is a stub library|cuda error 34\b", Cause.STUB_LIBRARY),
    (r"cannot load the driver: ", Cause.LIBRARY_MISSING),
    (r"failed to connect to the CUDA driver", Cause.DRIVER_NOT_LOADED),
    (
        r"driver is not compatible with Nsight|Insufficient driver version|cuda error 35\b",
        Cause.DRIVER_TOO_OLD,
    ),
    (r"Multi-Process Server|Confidential computing mode", Cause.PROFILING_UNSUPPORTED_MODE),
    (
        r"Profiling is not supported on|Unsupported gpu architecture|is not defined for option",
        Cause.ARCHITECTURE_UNSUPPORTED,
    ),
    (r"(Cannot|Failed to) lock GPU clock", Cause.CLOCK_CONTROL_FAILED),
    (f"{_UNAVAILABLE}|{_OUT_OF_MEMORY}|{_REFUSED_BY_MPS}", Cause.GPU_BUSY),
    (r"cuda error 802\b", Cause.FABRIC_NOT_READY),
    (r"cuda error (803|804)\b", Cause.DRIVER_MISMATCH),
    (r"cuda error 100\b", Cause.GPU_MISSING),
    (r"cuda error 209\b", Cause.KERNEL_IMAGE_MISSING),
    (r"cuda error 222\b|cuModuleLoadData -> 222|unsupported toolchain", Cause.PTX_TOO_NEW),
    (r"unsupported (GNU|clang|ICC) version|unsupported (\w+ )?compiler", Cause.HOST_COMPILER_UNSUPPORTED),
    (
        r"Failed to preprocess host compiler|\b(g\+\+|gcc|c\+\+): (No such file|not found)|cc1plus",
        Cause.HOST_COMPILER_MISSING,
    ),
    (
        r"does not exist or is not an executable|Failed to prepare kernel|Unknown [Ee]rror",
        Cause.PROFILE_FAILED,
    ),
    (r"cuda error \d+|wrong result", Cause.GPU_ERROR),
)
_HARMLESS = re.compile(r"==(WARNING|PROF)==")


def recognise(output: str) -> tuple[Cause, str] | None:
    """Returns the cause of a tool's failure and the line that shows it, or None if no message is known."""
    lines = [line for line in output.splitlines() if not _HARMLESS.match(line)]
    for pattern, cause in _CAUSES:
        for line in lines:
            if re.search(pattern, line):
                return cause, one_line(line.removeprefix("==ERROR=="), 240)
    return None


def may_be_restricted(output: str) -> bool:
    """Returns whether ncu printed the message that can mean either counters in use or closed counters.

    `recognise` reports that message as counters in use. The driver's setting shows which cause it is.
    """
    return _IN_USE_OR_RESTRICTED in output


def says_unavailable(output: str) -> bool:
    """Returns whether CUDA gave error 46, which means that the GPU is either in use or broken."""
    return bool(re.search(_UNAVAILABLE, output))


def says_out_of_memory(output: str) -> bool:
    """Returns whether CUDA gave error 2. Either a full GPU or a limit on the process can cause it."""
    return bool(re.search(_OUT_OF_MEMORY, output))
