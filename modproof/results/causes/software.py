"""Causes that only running a module's software shows."""

from modproof.results.causes.cause import Cause
from modproof.results.causes.description import Description, Kind, Scope
from modproof.results.depends_on import DependsOn

CAUSES = (
    Description(
        Cause.SANITY_COMMAND_FAILED,
        "A command that passed when EasyBuild installed the software fails now",
        "reinstall {it} with eb --rebuild, or restore what it has lost",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.IMPORT_FAILED,
        "A Python, R or Perl package of the module does not load in its environment",
        "make {the module} load what the package needs, or reinstall the package",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.PROGRAM_FAILED,
        "The module's main program does not start, or crashes, when asked for its version",
        "make {the module} load what the program needs, or reinstall it",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.BUILD_FAILED,
        "A compiler or MPI wrapper cannot build a tiny program that runs",
        "add the compiler module or the OS development package that {it} needs",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.MPI_CANNOT_START,
        "A tiny MPI program builds, and does not run as one process. The fabric or Slurm may be the reason",
        "run it in a job; if it fails there too, rebuild {the MPI}",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.SYSTEM_TOOL_BROKEN,
        "A tool of the operating system fails while the module is loaded",
        "take that library off LD_LIBRARY_PATH: link with RPATH, or use the system's (eb --filter-deps)",
        scope=Scope.STACK,
        kind=Kind.ORDINARY,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
    Description(
        Cause.NOT_RUN,
        "The software was left alone, or needs what the fence withholds, such as the network",
        "none needed; `commands` in the site file run outside the fence",
        scope=Scope.STACK,
        kind=Kind.NOT_LOOKED_AT,
        depends_on=DependsOn.NOTHING,
        profiling_only=False,
    ),
)
