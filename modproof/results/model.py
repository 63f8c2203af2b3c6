"""The report and its parts. reports/report.schema.json describes the same shape as JSON."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any, Optional

from modproof.base import clock
from modproof.base.records import RecordError, from_data, to_data, to_json
from modproof.base.text import one_line
from modproof.results.causes import CAUSES, Cause, Description, Scope
from modproof.results.check_ids import LISTING_CHECKS, RUNNING_CHECKS, Check, traits_of
from modproof.results.depends_on import DependsOn
from modproof.results.evidence import Evidence


class Status(str, Enum):
    """How a check ended. docs/check.md gives the meanings."""

    PASS = "pass"
    NOT_APPLICABLE = "n/a"
    WAIVED = "waived"
    WARN = "warn"
    FAIL = "fail"
    ERROR = "error"
    BLOCKED = "blocked"


FAULTS = (Status.FAIL, Status.ERROR, Status.WARN)  # Worst first.
WORST_FIRST = (
    Status.FAIL,
    Status.ERROR,
    Status.BLOCKED,
    Status.WARN,
    Status.WAIVED,
    Status.PASS,
    Status.NOT_APPLICABLE,
)


@dataclass(frozen=True)
class Key:
    """Names one result on a node. In a hierarchy, one module name can sit under several parents."""

    check: str
    module: str | None = None
    gpu: int | None = None
    parents: tuple[str, ...] = ()


@dataclass(frozen=True)
class _OtherProblem:
    """How a result's evidence lists each problem besides the worst."""

    status: Status
    scope: Scope
    cause: Cause
    message: str
    remedy: str
    waiver: Any = None
    carried_from: Any = None


@dataclass(frozen=True)
class Result:
    """What one check found for one subject. Of several problems, it states the worst."""

    check: str
    status: Status
    module: str | None = None
    gpu: int | None = None
    scope: Scope = Scope.NODE
    cause: Cause | None = None
    message: str = ""
    remedy: str = ""
    evidence: dict[str, Any] = field(default_factory=dict, hash=False)
    parents: tuple[str, ...] = ()
    blocked_by: Key | None = None

    @classmethod
    def of(cls, check: str, status: Status, cause: Cause, message: str, **more: Any) -> Result:
        """A result with its cause's usual scope and remedy."""
        known = CAUSES[cause]
        usual = {"scope": known.scope, "remedy": known.remedy_for(more.get("module"))}
        return cls(check, status, cause=cause, message=message, **{**usual, **more})

    @classmethod
    def worst_of(cls, problems: Iterable[Result]) -> Result:
        """Makes one result of a check's problems: the worst, with the other faults in its evidence."""
        worst, *others = sorted(problems, key=_severity)
        listed = [other._as_other_problem() for other in others if other.status in (*FAULTS, Status.WAIVED)]
        if not listed:
            return worst
        return replace(worst, evidence={**worst.evidence, Evidence.OTHER_PROBLEMS: listed})

    @property
    def problems(self) -> tuple[Result, ...]:
        """The reverse of `worst_of`: a result for each problem, the worst first."""
        if Evidence.OTHER_PROBLEMS not in self.evidence:
            return (self,)
        evidence = dict(self.evidence)
        try:
            others = from_data(tuple[_OtherProblem, ...], evidence.pop(Evidence.OTHER_PROBLEMS))
        except RecordError:  # A site's check used the key for something else.
            return (self,)
        worst = replace(self, evidence=evidence)
        return (worst, *(worst._with_problem(other) for other in others))

    @property
    def key(self) -> Key:
        """The check and its subject."""
        return Key(self.check, self.module, self.gpu, self.parents)

    @property
    def cause_or_check(self) -> Cause:
        """Its cause. If a report gives none, the check's id stands in for it."""
        return self.cause or Cause(self.check)

    @property
    def description(self) -> Description | None:
        """What the catalogue says about its cause. None for a pass, or a cause of a later release."""
        return CAUSES.get(self.cause) if self.cause else None

    @property
    def depends_on(self) -> set[DependsOn]:
        """What its check and its cause say that a fault depends on."""
        return {said.depends_on for said in (traits_of(self.check), self.description) if said}

    @property
    def carried_from(self) -> str | None:
        """When it was measured, if that was in another run than the one that its node's report is of."""
        time = self.evidence.get(Evidence.CARRIED_FROM)
        return time if isinstance(time, str) else None

    @property
    def is_about_the_stack(self) -> bool:
        """Whether it is about a module and no GPU, and so belongs in `StackResults`."""
        return self.module is not None and self.gpu is None

    @property
    def is_benchmark(self) -> bool:
        """Whether its check is named as a benchmark, ours or a site's."""
        return self.check.startswith("bench_")

    def _as_other_problem(self) -> Any:
        waiver = self.evidence.get(Evidence.WAIVER)
        said = (self.cause or Cause(""), self.message, self.remedy)
        return to_data(_OtherProblem(self.status, self.scope, *said, waiver, self.carried_from))

    def _with_problem(self, other: _OtherProblem) -> Result:
        evidence = dict(self.evidence)
        for name, value in ((Evidence.WAIVER, other.waiver), (Evidence.CARRIED_FROM, other.carried_from)):
            evidence.pop(name, None)
            if value:
                evidence[name] = value
        return replace(
            self,
            status=other.status,
            scope=other.scope,
            cause=other.cause,
            message=other.message,
            remedy=other.remedy,
            evidence=evidence,
            blocked_by=None,
        )


