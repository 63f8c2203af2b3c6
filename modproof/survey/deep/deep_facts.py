"""Holds what --deep found out about each module."""

from __future__ import annotations

from dataclasses import dataclass, field

from modproof.observe.installs.software.libraries import Libraries
from modproof.observe.running.system_tools import BrokenTool
from modproof.observe.running.trial import Outcome
from modproof.results.check_ids import Check
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.sandbox.sandbox import Sandbox
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class TrialResults:
    """How the trials of one check ended for one module."""

    module: ModuleFacts
    outcomes: tuple[Outcome, ...] = ()
    unknown: Unknown | None = None  # Why some trials have no outcome.
    not_replayed: tuple[str, ...] = ()
    shared_with: ModuleFacts | None = None  # The module for which the same trial ran.


@dataclass(frozen=True)
class PlugIns:
    """The plug-ins on one module's search paths."""

    module: ModuleFacts
    libraries: Libraries
    missing_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class SystemTools:
    """The tools of the operating system that one module breaks."""

    module: ModuleFacts
    broken: tuple[BrokenTool, ...] | Unknown
    why_skipped: str = ""


@dataclass(frozen=True)
class MpiUnderSlurm:
    """The PMI interfaces, such as pmi2 and pmix, that an MPI needs and that srun offers.

    srun uses one of them to tell the ranks about each other.
    """

    needed: tuple[str, ...]  # The MPI can use any of these. It is empty if they are not known.
    offered: tuple[str, ...]
    job_nodes: int = 0  # The number of nodes in the job that modproof runs in.

    @property
    def has_no_common_pmi(self) -> bool:
        """Whether srun is known to offer no interface that the MPI can use."""
        return bool(self.needed and self.offered) and set(self.needed).isdisjoint(self.offered)


@dataclass(frozen=True)
class DeepFacts:
    """The results of --deep, or empty without it. Each module comes after its dependencies."""

    sandbox: Sandbox | Unknown | None = None
    tried: dict[str, dict[ModuleFacts, TrialResults]] = field(default_factory=dict)  # By check.
    plug_ins: list[PlugIns] = field(default_factory=list)
    system_tools: list[SystemTools] = field(default_factory=list)
    mpis: dict[ModuleFacts, MpiUnderSlurm] = field(default_factory=dict)  # Only on a node of a Slurm cluster.

    def launch_lines_of(self, module: ModuleFacts) -> list[str]:
        """Returns the commands that started this MPI across the job's nodes, such as `srun --mpi=pmix`."""
        tried = self.tried.get(Check.MPI_JOB, {}).get(module, TrialResults(module))
        return [outcome.trial.name for outcome in tried.outcomes if outcome.passed]
