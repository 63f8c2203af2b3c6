"""Finds out which of a node's GPUs the scheduler has given to jobs."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from modproof.base.errors import InputError
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import MIG_PROFILE, Gres, parse_flags

ALL_GPUS = "all"  # This means every GPU of the node. It is used when it is unclear which GPUs the jobs hold.
NODE_DAEMON = "slurmd"
STEP_DAEMON = "slurmstepd"

_JOB_ID_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
# Slurm's variables come first: they number the node's GPUs, while CUDA's may number only the job's.
_GPU_VARIABLES = ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES")
# The groups are the kind, model, count and indexes, as in gpu:H100:3(IDX:0,2-3).
_GRES_ENTRY = re.compile(r"(gpu|shard|mps)(?::(\(null\)|[^:,(]+))?:([0-9]+)(?:\(IDX:([0-9,-]+)\))?")


class Allocation(NamedTuple):
    """The GPUs that jobs hold, by Slurm's numbers, and all the GPUs that Slurm counts."""

    gpus: list[str]
    out_of: Gres


def job_id(env: Mapping[str, str]) -> str | None:
    """Returns the id of the Slurm, PBS or LSF job that this environment belongs to, if any."""
    if env.get("SLURM_SCRIPT_CONTEXT") == "epilog_slurmd":
        return None  # The Epilog gets the variables of a job that has ended.
    return _first_value(env, _JOB_ID_VARIABLES)


def job_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables by which a launcher such as srun or mpirun finds the job that it runs in."""
    return {name: value for name, value in env.items() if name.startswith(("SLURM_", "PBS_", "LSB_", "PMI"))}


def gpus_of_job(env: Mapping[str, str]) -> list[str]:
    """Returns the GPUs that a job holds on this node, from the environment of one of its processes."""
    if not job_id(env):
        return []
    if "SLURM_JOB_ID" in env and "SLURMD_NODENAME" not in env:
        return []  # slurmd did not start the process, so its job may be on another node.
    listed = _first_value(env, _GPU_VARIABLES) or ""
    return [gpu for gpu in listed.split(",") if gpu]


def _first_value(env: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    for name in names:
        if env.get(name):
            return env[name]
    return None


def is_job_step(title: str) -> bool:
    """Returns whether a step daemon with this process title is running a job.

    Under cgroup v2 one slurmstepd is always there, with no job in its title.
    """
    return bool(re.search(r"\[[0-9]+\.", title))


def ask_controller(node: str, *, slurmd_is_starting: bool) -> Allocation | None:
    """Returns the node's GPUs that Slurm has allocated, or None if the controller cannot be asked.

    When power saving wakes a node for a job, the GPUs are allocated at once, but the job starts only when
    slurmd has registered. So the GPUs of such a node count as free if `slurmd_is_starting`: slurmd is not
    running yet, or waits for this health check.
    """
    try:
        fields = slurm.describe_this_node(node)
    except InputError:
        return None
    if not fields:
        return None
    gres = Gres.parse(fields.get("Gres", ""))
    if slurmd_is_starting and "POWERING_UP" in parse_flags(fields):
        return Allocation([], gres)
    return Allocation(parse_gres_used(fields.get("GresUsed", "")), gres)


def parse_gres_used(used: str) -> list[str]:
    """Returns the numbers of the GPUs in scontrol's GresUsed, or `all` if it does not give them."""
    allocated = []
    for kind, model, count, indexes in _GRES_ENTRY.findall(used):
        if not count.strip("0"):
            continue
        # The indexes of shards, MPS shares and MIG instances are not those of whole GPUs.
        if kind != "gpu" or not indexes or MIG_PROFILE.search(model):
            return [ALL_GPUS]
        allocated += _expand_indexes(indexes)
    return allocated


def _expand_indexes(ranges: str) -> list[str]:
    indexes = []
    for first, last in re.findall(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", ranges):
        for index in range(int(first), int(last or first) + 1):
            indexes.append(str(index))
    return indexes
