"""Runs a command on one node as a Slurm job."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import SlurmNode

_MEMORY = 8192  # These megabytes are enough for eight probes at once, each under ncu with a CUDA context.


@dataclass(frozen=True)
class JobSettings:
    """The admin's settings for the jobs of a sweep. None leaves a setting at its default."""

    queue_time: float  # In seconds.
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    reservation: str | None = None
    gres: str | None = None
    cpus: int | None = None
    constraint: str | None = None
    srun_options: tuple[str, ...] = ()  # These come last on the command line, so they override ours.

    def partition_of(self, node: SlurmNode) -> str:
        """Returns the partition in which this node's job runs."""
        return self.partition or node.partitions[0]


def fitting_run_time(node: SlurmNode, settings: JobSettings, run_time: float) -> float:
    """Returns the seconds that a check may take, so that it reports within the partition's MaxTime."""
    minutes = node.time_limits.get(settings.partition_of(node))
    return min(run_time, minutes * 60 - 15) if minutes else run_time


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
    if not gres and node.gres.count:
        gres = f"gpu:{node.gres.count}"
    partition = settings.partition_of(node)
    minutes = math.ceil(run_time / 60) + 1
    # srun refuses --mem beside --mem-per-cpu or --mem-per-gpu.
    is_memory_given = any(option.startswith("--mem") for option in settings.srun_options)
    options = {
        "job-name": job_name,
        "nodelist": node.name,
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": settings.cpus,
        "partition": partition,
        "account": settings.account,
        "qos": settings.qos,
        "reservation": settings.reservation,
        "gres": gres,
        "constraint": settings.constraint,
        "mem": None if is_memory_given else min(_MEMORY, node.memory // 2),
        "immediate": math.ceil(settings.queue_time),
        "time": min(minutes, node.time_limits.get(partition, minutes)),
        "export": "NONE",
        "chdir": "/",
    }
    words.append("srun")
    for name, value in options.items():
        if value:
            words.append(f"--{name}={value}")
    return [*words, *settings.srun_options]


def cancel(job_name: str, node: str | None = None) -> None:
    """Cancels the jobs of this name, on one node or on all. Raises InputError if that fails."""
    words = ["scancel", f"--name={job_name}"]
    if node:
        words.append(f"--nodelist={node}")
    slurm.command(*words)
