"""The report and its parts. reports/report.schema.json describes the same shape as JSON."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

from modproof.base import clock
from modproof.base.records import to_data
from modproof.base.text import one_line
from modproof.results.causes import CAUSES, Scope


class Status(str, Enum):
    PASS = "pass"
    NOT_APPLICABLE = "n/a"
    WAIVED = "waived"
    WARN = "warn"
    FAIL = "fail"
    ERROR = "error"
    BLOCKED = "blocked"


FAULTS = (Status.FAIL, Status.ERROR, Status.WARN)  # Worst first.
# The site file excuses such a module, and so all that depend on it.
DECLARED = ("declared-refusal", "group-restricted")


@dataclass(frozen=True)
class Key:
    """Names one result on a node. In a hierarchy, one module name can sit under several parents."""

    check: str
    module: str | None = None
    gpu: int | None = None
    parents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    check: str
    status: Status
    module: str | None = None
    gpu: int | None = None
    scope: Scope = Scope.NODE
    cause: str | None = None
    message: str = ""
    remedy: str = ""
    evidence: dict[str, Any] = field(default_factory=dict, hash=False)
    parents: tuple[str, ...] = ()
    blocked_by: Key | None = None

    @property
    def key(self) -> Key:
        return Key(self.check, self.module, self.gpu, self.parents)

    @property
    def is_benchmark(self) -> bool:
        return self.check.startswith("bench_")

    @classmethod
    def of(cls, check: str, status: Status, cause: str, message: str, **more: Any) -> Result:
        """A result with its cause's usual scope and remedy."""
        known = CAUSES[cause]
        usual = {"scope": known.scope, "remedy": known.remedy}
        return cls(check, status, cause=cause, message=message, **{**usual, **more})


@dataclass(frozen=True)
class Gpu:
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


@dataclass(frozen=True)
class StackResults:
    """A node's results about modules that involve no GPU.

    They are most of a report and the same on like nodes, so those nodes share one object,
    and whatever is worked out from it is worked out once.
    """

    results: tuple[Result, ...] = ()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(to_data(self.results), sort_keys=True).encode()).hexdigest()

    @cached_property
    def notable(self) -> tuple[Result, ...]:
        return tuple(result for result in self.results if result.status is not Status.PASS)

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(result.status for result in self.results)

    @cached_property
    def modules(self) -> frozenset[tuple[str | None, tuple[str, ...]]]:
        return frozenset((each.module, each.parents) for each in self.results if each.check == "load")

    @cached_property
    def names(self) -> frozenset[str | None]:
        return frozenset(name for name, _ in self.modules)

    @cached_property
    def broken_modules(self) -> frozenset[tuple[str | None, tuple[str, ...]]]:
        working = (Status.NOT_APPLICABLE, Status.WARN)
        faulty = {(each.module, each.parents) for each in self.notable if each.status not in working}
        return self.modules & faulty


@dataclass(frozen=True)
class NodeReport:
    node: str
    started: str
    cluster: str | None = None
    boot_id: str | None = None
    booted: str | None = None
    seconds: float | None = None
    user: str | None = None
    driver: str | None = None
    module_system: str | None = None
    modproof: str | None = None
    # False when patterns, `bench` or an interruption left part of the usual checks out.
    complete: bool = True
    patterns: tuple[str, ...] = ()
    bench_only: bool = False
    quick: bool = False
    planned: int = 0
    gpus: tuple[Gpu, ...] = ()
    toolkits: tuple[Toolkit, ...] = ()
    own: tuple[Result, ...] = ()
    stack: StackResults = StackResults()

    @classmethod
    def unchecked(cls, node: str, cluster: str | None, check: str, cause: str, message: str) -> NodeReport:
        """Stands in for a node about which nothing could be found out."""
        why = Result.of(check, Status.ERROR, cause, one_line(message))
        return cls(node, clock.stamp(clock.now()), cluster, complete=False, planned=1, own=(why,))

    def adding(self, *results: Result) -> NodeReport:
        return replace(self, own=self.own + results, planned=self.planned + len(results)) if results else self

    @property
    def gpu_models(self) -> dict[int, str]:
        return {
            position if gpu.index is None else gpu.index: gpu.model for position, gpu in enumerate(self.gpus)
        }

    @property
    def profiled_gpus(self) -> set[int | None]:
        """Those on which a user's profile passed with a toolkit that the site allows."""
        passed = (each for each in self.own if each.check == "profile" and each.status is Status.PASS)
        return {each.gpu for each in passed if "unsupported" not in each.evidence}

    @property
    def is_partial(self) -> bool:
        """Asked to check only a part."""
        return bool(self.patterns) or self.bench_only

    @property
    def is_silent(self) -> bool:
        """It stands in for a node about which nothing was found out."""
        return not (self.complete or self.boot_id or self.stack.results)

    @property
    def may_lack_modules(self) -> bool:
        """Modules that it does not list may still be there, and still be broken."""
        listing = ("module_system", "module_trees", "modules_found")
        troubled = (Status.FAIL, Status.ERROR, Status.BLOCKED, Status.WAIVED)
        return self.is_silent or any(each.check in listing and each.status in troubled for each in self.own)

    @property
    def results(self) -> tuple[Result, ...]:
        """Every result. Over many nodes, prefer `notable` and `counts`."""
        return self.own + self.stack.results

    @property
    def notable(self) -> tuple[Result, ...]:
        return tuple(result for result in self.own if result.status is not Status.PASS) + self.stack.notable

    @property
    def counts(self) -> Counter[Status]:
        return Counter(result.status for result in self.own) + self.stack.counts


@dataclass(frozen=True)
class Report:
    nodes: tuple[NodeReport, ...]


def unwaived(result: Result) -> Result:
    """The result as it was measured."""
    if result.status is not Status.WAIVED:
        return result
    evidence = dict(result.evidence)
    note = evidence.pop("waiver", None)
    was = note.get("was") if isinstance(note, dict) else None
    status = Status(was) if was in ("warn", "error") else Status.FAIL
    return replace(result, status=status, evidence=evidence)


def split(results: Iterable[Result]) -> tuple[tuple[Result, ...], StackResults]:
    """Into a NodeReport's `own` and `stack`."""
    own: list[Result] = []
    stack: list[Result] = []
    for result in results:
        (stack if result.module is not None and result.gpu is None else own).append(result)
    return tuple(own), StackResults(tuple(stack))