def _severity(result: Result) -> tuple[int, bool]:
    """Sorts the worst first. Among equals, the node's own problem comes before the stack's."""
    return WORST_FIRST.index(result.status), result.scope is not Scope.NODE


def _problems_in(results: Iterable[Result]) -> tuple[Result, ...]:
    problems: list[Result] = []
    for result in results:
        if result.status is not Status.PASS:
            problems += result.problems
    return tuple(problems)


@dataclass(frozen=True)
class Gpu:
    """A GPU of a node. Its index is its place in PCI bus order."""

    UNKNOWN_MODEL = "unknown"

    model: str
    compute_capability: str | None = None
    index: int | None = None
    uuid: str | None = None
    pci: str | None = None
    mig: bool = False


@dataclass(frozen=True)
class Toolkit:
    """A module that supplies nvcc or ncu. Versions are what the tools said; None if they could not."""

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


ModulePlace = tuple[Optional[str], tuple[str, ...]]  # A module's name and its parents.


@dataclass(frozen=True)
class StackResults:
    """A node's results about modules that involve no GPU.

    They are most of a report and the same on like nodes, so those nodes share one object,
    and whatever is worked out from it is worked out once.
    """

    results: tuple[Result, ...] = ()

    @cached_property
    def digest(self) -> str:
        """The SHA-256 that names these results in the store and on the wire."""
        return hashlib.sha256(to_json(self.results, sort_keys=True).encode()).hexdigest()

    @cached_property
    def by_key(self) -> dict[Key, Result]:
        """The results, by check and subject."""
        return {result.key: result for result in self.results}

    @cached_property
    def notable(self) -> tuple[Result, ...]:
        """All that is not a pass, with a result for each problem."""
        return _problems_in(self.results)

    @cached_property
    def blocked_by(self) -> dict[Key, list[str]]:
        """For each result about a module, the other modules that it blocks."""
        blocked: dict[Key, dict[str, None]] = {}
        for problem in self.notable:
            blocker = problem.blocked_by if problem.status is Status.BLOCKED else None
            if blocker and problem.module and blocker.module not in (None, problem.module):
                blocked.setdefault(blocker, {})[problem.module] = None
        return {key: list(modules) for key, modules in blocked.items()}

    @cached_property
    def counts(self) -> Counter[Status]:
        """How many results have each status."""
        return Counter(result.status for result in self.results)

    @cached_property
    def statuses(self) -> frozenset[Status]:
        """Every status that a result or one of its other problems has."""
        return frozenset([*self.counts, *(problem.status for problem in self.notable)])

    @cached_property
    def modules(self) -> frozenset[ModulePlace]:
        """The modules that were to be loaded."""
        return frozenset(
            (result.module, result.parents) for result in self.results if result.check == Check.LOAD
        )

    @cached_property
    def names(self) -> frozenset[str | None]:
        """The names of those modules."""
        return frozenset(name for name, _ in self.modules)

    @cached_property
    def with_gpu_code(self) -> tuple[Result, ...]:
        """The results that record a module's GPU code."""
        return tuple(result for result in self.results if result.check == Check.GPU_CODE)

    @cached_property
    def mpi_launches(self) -> tuple[Result, ...]:
        """The results that record how an MPI was started across a job."""
        jobs = (result for result in self.results if result.check == Check.MPI_JOB)
        return tuple(result for result in jobs if result.status is Status.PASS)

    @cached_property
    def modules_that_ran(self) -> frozenset[ModulePlace]:
        """Those modules that work, and whose own software was run."""
        ran = set()
        for result in self.results:
            has_passed = result.status is Status.PASS or Evidence.PASSED in result.evidence
            if result.check in RUNNING_CHECKS and has_passed and Evidence.NOT_ITS_OWN not in result.evidence:
                ran.add((result.module, result.parents))
        return (self.modules & ran) - self.broken_modules

    @cached_property
    def modules_only_loaded(self) -> frozenset[ModulePlace]:
        """Those modules that load, and in which no file was found to look at."""
        unseen = (result for result in self.results if Evidence.NOTHING_TO_LOOK_AT in result.evidence)
        return frozenset((result.module, result.parents) for result in unseen) - self.broken_modules

    @cached_property
    def broken_modules(self) -> frozenset[ModulePlace]:
        """Those modules that are not known to work."""
        harmless = (Status.NOT_APPLICABLE, Status.WARN)
        faulty = [problem for problem in self.notable if unwaived(problem).status not in harmless]
        return self.modules & {(problem.module, problem.parents) for problem in faulty}


