"""Reads and changes the state of Slurm's nodes. Names and reasons go as arguments, never through a shell."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.system import process

_TIMEOUT = 60.0
_OUT_OF_SERVICE_STATES = ("drain", "down", "fail", "error")
_NO_JOB_STATES = (*_OUT_OF_SERVICE_STATES, "reboot", "inval", "unknown", "future")
_SLURM_VARIABLES = ("SLURM_", "SRUN_", "SINFO_", "SCONTROL_", "SCANCEL_")
# The count in an entry such as gpu:4, gpu:H100:4 or gpu:H100:4(S:0-1).
_GPU_COUNT = re.compile(r"(?:^|,)gpu(?::[^:,(]+)*:([0-9]{1,6})(?![^,(])")


@dataclass(frozen=True)
class SlurmNode:
    """One node as sinfo shows it. If it is in the default partition, that one comes first."""

    name: str
    state: str
    partitions: tuple[str, ...]
    gpus: int
    available_features: tuple[str, ...]
    active_features: tuple[str, ...]
    reason: str

    @property
    def out_of_service(self) -> bool:
        """Whether the node is drained, down or failed, or is about to be."""
        return self.state.startswith(_OUT_OF_SERVICE_STATES)

    @property
    def takes_jobs(self) -> bool:
        """Whether Slurm could start a job on the node."""
        is_responding = not self.state.endswith("*")
        return is_responding and not self.state.startswith(_NO_JOB_STATES)


def locates_configuration(variable: str) -> bool:
    """Returns whether this variable tells Slurm's commands where to find their configuration."""
    return variable.startswith("SLURM_CONF")


def must_be_unset(variable: str) -> bool:
    """Returns whether this variable could make a new job a step of ours, or change what commands print."""
    return variable.startswith(_SLURM_VARIABLES) and not locates_configuration(variable)


def command(*args: str) -> str:
    """Runs one of Slurm's commands and returns its output. Raises InputError if it fails."""
    env = {name: value for name, value in os.environ.items() if not must_be_unset(name)}
    done = process.run(args, env=env, timeout=_TIMEOUT)
    if not done.ok:
        raise InputError(f"{args[0]} {done.complaint}")
    return done.stdout


def read_nodes() -> dict[str, SlurmNode]:
    """Returns every node that Slurm knows, by name."""
    # Not sinfo's JSON: it changes between releases, and it exits 0 with the controller down.
    return parse_sinfo(command("sinfo", "--noheader", "--Node", "--all", "--format=%N|%T|%P|%G|%f|%b|%E"))


def parse_sinfo(text: str) -> dict[str, SlurmNode]:
    """Returns the nodes in sinfo's output, which has a line for each partition of each node."""
    nodes: dict[str, SlurmNode] = {}
    for line in text.splitlines():
        fields = line.split("|", 6)
        if len(fields) != 7 or not nodesets.NODE_NAME.match(fields[0]):
            continue
        name, state, partition, gres, available, active, reason = fields
        earlier_partitions = nodes[name].partitions if name in nodes else ()
        nodes[name] = SlurmNode(
            name=name,
            state=state,
            partitions=_with_partition(earlier_partitions, partition),
            gpus=sum(int(count) for count in _GPU_COUNT.findall(gres)),
            available_features=_parse_features(available),
            active_features=_parse_features(active),
            reason="" if reason == "none" else reason,
        )
    return nodes


def _with_partition(partitions: tuple[str, ...], partition: str) -> tuple[str, ...]:
    if partition.endswith("*"):  # sinfo marks the default partition with a star.
        return (partition.rstrip("*"), *partitions)
    return (*partitions, partition)


def _parse_features(text: str) -> tuple[str, ...]:
    return tuple(feature for feature in text.split(",") if feature not in ("", "(null)"))


def drain(nodes: Sequence[str], reason: str) -> None:
    """Drains the nodes, or replaces the reason of drained ones. Raises InputError if that fails."""
    command("scontrol", "update", f"NodeName={','.join(nodes)}", "State=DRAIN", f"Reason={reason}")


def resume(nodes: Sequence[str]) -> None:
    """Returns the nodes to service. Raises InputError if that fails."""
    command("scontrol", "update", f"NodeName={','.join(nodes)}", "State=RESUME")


@dataclass(frozen=True, order=True)
class FeatureChange:
    """The adding or removing of one feature, with the comma-separated lists that result.

    Slurm replaces whole lists, so they hold the node's other features too.
    """

    removes: bool
    available: str
    active: str

    @classmethod
    def adding(cls, feature: str, node: SlurmNode) -> FeatureChange:
        """Returns the change that gives the node this feature."""
        available = [*_without(feature, node.available_features), feature]
        active = [*_without(feature, node.active_features), feature]
        return cls(removes=False, available=",".join(available), active=",".join(active))

    @classmethod
    def removing(cls, feature: str, node: SlurmNode) -> FeatureChange:
        """Returns the change that takes this feature from the node."""
        available = _without(feature, node.available_features)
        active = _without(feature, node.active_features)
        return cls(removes=True, available=",".join(available), active=",".join(active))

    def config_line(self, nodes: Sequence[str]) -> str:
        """Returns the line for slurm.conf that makes the change last."""
        return f"NodeName={nodesets.fold(nodes)} Features={self.available}"

    def commands(self, nodes: Sequence[str]) -> list[str]:
        """Returns the shell commands that make the change, in the order in which they must run."""
        update = ["scontrol", "update", f"NodeName={nodesets.fold(nodes)}"]
        set_available = shlex.join([*update, f"AvailableFeatures={self.available}"])
        set_active = shlex.join([*update, f"ActiveFeatures={self.active}"])
        # An active feature must be available at every step.
        if self.removes:
            return [set_active, set_available]
        return [set_available, set_active]


def _without(feature: str, features: Sequence[str]) -> list[str]:
    return [name for name in features if name != feature]


def own_node_name() -> str | None:
    """Returns this node's name in Slurm, if slurmd started us."""
    return os.environ.get("SLURMD_NODENAME") or None
