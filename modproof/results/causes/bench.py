"""Causes about benchmarks."""

from modproof.results.causes.cause import Cause
from modproof.results.causes.description import Description, Kind, Scope
from modproof.results.depends_on import DependsOn

CAUSES = (
    Description(
        Cause.BENCH_TOOL_MISSING,
        "A benchmark's program was not found in a module, on PATH, or where the site file says",
        "install it, or give its module or path in the site file",
        scope=Scope.STACK,
        kind=Kind.NOT_LOOKED_AT,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.BENCH_FAILED,
        "A benchmark ended without a usable figure",
        "run the command in the evidence by hand",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.BENCH_WRONG_RESULT,
        "A collective or a copy gave wrong values",
        "take the node out of service and read dmesg for Xid errors",
        scope=Scope.NODE,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.BENCH_SLOW,
        "Twice in a row, a figure was too slow compared with a threshold, the baseline, "
        "nodes with the same GPUs, or the PCIe link's rate",
        "reseat the GPU, and check the link, the cooling and the BIOS's PCIe settings",
        scope=Scope.NODE,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.SITE_FILE,
        profiling_only=False,
    ),
    Description(
        Cause.LINK_DEGRADED,
        "Under load, a GPU's PCIe link is narrower or slower than the GPU and its slot allow",
        "power-cycle the node, then reseat the GPU or its riser",
        scope=Scope.NODE,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.NSYS_NO_REPORT,
        "nsys ended without a report that names the kernel",
        "install the libraries that nsys's importer needs, such as libdw",
        scope=Scope.NODE,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=True,
    ),
    Description(
        Cause.PROFILERS_DISAGREE,
        "ncu and nsys give different times for one fixed kernel",
        "see whether the GPU's clocks are throttled or changing",
        scope=Scope.NODE,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=True,
    ),
)
