"""Finds out who else is using this node's GPUs. It runs with our own rights, as root sees every process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass

from modproof.base.files import contents
from modproof.schedulers import allocations, slurm
from modproof.schedulers.allocations import job_id
from modproof.schedulers.slurm_nodes import Gres

# A process's name in /proc/PID/comm, which is cut to 15 characters, and the name to report.
_PROFILERS = {
    "ncu": "ncu",
    "TreeLauncherSub": "ncu",
    "nv-nsight-cu-cl": "nv-nsight-cu-cl",
    "nvprof": "nvprof",
    "nsys": "nsys",
}
_DCGM_PROCESSES = ("nv-hostengine", "dcgm-exporter")


@dataclass(frozen=True)
class Occupancy:
    """The profilers, monitors and jobs that are running on a node."""

    profilers: tuple[str, ...] = ()
    dcgm: bool = False
    allocated: tuple[str, ...] = ()  # GPUs that jobs hold, by number or UUID; `all` if unclear.
    in_slurm: Gres | None = None  # All the GPUs that Slurm counts here, if it was asked.


def observe_occupancy(node: str, caller: Mapping[str, str]) -> Occupancy:
    """Returns what is running on this node. `caller` is the environment that modproof was started in."""
    processes = _process_names()
    profilers = set()
    for pid, name in processes.items():
        if name in _PROFILERS and _is_alive(pid):
            profilers.add(_PROFILERS[name])
    allocated: set[str] = set()
    in_slurm = None
    if not job_id(caller):  # Inside a job, the scheduler has already assigned our GPUs.
        allocated, in_slurm = _allocated_gpus(node, caller, processes)
    return Occupancy(
        profilers=tuple(sorted(profilers)),
        dcgm=any(name in _DCGM_PROCESSES for name in processes.values()),
        allocated=tuple(sorted(allocated)),
        in_slurm=in_slurm,
    )


def _allocated_gpus(
    node: str, caller: Mapping[str, str], processes: Mapping[str, str]
) -> tuple[set[str], Gres | None]:
    """Returns the GPUs that jobs hold, and all the GPUs that Slurm counts on this node if it answered."""
    allocated = set()
    # An allocation may have no process yet, so the controller is asked too.
    has_job_step = _has_job_step(processes)
    # slurmd may not have registered yet: it first waits for its health check, and our boot unit runs earlier.
    is_held_up = "SLURMD_NODENAME" in caller or allocations.NODE_DAEMON not in processes.values()
    answer = None
    if has_job_step or allocations.NODE_DAEMON in processes.values() or slurm.is_known_to_be_in_use():
        answer = allocations.ask_controller(node, slurmd_is_starting=is_held_up and not has_job_step)
    if answer is not None:
        allocated.update(answer.gpus)
    elif has_job_step:  # Without the controller's answer, that job may hold any GPU.
        allocated.add(allocations.ALL_GPUS)
    for pid in processes:
        allocated.update(allocations.gpus_of_job(_environment_of(pid)))
    return allocated, answer.out_of if answer else None


def _has_job_step(processes: Mapping[str, str]) -> bool:
    for pid, name in processes.items():
        if name == allocations.STEP_DAEMON and allocations.is_job_step(contents(f"/proc/{pid}/cmdline")):
            return True
    return False


def _process_names() -> dict[str, str]:
    """Returns the name of every process, by process id."""
    return {pid: contents(f"/proc/{pid}/comm").strip() for pid in os.listdir("/proc") if pid.isdecimal()}


def _is_alive(pid: str) -> bool:
    # The state follows the name, which is in brackets and may itself hold brackets.
    fields = contents(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return bool(fields) and fields[0] != "Z"


def _environment_of(pid: str) -> dict[str, str]:
    env = {}
    for entry in contents(f"/proc/{pid}/environ").split("\0"):
        name, _, value = entry.partition("=")
        env[name] = value
    return env
