"""A node as Slurm describes it, and what its state means."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from modproof.base import nodesets

SINFO_FORMAT = "%N|%T|%P|%l|%G|%f|%b|%E"
# The groups are the type and the count in an entry such as gpu:4, gpu:H100:4 or gpu:H100:4(S:0-1).
_GPU_ENTRY = re.compile(r"(?:^|,)gpu((?::[^:,(]+)*):([0-9]{1,6})(?![^,(])")
MIG_PROFILE = re.compile(r"[0-9]g\.[0-9]+gb")
# [DAYS-][HOURS:]MINUTES:SECONDS
_TIME_LIMIT = re.compile(r"(?:([0-9]+)-)?(?:([0-9]+):)?([0-9]+):[0-9]+")
# Slurm sets one of these as a node's reason, or adds it to the reason after " : ".
_SLURM_REMARKS = (
    "not responding",
    "node unexpectedly rebooted",
    "reboot requested",
    "reboot asap",
    "reboot issued",
    "reboot complete",
    "reboot timed out",
    "resumetimeout reached",
)
# The reasons that Slurm gives a node whose slurmd registers with less than slurm.conf says.
_SHORTFALL = (
    r"gres/\S+ count (reported lower than configured|too low) \(\d+ < \d+\)"
    r"|Low (socket\*core\*thread count|CPUs|TmpDisk|RealMemory( \([^()]*\))?)"
)
_INVALID_REGISTRATION = re.compile(rf"({_SHORTFALL})(, ({_SHORTFALL}))*")


@dataclass(frozen=True)
class Gres:
    """The GPUs that Slurm hands out on a node."""

    count: int = 0
    has_mig: bool = False  # If this is set, `count` counts the MIG instances of a GPU instead of the GPU.

    @classmethod
    def parse(cls, text: str) -> Gres:
        """Reads a list such as gpu:H100:4(S:0-1),shard:16."""
        entries = _GPU_ENTRY.findall(text)
        has_mig = any(MIG_PROFILE.search(kind) for kind, _ in entries)
        return cls(sum(int(count) for _, count in entries), has_mig)


@dataclass(frozen=True)
class SlurmNode:
    """One node as Slurm describes it. If the node is in the default partition, that partition comes first."""

    name: str
    # The state as sinfo shows it to people. Some flags are missing: a `reboot^` node may also be drained.
    state: str
    flags: frozenset[str] = frozenset()  # The whole state, such as IDLE, DRAIN and MAINTENANCE.
    reason: str = ""
    next_state: str = ""  # The state that `scontrol reboot` is to leave the node in. ASAP sets one too.
    boot_time: int | None = None  # In seconds since 1970.
    hostname: str = ""
    address: str = ""
    partitions: tuple[str, ...] = ()
    # The time limit in minutes of each partition that has one.
    time_limits: dict[str, int] = field(default_factory=dict)
    memory: int = 0  # The megabytes that jobs may have.
    gres: Gres = Gres()
    hardware: str = ""  # The architecture, CPUs and GPUs. This text is the same for nodes of the same type.
    available_features: tuple[str, ...] = ()
    active_features: tuple[str, ...] = ()

    @property
    def is_drained(self) -> bool:
        """Whether the node has the flag DRAIN or FAIL. Both last until someone resumes the node."""
        return self._has("DRAIN", "FAIL")

    @property
    def out_of_service(self) -> bool:
        """Whether the node is drained, down or failed."""
        return self.is_drained or self._has("DOWN", "ERROR")

    @property
    def reboot_pending(self) -> bool:
        """Whether `scontrol reboot` is waiting for the node's jobs to end."""
        return self._has("REBOOT_REQUESTED", "REBOOT")

    @property
    def is_rebooting(self) -> bool:
        """Whether Slurm has told the node to reboot, and its slurmd has not registered since."""
        return self._has("REBOOT_ISSUED")

    @property
    def is_waking(self) -> bool:
        """Whether power saving has turned the node on, and its slurmd has not registered since."""
        return self._has("POWERING_UP")

    @property
    def is_asleep(self) -> bool:
        """Whether power saving has turned the node off, or is doing so."""
        return self._has("POWERED_DOWN", "POWERING_DOWN", "POWER") and not self.is_waking

    @property
    def in_maintenance(self) -> bool:
        """Whether the node is in a maintenance reservation."""
        return self._has("MAINTENANCE", "MAINT")

    @property
    def is_reserved(self) -> bool:
        """Whether only the jobs of some reservation may use the node now."""
        return self.in_maintenance or self._has("RESERVED")

    @property
    def is_invalid(self) -> bool:
        """Whether the node's slurmd registered with less than slurm.conf says, such as too few GPUs."""
        return self._has("INVALID_REG")

    @property
    def had_invalid_registration(self) -> bool:
        """Whether the node's reason is nothing but Slurm's own text for an invalid registration."""
        return bool(_INVALID_REGISTRATION.fullmatch(self.given_reason))

    @property
    def takes_jobs(self) -> bool:
        """Whether Slurm could start a job on the node, if reservations are ignored."""
        is_absent = self._has("NOT_RESPONDING", "UNKNOWN", "FUTURE") or self.state.endswith("*")
        return not (is_absent or self.out_of_service or self.is_invalid or self.is_rebooting)

    @property
    def given_reason(self) -> str:
        """The reason that a person or a program gave, without the remarks that Slurm adds to it."""
        parts = self.reason.split(" : ")
        while parts and parts[-1].lower() in _SLURM_REMARKS:
            parts.pop()
        return " : ".join(parts)

    def _has(self, *flags: str) -> bool:
        return not self.flags.isdisjoint(flags)


