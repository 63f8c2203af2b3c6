"""The site file's `bench` section."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from modproof.base.maskable import BadValue, Sensitive, quoted
from modproof.config.values import AbsolutePath, CommandLine, VariableName


class Collective(str, Enum):
    """An NCCL collective that nccl-tests can measure."""

    ALL_REDUCE = "all_reduce"
    ALL_GATHER = "all_gather"
    BROADCAST = "broadcast"
    REDUCE_SCATTER = "reduce_scatter"


@dataclass(frozen=True)
class ToolSettings:
    """Where a benchmark tool is, and how to run it."""

    required: bool = False
    module: str | None = None
    path: AbsolutePath | None = None  # The program, or a folder that holds it at any depth.
    environment: dict[VariableName, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NcclSettings(ToolSettings):
    """The settings of nccl-tests."""

    collectives: tuple[Collective, ...] = (Collective.ALL_REDUCE,)
    launcher: CommandLine | None = None


@dataclass(frozen=True)
class NvshmemSettings(ToolSettings):
    """The settings of NVSHMEM's performance tests."""

    tests: tuple[str, ...] = (
        "shmem_put_bw",
        "shmem_put_latency",
        "bw",
        "stream_latency",
        "barrier_latency",
        "broadcast_on_stream",
    )
    launcher: CommandLine | None = None  # {processes} is replaced with the number of processes.


@dataclass(frozen=True)
class BenchSettings:
    """The benchmark tools, and the figures that they must reach."""

    nvbandwidth: ToolSettings = field(default_factory=ToolSettings)
    nccl: NcclSettings = field(default_factory=NcclSettings)
    nvshmem: NvshmemSettings = field(default_factory=NvshmemSettings)
    # GPU model -> figure -> minimum bandwidth or maximum latency.
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    baseline: AbsolutePath | None = None
    tolerance_percent: float = 20.0

    def __post_init__(self) -> None:
        if not 0 < self.tolerance_percent < 100:
            raise BadValue("tolerance_percent must lie between 0 and 100")
        built_in = _built_in_figures()
        known = [*built_in, *self.nvshmem.tests]
        for figures in self.thresholds.values():
            for name in figures:
                if name not in known:
                    choices = Sensitive(", ".join(known), f"{', '.join(built_in)} and the tests of nvshmem")
                    raise BadValue("no benchmark gives the figure ", quoted(name), "; there are ", choices)


def _built_in_figures() -> list[str]:
    """Returns the names of the figures that can have a threshold, apart from those of NVSHMEM's tests."""
    names = ["host_to_device", "device_to_host", "gpu_to_gpu", "host_latency", "gpu_to_gpu_latency"]
    for collective in Collective:
        names += [f"{collective.value}_bandwidth", f"{collective.value}_latency"]
    return names
