"""Which of a node's GPUs the scheduler has given to jobs."""

from __future__ import annotations

import re
from collections.abc import Mapping

_JOB_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")


def job_id(env: Mapping[str, str]) -> str | None:
    return next((env[name] for name in _JOB_IDS if env.get(name)), None)


def parse_gres_used(text: str) -> list[str]:
    used = re.search(r"GresUsed=(\S+)", text)
    entries = re.findall(
        r"(gpu|shard|mps)(?::(\(null\)|[^:,(]+))?:([0-9]+)(?:\(IDX:([0-9,-]+)\))?", used[1] if used else ""
    )
    held: list[str] = []
    for kind, model, count, indexes in entries:
        if not count.strip("0"):
            continue
        if kind != "gpu" or not indexes or re.search(r"[0-9]g\.[0-9]+gb", model):  # Not whole GPUs.
            return ["all"]
        for first, last in re.findall(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", indexes):
            held += map(str, range(int(first), int(last or first) + 1))
    return held
