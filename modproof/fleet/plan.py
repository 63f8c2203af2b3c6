"""What a sweep is asked to do."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from modproof.config.plan import Options
from modproof.config.site import Site
from modproof.fleet.drain_options import DrainOptions
from modproof.schedulers.slurm_jobs import JobSettings

_DEFAULT_RUN_TIME = 1800.0
_DEEP_RUN_TIME = 7200.0
_NODE_ONLY_RUN_TIME = 300.0
_DEFAULT_SETTLE = 60.0


@dataclass(frozen=True)
class SweepPlan:
    """The command line of `modproof sweep` and the site file, as plain values. Times are in seconds."""

    site: Site
    options: Options  # What each node checks.
    fanout: int
    site_file: Path | None = None  # This is set only if the command line names the file.

    # Which nodes.
    node_set: str | None = None
    partition: str | None = None
    rerun: Path | None = None
    deep_per_type: bool = False  # One node of each type gets --deep.

    # How they are reached.
    jobs: JobSettings | None = None  # None means over ssh.
    ssh_config: Path | None = None
    remote_command: tuple[str, ...] = ()

    # When they are ready.
    wait: float = 0.0
    settle: float | None = None
    booted_after: str | None = None

    # What is done with their reports.
    store: Path | None = None
    drain_options: DrainOptions = field(default_factory=DrainOptions)
    feature: str | None = None

    @property
    def run_time(self) -> float:
        """The time limit for the whole run on one node."""
        if self.options.deadline:
            return self.options.deadline
        if self.deep_per_type or self.options.is_deep_under(self.site):
            return _DEEP_RUN_TIME
        return _NODE_ONLY_RUN_TIME if self.options.node_only else _DEFAULT_RUN_TIME

    @property
    def min_uptime(self) -> float:
        """How long a node must have been up before it is checked."""
        if self.settle is not None:
            return self.settle
        if self.wait:
            return _DEFAULT_SETTLE
        return 0.0
