"""Causes about benchmarks."""

from modproof.results.causes.cause import Cause, Scope

CAUSES = (
    Cause(
        "bench-tool-missing",
        Scope.STACK,
        "A benchmark's program was not found in a module, on PATH, or where the site file says",
        "install it, or give its module or path in the site file",
    ),
    Cause(
        "bench-failed",
        Scope.STACK,
        "A benchmark ended without a usable figure",
        "run the command in the evidence by hand",
    ),
    Cause(
        "bench-wrong-result",
        Scope.NODE,
        "A collective or a copy gave wrong values",
        "take the node out of service and read dmesg for Xid errors",
    ),
    Cause(
        "bench-slow",
        Scope.NODE,
        "Twice in a row, a figure was too slow compared with a threshold, the baseline, "
        "nodes with the same GPUs, or the PCIe link's rate",
        "reseat the GPU, and check the link, the cooling and the BIOS's PCIe settings",
    ),
    Cause(
        "link-degraded",
        Scope.NODE,
        "Under load, a GPU's PCIe link is narrower or slower than the GPU and its slot allow",
        "power-cycle the node, then reseat the GPU or its riser",
    ),
    Cause(
        "nsys-no-report",
        Scope.NODE,
        "nsys ended without a report that names the kernel",
        "install the libraries that its importer needs, such as libdw",
        profiling_only=True,
    ),
    Cause(
        "profilers-disagree",
        Scope.NODE,
        "ncu and nsys give different times for one fixed kernel",
        "see whether the GPU's clocks are throttled or changing",
        profiling_only=True,
    ),
)
