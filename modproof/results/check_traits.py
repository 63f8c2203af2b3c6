"""The traits that each built-in check declares. Every list of checks is derived from these traits."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from modproof.results.causes import Scope
from modproof.results.depends_on import DependsOn


class About(Enum):
    """The subject of a check. A fault ends only when a later run has checked the same subject."""

    NODE = auto()  # The machine, whatever modules it has.
    ALL_GPUS = auto()  # The driver and the GPUs, in one result. If it fails, ncu does not work on the node.
    GPU = auto()  # Like ALL_GPUS, but with a result for each GPU.
    TOOLKIT_ON_GPU = auto()  # One toolkit on one GPU.
    MODULE_LIST = auto()  # Whether the modules can be listed.
    SOFTWARE_TREES = auto()  # Whether the modules' software can be reached at all.
    ALL_MODULES = auto()  # Anything else that depends on which modules the run found.
    MODULE = auto()  # One module.
    MODULE_BASICS = auto()  # One module. A toolkit that fails such a check cannot be used at all.
    VARIANTS = auto()  # Several figures, each with an id of its own, such as bench_nccl[all_reduce].
    THIS_RUN = auto()  # One run or one report. No later run can check it again, so its faults are not kept.


class Runs(Enum):
    """When a check runs."""

    ALSO_NODE_ONLY = auto()  # In a full run, and under --node-only.
    FULL = auto()  # In a full run, and not under --node-only.
    DEEP = auto()  # Under --deep.
    BENCH = auto()  # Under `bench` and --bench.
    DOCTOR = auto()  # Under `doctor`.
    ADDED = auto()  # It has no function in checks/. A run, a sweep or a report adds its result.


class Work(Enum):
    """The heaviest kind of work that a check does."""

    READS = auto()  # It starts no program, so a low limit on processes cannot cause its faults.
    STARTS_TOOLS = auto()  # It starts programs, such as a shell or the dynamic loader.
    RUNS_SOFTWARE = auto()  # A pass shows that some of a module's own software ran.
    USES_GPU = auto()  # It needs an idle GPU.


@dataclass(frozen=True)
class Traits:
    """The traits of one check. They decide how the rest of modproof treats its results."""

    scope: Scope  # NODE if the check looks for faults of the node, which can drain or hold the node.
    about: About
    runs: Runs
    work: Work
    can_be_skipped: bool  # False if a run proves nothing without this check.
    depends_on: DependsOn  # Applies to all faults of this check. A fault's cause may add to it.
    needs: str | None = None  # Another check. If that check is skipped, this one is skipped too.
    same_as: str | None = None  # For a result that a report adds: the check that tests the same in a run.

    def __post_init__(self) -> None:
        is_of_the_node = self.scope is Scope.NODE or self.about in (About.NODE, About.ALL_GPUS, About.GPU)
        if is_of_the_node and self.runs in (Runs.FULL, Runs.DEEP):
            raise ValueError("a check of the node must run under --node-only, or it drains nothing")
