"""The report and its parts. reports/report.schema.json describes the same shape as JSON."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from modproof.base import clock
from modproof.base.text import one_line
from modproof.results.causes import Cause
from modproof.results.check_ids import LISTING_CHECKS, Check
from modproof.results.evidence import Evidence
from modproof.results.module_id import ModuleId
from modproof.results.result import Result, Status, problems_in
from modproof.results.stack_results import StackResults

_EMPTY_STACK = StackResults()  # One object, so that all nodes without module results share it.


@dataclass(frozen=True)
class Gpu:
    """A GPU of a node. Its index is its position in PCI bus order."""

    UNKNOWN_MODEL = "unknown"

    model: str
    compute_capability: str | None = None
    index: int | None = None
    uuid: str | None = None
    pci: str | None = None
    mig: bool = False


@dataclass(frozen=True)
class Toolkit:
    """A module that supplies nvcc or ncu. Each version is what the tool printed, or None if it gave none."""

    module: str
    root: str | None = None
    cuda: str | None = None
    ncu: str | None = None
    kind: str = "cuda"  # Or nsight-compute, or nvhpc.
    nvcc: str | None = None
    nsys: str | None = None
    ncu_path: str | None = None
    ncu_on_path: bool = False
    ncu_ui: str | None = None
    parents: tuple[str, ...] = ()
    default: bool = False
    hidden: bool = False
    real_root: str | None = None  # With links followed.

    @property
    def module_id(self) -> ModuleId:
        """Its module with the parents."""
        return ModuleId(self.module, self.parents)


@dataclass(frozen=True)
class LookedAt:
    """What a run covered, beyond what its results show. The run can end only faults that it covered."""

    modulepath: tuple[str, ...] = ()  # Without the module system's own folders and the user's.
    trees: tuple[str, ...] = ()  # The folders of `modulepath` that hold modules and were listed completely.
    from_option: bool = False  # The trees were named by --modulepath, so they may not be the usual ones.
    closed_parents: tuple[str, ...] = ()  # Modules that open a level of a hierarchy that users cannot read.
    site_file: bool = False
    check_files: tuple[str, ...] = ()  # The site's check files, by name without .py.
    excluded: tuple[str, ...] = ()  # The globs of --exclude.
    skipped_checks: tuple[str, ...] = ()
    preview: bool = False  # Modulefiles from the command line took the place of the live ones.
    shared_ids: bool = False  # In format 1, a site's check could have the id of a built-in check.


@dataclass(frozen=True)
class NodeReport:
    """One run on one node."""

    node: str
    started: str
    cluster: str | None = None
    boot_id: str | None = None
    booted: str | None = None
    uptime: float | None = None  # Seconds from the boot to the run. Setting the clock does not change it.
    seconds: float | None = None
    user: str | None = None
    driver: str | None = None
    os: str | None = None
    module_system: str | None = None
    modproof: str | None = None
    # False when patterns, `bench`, --node-only or an interruption left part of the usual checks out.
    complete: bool = True
    patterns: tuple[str, ...] = ()
    bench_only: bool = False
    node_only: bool = False  # All that can drain or hold the node was checked, and the stack was not.
    doctor: bool = False  # The run is about one user's environment.
    quick: bool = False
    deep: bool = False
    looked_at: LookedAt | None = None
    reused: bool = False  # `sweep --rerun` reused this report, and did not check the node again.
    features: tuple[str, ...] | None = None  # Its active features in Slurm. None if Slurm was not asked.
    planned: int = 0  # How many results the run should have. With fewer, its verdict is not a pass.
    gpus: tuple[Gpu, ...] = ()
    toolkits: tuple[Toolkit, ...] = ()
    own: tuple[Result, ...] = ()  # The results about the node and its GPUs.
    stack: StackResults = _EMPTY_STACK

    @classmethod
    def unchecked(cls, node: str, cluster: str | None, check: str, cause: Cause, message: str) -> NodeReport:
        """Returns a placeholder report for a node that could not be checked at all."""
        why = Result.of(check, Status.ERROR, cause, one_line(message))
        return cls(node, clock.stamp(clock.now()), cluster, complete=False, planned=1, own=(why,))

    def adding(self, *results: Result) -> NodeReport:
        """Returns a copy with more results about the node."""
        if not results:
            return self
        return replace(self, own=self.own + results, planned=self.planned + len(results))

    @property
    def gpu_models(self) -> dict[int, str]:
        """Each GPU's model, by its index."""
        models = {}
        for position, gpu in enumerate(self.gpus):
            models[position if gpu.index is None else gpu.index] = gpu.model
        return models

    @property
    def profiled_gpus(self) -> set[int | None]:
        """The GPUs on which a user's profile passed with a toolkit that the site allows."""
        profiled = set()
        for result in self.own:
            passed = result.check == Check.PROFILE and result.status is Status.PASS
            if passed and Evidence.UNSUPPORTED not in result.evidence:
                profiled.add(result.gpu)
        return profiled

    @property
    def is_partial(self) -> bool:
        """Whether the run was asked to check only a part."""
        return bool(self.patterns) or self.bench_only or self.node_only or self.doctor

    @property
    def covers_the_node(self) -> bool:
        """Whether the run has a result for every check that can drain or hold the node."""
        return self.complete or self.node_only

    @property
    def is_silent(self) -> bool:
        """Whether this is only a placeholder for a node that could not be checked at all."""
        return not (self.complete or self.boot_id or self.user or self.is_partial)

    @property
    def may_lack_modules(self) -> bool:
        """Whether the run may have missed modules. Those may still exist, and may still be broken."""
        bad_statuses = (Status.FAIL, Status.ERROR, Status.BLOCKED, Status.WAIVED)
        return self.is_silent or any(
            result.check in LISTING_CHECKS and result.status in bad_statuses for result in self.own
        )

    @property
    def results(self) -> tuple[Result, ...]:
        """Every result. Over many nodes, prefer `notable` and `counts`."""
        return self.own + self.stack.results

    @property
    def own_notable(self) -> tuple[Result, ...]:
        """The part of `notable` that is about the node and its GPUs."""
        return problems_in(self.own)

    @property
    def notable(self) -> tuple[Result, ...]:
        """The results that are not a pass, split into one result for each problem."""
        return self.own_notable + self.stack.notable

    @property
    def counts(self) -> Counter[Status]:
        """How many results have each status."""
        return Counter(result.status for result in self.own) + self.stack.counts

    @property
    def statuses(self) -> frozenset[Status]:
        """Every status that a result or one of its other problems has."""
        return self.stack.statuses | {result.status for result in (*self.own, *self.own_notable)}


@dataclass(frozen=True)
class Report:
    """The runs of any number of nodes."""

    nodes: tuple[NodeReport, ...]
