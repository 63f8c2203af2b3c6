"""Who else is at work on this node. Run with our own rights: root sees every process."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from modproof.observe.host import contents
from modproof.observe.search_path import SYSTEM_PATH, which
from modproof.schedulers.allocations import job_id, parse_gres_used
from modproof.system import process

__all__ = ["Occupancy", "job_id", "observe_occupancy"]

# As /proc/PID/comm has them, cut to 15 characters.
_PROFILERS = ("ncu", "nv-nsight-cu-cl", "nvprof", "nsys", "TreeLauncherSub")
_SLURM_SIGNS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
_SLURM_PATIENCE = 5.0


@dataclass(frozen=True)
class Occupancy:
    profilers: tuple[str, ...] = ()
    dcgm: bool = False
    allocated: tuple[str, ...] = ()  # GPUs that jobs hold, by number or UUID; `all` if unclear.


def observe_occupancy(node: str, caller: Mapping[str, str]) -> Occupancy:
    names = {pid: contents(f"/proc/{pid}/comm").strip() for pid in os.listdir("/proc") if pid.isdecimal()}
    profilers = {
        name.replace("TreeLauncherSub", "ncu")
        for pid, name in names.items()
        if name in _PROFILERS and _is_alive(pid)
    }
    allocated: set[str] = set()
    if not job_id(caller):  # In a job, the scheduler has said which GPUs are ours.
        by_slurm = _slurm_allocations(node, caller)
        if by_slurm is None:  # Then a running job may hold any of them.
            by_slurm = ["all"] * any(_is_job_step(pid) for pid, name in names.items() if name == "slurmstepd")
        allocated.update(by_slurm, *map(_job_gpus, names))
    return Occupancy(
        tuple(sorted(profilers)),
        bool({"nv-hostengine", "dcgm-exporter"} & {*names.values()}),
        tuple(sorted(allocated)),
    )


def _is_alive(pid: str) -> bool:
    return contents(f"/proc/{pid}/stat").rpartition(")")[2].split()[:1] not in ([], ["Z"])


def _is_job_step(pid: str) -> bool:
    """Under cgroup v2 one slurmstepd stays for good, with no job in its title."""
    return bool(re.search(r"\[[0-9]+\.", contents(f"/proc/{pid}/cmdline")))


def _job_gpus(pid: str) -> list[str]:
    env = dict(entry.partition("=")[::2] for entry in contents(f"/proc/{pid}/environ").split("\0"))
    # Slurm's own variables count the node's GPUs; CUDA's may count only the job's.
    on_this_node = "SLURMD_NODENAME" in env or "SLURM_JOB_ID" not in env
    held = env.get("SLURM_STEP_GPUS") or env.get("SLURM_JOB_GPUS") or env.get("CUDA_VISIBLE_DEVICES", "")
    return list(filter(None, held.split(","))) if job_id(env) and on_this_node else []


def _slurm_allocations(node: str, caller: Mapping[str, str]) -> list[str] | None:
    """An allocation may have no process yet, so the controller is asked too. None if it cannot be."""
    search = [
        folder for folder in f"{caller.get('PATH', '')}:{SYSTEM_PATH}".split(":") if folder.startswith("/")
    ]
    scontrol = which("scontrol", search)
    configured = "SLURM_CONF" in caller or any(map(os.path.exists, _SLURM_SIGNS))
    if not (scontrol and configured):
        return None
    env = {name: value for name, value in caller.items() if name.startswith("SLURM_CONF")}
    shown = process.run([scontrol, "--details", "show", "node", node], env=env, timeout=_SLURM_PATIENCE)
    return parse_gres_used(shown.stdout) if shown.ok and "NodeName=" in shown.stdout else None
