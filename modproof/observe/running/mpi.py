"""Makes the trial that starts two MPI ranks on this node, and finds the launchers that an MPI supports."""

from __future__ import annotations

import glob
import mmap
import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.trial import DOES_NOT_APPLY, Trial, script_to_write
from modproof.results.check_ids import Check

# With an argument, this program exits before it starts MPI. That shows whether it can be loaded.
_SOURCE = rf"""
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {{
#ifdef MPI_VERSION
    int rank, size, sum, place, first, nodes;
    MPI_Comm node;
    if (argc > 1) return 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    place = rank + 1;
    MPI_Allreduce(&place, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    nodes = 0;
#if MPI_VERSION >= 3
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &place);
    first = place == 0;
    MPI_Allreduce(&first, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
    if (rank == 0) printf("rank 0 of %d, sum %d\nnodes %d\n", size, sum, nodes);
    return MPI_Finalize();
#else
    puts("its mpi.h is only a placeholder for MPI");
    return {DOES_NOT_APPLY};
#endif
}}"""
BUILD = f"{script_to_write('ranks.c', _SOURCE)}mpicc ranks.c -o ranks && ./ranks --only-load"
_LAUNCHERS = ("mpirun", "mpiexec")
# A job may have fewer cores than ranks, while other jobs use the remaining cores.
# These settings let Open MPI 4 and 5 share cores between ranks.
SHARING_CORES = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
# The sandbox has only a loopback interface, so the node's host name cannot be reached.
_ON_THE_LOOPBACK = {"HYDRA_IFACE": "lo", "I_MPI_HYDRA_IFACE": "lo"}
_WITHOUT_A_FABRIC = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,uct,ofi,usnic,tcp",
    "UCX_TLS": "self,sm",
    "UCX_NET_DEVICES": "all",
    "FI_PROVIDER": "tcp",
    "I_MPI_FABRICS": "shm",
}
_FABRIC_DEVICES = ("/dev/infiniband/*", "/dev/cxi*", "/dev/hfi1*")
TIME_LIMIT = 30.0
# For each of srun's plug-ins, strings that a library contains if it can use that plug-in.
# The plug-in for PMI-2 also serves PMI-1.
_PMI_MARKERS = {"pmix": (b"PMIx_Init",), "pmi2": (b"response_to_init", b"PMI2_Init")}
_LIBRARIES = ("libmpi.so", "libmpich.so", "libopen-pal.so", "release/libmpi.so", "openmpi/mca_pmix_*.so")


@dataclass(frozen=True)
class Mpi:
    """The MPI that a module installs."""

    launcher: str  # Such as mpirun. Empty if the MPI is built to be started only by the scheduler.
    interfaces: tuple[str, ...]  # Its PMIs, as `srun --mpi` names them. Empty if its libraries show none.


def mpi_of(files: OwnFiles) -> Mpi | None:
    """Returns the MPI that the module installs, or None if the module's own files do not include mpicc."""
    wrapper = files.program("mpicc")
    if not wrapper:
        return None
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(wrapper)))
    folders = [*files.library_folders, f"{prefix}/lib", f"{prefix}/lib64"]
    patterns = [f"{glob.escape(folder)}/{name}" for folder in folders for name in _LIBRARIES]
    libraries = {os.path.realpath(path) for pattern in patterns for path in glob.glob(pattern)}
    interfaces = [
        name
        for name, markers in _PMI_MARKERS.items()
        if any(_contains_any(path, markers) for path in libraries)
    ]
    return Mpi(files.loaded(*_LAUNCHERS), tuple(interfaces))


def answer_of(ranks: int) -> str:
    """Returns the line that the test program prints when this many ranks have found each other."""
    return f"rank 0 of {ranks}, sum {ranks * (ranks + 1) // 2}"


def two_ranks_trial(mpi: Mpi) -> Trial:
    """Returns a trial that starts two ranks with the MPI's launcher, or one process if it has no launcher."""
    trial = Trial(Check.MPI_RANKS, "one MPI process", BUILD, time_limit=TIME_LIMIT, needs_loopback=True)
    if not mpi.launcher:
        return replace(trial, then="./ranks", answer=answer_of(1))
    first, *others = (f"{line} ./ranks" for line in _launch_lines(mpi.launcher))
    return replace(
        trial, name=f"{mpi.launcher} -n 2", then=first, otherwise=tuple(others), answer=answer_of(2)
    )


def two_ranks_line(files: OwnFiles) -> str:
    """Returns the start of a command line for two ranks in the sandbox. Empty if no launcher is loaded."""
    launcher = files.loaded(*_LAUNCHERS)
    return _launch_lines(launcher)[-1] if launcher else ""


def _launch_lines(launcher: str) -> list[str]:
    """Returns the starts of the command lines that launch two ranks, in the order in which to try them.

    The sandbox blocks the node's fabric, such as InfiniBand, and some MPIs fail without it. So on a node with
    a fabric, a second line tells the MPI not to use it.
    """
    line = f"{_as_assignments({**SHARING_CORES, **_ON_THE_LOOPBACK})} {launcher} -n 2"
    has_a_fabric = any(map(glob.glob, _FABRIC_DEVICES))
    return [line, f"{_as_assignments(_WITHOUT_A_FABRIC)} {line}"] if has_a_fabric else [line]


def _as_assignments(settings: Mapping[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in settings.items())


def _contains_any(path: str, markers: tuple[bytes, ...]) -> bool:
    if os.path.isfile(path):
        with suppress(OSError, ValueError), open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return any(data.find(marker) >= 0 for marker in markers)
    return False
