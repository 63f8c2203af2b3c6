"""Runs a command on one node as a Slurm job."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class JobSettings:
    partition: str | None
    account: str | None
    qos: str | None
    reservation: str | None
    gres: str | None
    cpus: int | None
    queue_time: float
    run_time: float
