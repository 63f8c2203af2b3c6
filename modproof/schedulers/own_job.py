"""Decides whether the GPUs that a shell sees belong to its job, when no variable names the job's GPUs.

That happens when a user connects to their own job with ssh: pam_slurm_adopt sets SLURM_JOB_ID and nothing
else.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.schedulers import slurm
from modproof.schedulers.allocations import ALL_GPUS, parse_gres_used

# A line such as "Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:H100:2(IDX:0-1)".
_SHARE_OF_NODES = re.compile(r"(?m)^\s*Nodes=(\S+) CPU_IDs=.* GRES=(\S*)")


def may_be_adopted(caller: Mapping[str, str]) -> bool:
    """Returns whether pam_slurm_adopt may have put the shell with this environment into a job.

    Such a shell has a job id, but no variable that names GPUs. If slurmd started the shell, the lack of that
    variable means that the job has no GPUs.
    """
    gpus_are_known = "CUDA_VISIBLE_DEVICES" in caller or "SLURMD_NODENAME" in caller
    return caller.get("SLURM_JOB_ID", "").isdecimal() and not gpus_are_known


def job_holds_the_shown_gpus(node: str, caller: Mapping[str, str], total: int, *, confined: bool) -> bool:
    """Returns whether all the GPUs that the driver shows belong to the caller's job.

    `total` is the number of the node's GPUs, including lost ones. `confined` means that a device cgroup hides
    some of them.
    """
    held = _ask_controller(node, caller["SLURM_JOB_ID"])
    if held is not None:
        # If no GPU is hidden, either the job holds all of them, or no cgroup confines the job. The number
        # that the job holds shows which is the case.
        return held > 0 and (confined or held >= total)
    # SLURM_JOB_NODELIST shows that this is salloc's shell. That shell stays where it was started, outside the
    # job's cgroup.
    return confined and "SLURM_JOB_NODELIST" not in caller


def _ask_controller(node: str, job: str) -> int | None:
    """Returns how many GPUs the job holds on this node, or None if Slurm cannot tell."""
    try:
        shown = slurm.command(
            "scontrol", "--details", "show", "job", job, timeout=slurm.SHORT_TIMEOUT, about_this_node=True
        )
    except slurm.CommandFailed as problem:
        return 0 if "Invalid job id" in problem.slurm_message else None
    return parse_gpus_held(shown, job, slurm.name_of_this_node(node))


def parse_gpus_held(text: str, job: str, node: str) -> int | None:
    """Returns how many whole GPUs the job holds on this node, or None if scontrol's output does not say."""
    # For the id of a job array, scontrol also shows the array's other jobs.
    records = [record for record in re.split(r"(?m)^JobId=", text) if record.startswith(f"{job} ")]
    if not records:
        return None
    if not re.search(r"(?m)^\s*JobState=RUNNING\b", records[0]):
        return 0
    for nodes, gres in _SHARE_OF_NODES.findall(records[0]):
        if _includes(nodes, node):
            indexes = parse_gres_used(gres)
            is_unclear = ALL_GPUS in indexes or (not indexes and "gpu" in gres)
            return None if is_unclear else len(set(indexes))
    return None


def _includes(nodes: str, node: str) -> bool:
    try:
        return node in nodesets.members(nodes)
    except InputError:
        return False