@dataclass(frozen=True)
class LookedAt:
    """What a run had in view, beyond what its results show. Nothing outside it is mended by that run."""

    modulepath: tuple[str, ...] = ()  # Without the module system's own folders and the user's.
    trees: tuple[str, ...] = ()  # Those of them that hold modules and were listed whole.
    from_option: bool = False  # The trees were named by --modulepath, so they may not be the usual ones.
    closed_parents: tuple[str, ...] = ()  # Modules that open a level of a hierarchy that users cannot read.
    site_file: bool = False
    check_files: tuple[str, ...] = ()  # The site's, by name without .py.
    excluded: tuple[str, ...] = ()  # The globs of --exclude.
    skipped_checks: tuple[str, ...] = ()
    preview: bool = False  # Modulefiles from the command line took the place of the live ones.
    shared_ids: bool = False  # A result with one of our ids may be that of a site's check.


@dataclass(frozen=True)
class NodeReport:
    """One run on one node."""

    node: str
    started: str
    cluster: str | None = None
    boot_id: str | None = None
    booted: str | None = None
    uptime: float | None = None  # Seconds from the boot to its start. No setting of the clock changes it.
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
    doctor: bool = False  # It is about one user's environment.
    quick: bool = False
    deep: bool = False
    looked_at: LookedAt | None = None
    reused: bool = False  # By `sweep --rerun`, which did not check the node again.
    features: tuple[str, ...] | None = None  # Its active features in Slurm. None if Slurm was not asked.
    planned: int = 0
    gpus: tuple[Gpu, ...] = ()
    toolkits: tuple[Toolkit, ...] = ()
    own: tuple[Result, ...] = ()  # The results about the node and its GPUs.
    stack: StackResults = StackResults()

    @classmethod
    def unchecked(cls, node: str, cluster: str | None, check: str, cause: Cause, message: str) -> NodeReport:
        """Stands in for a node about which nothing could be found out."""
        why = Result.of(check, Status.ERROR, cause, one_line(message))
        return cls(node, clock.stamp(clock.now()), cluster, complete=False, planned=1, own=(why,))

    def adding(self, *results: Result) -> NodeReport:
        """A copy with more results about the node."""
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
        """Whether it has a result for all that can drain or hold the node."""
        return self.complete or self.node_only

    @property
    def is_silent(self) -> bool:
        """Whether it only stands in for a node about which nothing was found out."""
        return not (self.complete or self.boot_id or self.user or self.is_partial)

    @property
    def may_lack_modules(self) -> bool:
        """Whether modules that it does not list may still be there, and still be broken."""
        troubled = (Status.FAIL, Status.ERROR, Status.BLOCKED, Status.WAIVED)
        return self.is_silent or any(
            result.check in LISTING_CHECKS and result.status in troubled for result in self.own
        )

    @property
    def results(self) -> tuple[Result, ...]:
        """Every result. Over many nodes, prefer `notable` and `counts`."""
        return self.own + self.stack.results

    @property
    def own_notable(self) -> tuple[Result, ...]:
        """The part of `notable` that is about the node and its GPUs."""
        return _problems_in(self.own)

    @property
    def notable(self) -> tuple[Result, ...]:
        """All that is not a pass, with a result for each problem."""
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


def unwaived(problem: Result) -> Result:
    """One problem as it was measured, before any waiver."""
    if problem.status is not Status.WAIVED:
        return problem
    evidence = dict(problem.evidence)
    note = evidence.pop(Evidence.WAIVER, None)
    was = note.get("was") if isinstance(note, dict) else None
    status = Status(was) if was in ("warn", "error") else Status.FAIL
    return replace(problem, status=status, evidence=evidence)


def split(results: Iterable[Result]) -> tuple[tuple[Result, ...], StackResults]:
    """Sorts results into a NodeReport's `own` and `stack`."""
    own: list[Result] = []
    stack: list[Result] = []
    for result in results:
        if result.is_about_the_stack:
            stack.append(result)
        else:
            own.append(result)
    return tuple(own), StackResults(tuple(stack))