def parse_nodes(sinfo: str, scontrol: str) -> dict[str, SlurmNode]:
    """Returns the nodes in sinfo's lines of SINFO_FORMAT, with the details of `scontrol -o show node`."""
    details = {}
    for line in scontrol.splitlines():
        fields = parse_fields(line)
        details[fields.get("NodeName")] = fields
    nodes = _parse_sinfo(sinfo)
    return {name: _with_details(node, details[name]) for name, node in nodes.items() if name in details}


def parse_fields(text: str) -> dict[str, str]:
    """Returns the first word of each of scontrol's fields for one node."""
    # A reason or a comment could contain any text. Those fields come last, and are left out.
    before_free_text = re.split(r"\s(?:Reason|Comment|Extra)=", text)[0]
    return dict(re.findall(r"(?<!\S)(\w+)=(\S*)", before_free_text))


def parse_flags(fields: dict[str, str]) -> frozenset[str]:
    """Returns the parts of a state such as IDLE+DRAIN."""
    return frozenset(re.findall(r"[A-Z_]+", fields.get("State", "")))


def _parse_sinfo(text: str) -> dict[str, SlurmNode]:
    """Returns the nodes in sinfo's output, by name. sinfo prints one line for each partition of each node."""
    nodes: dict[str, SlurmNode] = {}
    for line in text.splitlines():
        fields = line.split("|", 7)
        if len(fields) != 8 or not nodesets.NODE_NAME.match(fields[0]):
            continue
        name, state, partition, time_limit, gres, available, active, reason = fields
        node = nodes.get(name) or SlurmNode(
            name,
            state,
            reason="" if reason == "none" else reason,
            gres=Gres.parse(gres),
            available_features=parse_features(available),
            active_features=parse_features(active),
        )
        nodes[name] = _with_partition(node, partition, time_limit)
    return nodes


def _with_partition(node: SlurmNode, partition: str, time_limit: str) -> SlurmNode:
    name = partition.rstrip("*")  # sinfo marks the default partition with a star.
    partitions = (*node.partitions, name) if name == partition else (name, *node.partitions)
    time_limits = dict(node.time_limits)
    if found := _TIME_LIMIT.fullmatch(time_limit):
        days, hours, minutes = map(int, found.groups("0"))
        time_limits[name] = (days * 24 + hours) * 60 + minutes
    return replace(node, partitions=partitions, time_limits=time_limits)


def _with_details(node: SlurmNode, fields: dict[str, str]) -> SlurmNode:
    def number(name: str) -> int:
        return int(fields[name]) if fields.get(name, "").isdecimal() else 0

    return replace(
        node,
        flags=parse_flags(fields),
        next_state=fields.get("NextState", ""),
        boot_time=number("BootTime") or None,
        hardware=" ".join(fields.get(name, "") for name in ("Arch", "Sockets", "CPUTot", "Gres")),
        hostname=fields.get("NodeHostName", ""),
        address=fields.get("NodeAddr", ""),
        memory=number("RealMemory") - number("MemSpecLimit"),
    )


def parse_features(text: str) -> tuple[str, ...]:
    """Returns the features in one of Slurm's lists."""
    return tuple(feature for feature in text.split(",") if feature not in ("", "(null)"))
