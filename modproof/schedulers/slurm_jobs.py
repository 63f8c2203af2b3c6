"""Runs a command on one node as a Slurm job."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from modproof.schedulers import slurm
from modproof.schedulers.slurm import SlurmNode


@dataclass(frozen=True)
class JobSettings:
    """What the admin asked of the jobs. None leaves a setting at its default."""

    queue_time: float  # In seconds.
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    reservation: str | None = None
    gres: str | None = None
    cpus: int | None = None


def srun_prefix(
    job_name: str, node: SlurmNode, settings: JobSettings, run_time: float, variables: Iterable[str]
) -> list[str]:
    """Returns the words to put before a command so that it runs as a job on this node.

    `run_time` is in seconds. `variables` are the names in the environment that srun would inherit.
    """
    words = ["env"]
    for variable in sorted(variables):
        if slurm.must_be_unset(variable):
            words += ["-u", variable]

    gres = settings.gres
    if not gres and node.gpus:
        gres = f"gpu:{node.gpus}"
    options = {
        "job-name": job_name,
        "nodelist": node.name,
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": settings.cpus,
        "partition": settings.partition or node.partitions[0],
        "account": settings.account,
        "qos": settings.qos,
        "reservation": settings.reservation,
        "gres": gres,
        "immediate": math.ceil(settings.queue_time),
        "time": math.ceil(run_time / 60) + 1,
        "export": "NONE",
        "chdir": "/",
    }
    words.append("srun")
    for name, value in options.items():
        if value:
            words.append(f"--{name}={value}")
    return words


def cancel(job_name: str, node: str | None = None) -> None:
    """Cancels the jobs of this name, on one node or on all. Raises InputError if that fails."""
    words = ["scancel", f"--name={job_name}"]
    if node:
        words.append(f"--nodelist={node}")
    slurm.command(*words)
