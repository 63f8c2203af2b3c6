"""Runs Slurm's commands. Names and reasons go as arguments, never through a shell."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from modproof.base.errors import InputError
from modproof.base.nodesets import NODE_NAME
from modproof.system import process

_PATIENCE = 60.0
_OUT_OF_SERVICE = ("drain", "down", "fail", "error")
_CANNOT_RUN = (*_OUT_OF_SERVICE, "reboot", "inval", "unknown", "future")


@dataclass(frozen=True)
class SlurmNode:
    name: str
    state: str
    partitions: tuple[str, ...]
    gpus: int
    available_features: tuple[str, ...]
    active_features: tuple[str, ...]
    reason: str

    @property
    def out_of_service(self) -> bool:
        return self.state.startswith(_OUT_OF_SERVICE)

    @property
    def takes_jobs(self) -> bool:
        return not self.state.startswith(_CANNOT_RUN) and not self.state.endswith("*")


def environment() -> dict[str, str]:
    """Without the variables that would make a job a step of ours, or change what the commands print."""
    steering = ("SLURM_", "SRUN_", "SINFO_", "SCONTROL_", "SCANCEL_")
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith("SLURM_CONF") or not name.startswith(steering)
    }


def command(*args: str) -> str:
    done = process.run(args, env=environment(), timeout=_PATIENCE)
    if not done.ok:
        raise InputError(f"{args[0]} {done.complaint}")
    return done.stdout


def read_nodes() -> dict[str, SlurmNode]:
    """From sinfo's plain output: its JSON changes between releases, and exits 0 with the controller down."""
    return parse_sinfo(command("sinfo", "--noheader", "--Node", "--all", "--format=%N|%T|%P|%G|%f|%b|%E"))


def parse_sinfo(text: str) -> dict[str, SlurmNode]:
    nodes: dict[str, SlurmNode] = {}
    for fields in (line.split("|", 6) for line in text.splitlines()):
        if len(fields) == 7 and NODE_NAME.match(fields[0]):
            name, state, partition, gres, available, active, reason = fields
            known, added = nodes[name].partitions if name in nodes else (), partition.rstrip("*")
            partitions = (added, *known) if partition.endswith("*") else (*known, added)  # The default first.
            gpus = sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:,(]+)*:([0-9]{1,6})(?![^,(])", gres)))
            nodes[name] = SlurmNode(
                name,
                state,
                partitions,
                gpus,
                _listed(available),
                _listed(active),
                "" if reason == "none" else reason,
            )
    return nodes


def _listed(text: str) -> tuple[str, ...]:
    return tuple(each for each in text.split(",") if each not in ("", "(null)"))
