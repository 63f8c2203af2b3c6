"""Finds the Slurm job that modproof runs in, and the ways in which srun can start MPI."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from modproof.schedulers import slurm
from modproof.system import process

# These variables describe the job. The variables of a step are left out, because they would bind a new step
# to the CPUs of our own step.
_JOB_VARIABLES = (
    "SLURM_JOB_",
    "SLURM_JOBID",
    "SLURM_NODELIST",
    "SLURM_NNODES",
    "SLURM_CLUSTER_NAME",
    "SLURM_CONF",
)
# This matches a line of `srun --mpi=list`. Before Slurm 22.05, each line starts with "srun: ".
_PLUG_IN = re.compile(r"(?m)^(?:srun:)?[ \t]+(\w+)$")
_NO_JOB = 0xFFFFFFE0  # No job has this id. When srun is given an id, it never asks for a new job.


@dataclass(frozen=True)
class Srun:
    """The node's srun."""

    path: str
    mpi_plug_ins: tuple[str, ...]  # Such as none, pmi2 and pmix.


@dataclass(frozen=True)
class SlurmJob:
    """A running job, in which steps can be started."""

    id: str
    nodes: int
    variables: dict[str, str]


def find_srun() -> Srun | None:
    """Returns the node's srun with its MPI plug-ins, or None if the node is in no Slurm cluster.

    This starts no job.
    """
    path = slurm.path_of("srun")
    if not (path and slurm.is_known_to_be_in_use()):
        return None
    ask = partial(process.run, env=slurm.environment(), timeout=slurm.SHORT_TIMEOUT)
    listing = ask([path, "--mpi=list"])
    if not listing.ok:
        return None
    plug_ins = parse_plug_ins(listing.output)
    # srun lists its PMIx plug-in even if the plug-in cannot load libpmix. Asking for a step in a job that
    # does not exist shows whether it can.
    if (
        "pmix" in plug_ins
        and "Invalid MPI type" in ask([path, "--mpi=pmix", f"--jobid={_NO_JOB}", "true"]).stderr
    ):
        plug_ins = tuple(name for name in plug_ins if name != "pmix")
    return Srun(path, plug_ins)


def parse_plug_ins(listing: str) -> tuple[str, ...]:
    """Returns the names in the output of `srun --mpi=list`. A version such as pmix_v4 counts as pmix."""
    return tuple(dict.fromkeys(re.sub(r"_v\d+$", "", name) for name in _PLUG_IN.findall(listing)))


def current_job(env: Mapping[str, str]) -> SlurmJob | None:
    """Returns the job of salloc, sbatch or srun that this environment belongs to, or None.

    A Prolog or an Epilog does not run in a job.
    """
    job, nodes = env.get("SLURM_JOB_ID", ""), env.get("SLURM_JOB_NUM_NODES", "")
    if not (job.isdecimal() and nodes.isdecimal()) or "SLURM_SCRIPT_CONTEXT" in env:
        return None
    return SlurmJob(
        job, int(nodes), {name: value for name, value in env.items() if name.startswith(_JOB_VARIABLES)}
    )
