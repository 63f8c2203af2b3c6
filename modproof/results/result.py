"""What one check found for one subject."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from modproof.base.records import RecordError, from_data, to_data
from modproof.results.causes import CAUSES, Cause, Description, Scope
from modproof.results.check_ids import traits_of
from modproof.results.depends_on import DependsOn
from modproof.results.evidence import Evidence
from modproof.results.module_id import ModuleId


class Status(str, Enum):
    """How a check ended. docs/reference/results.md gives the meanings."""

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
    """Identifies one result on a node. In a hierarchy, one module name can exist under several parents."""

    check: str
    module: str | None = None
    gpu: int | None = None
    parents: tuple[str, ...] = ()

    @property
    def module_id(self) -> ModuleId:
        """Its module with the parents, or NO_MODULE."""
        return ModuleId(self.module or "", self.parents)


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
    message_before_waiver: Any = None


@dataclass(frozen=True)
class Result:
    """What one check found for one subject. If it found several problems, the result states the worst."""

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
        """Returns a result with the usual scope and remedy of its cause."""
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
        """A result for each problem, the worst first. This is the reverse of `worst_of`."""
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
    def module_id(self) -> ModuleId:
        """Its module with the parents, or NO_MODULE."""
        return ModuleId(self.module or "", self.parents)

    @property
    def cause_or_check(self) -> Cause:
        """The cause, or the check's id if the report gives no cause."""
        return self.cause or Cause(self.check)

    @property
    def description(self) -> Description | None:
        """What the catalogue says about its cause. None for a pass, or a cause of a later release."""
        return CAUSES.get(self.cause) if self.cause else None

    @property
    def depends_on(self) -> set[DependsOn]:
        """What this fault depends on, as its check and its cause declare."""
        return {entry.depends_on for entry in (traits_of(self.check), self.description) if entry}

    @property
    def carried_from(self) -> str | None:
        """When the result was measured, if it comes from another run than the rest of the node's report."""
        time = self.evidence.get(Evidence.CARRIED_FROM)
        return time if isinstance(time, str) else None

    @property
    def is_about_the_stack(self) -> bool:
        """Whether it is about a module and no GPU, and so belongs in `StackResults`."""
        return self.module is not None and self.gpu is None

    @property
    def is_benchmark(self) -> bool:
        """Whether the check's name marks it as a benchmark, built-in or a site's."""
        return self.check.startswith("bench_")

    def _as_other_problem(self) -> Any:
        waiver = self.evidence.get(Evidence.WAIVER)
        cause = self.cause or Cause("")
        other = _OtherProblem(
            self.status, self.scope, cause, self.message, self.remedy, waiver, self.carried_from
        )
        data = to_data(other)
        data.pop("message_before_waiver")  # Few problems have one, so it is written only if it is set.
        if message := self.evidence.get(Evidence.MESSAGE_BEFORE_WAIVER):
            data["message_before_waiver"] = message
        return data

    def _with_problem(self, other: _OtherProblem) -> Result:
        evidence = dict(self.evidence)
        own_evidence = {
            Evidence.WAIVER: other.waiver,
            Evidence.CARRIED_FROM: other.carried_from,
            Evidence.MESSAGE_BEFORE_WAIVER: other.message_before_waiver,
        }
        for name, value in own_evidence.items():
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
    """Returns a key that sorts the worst first, and a fault of the node before an equal one of the stack."""
    return WORST_FIRST.index(result.status), result.scope is not Scope.NODE


def problems_in(results: Iterable[Result]) -> tuple[Result, ...]:
    """Returns a result for each problem of the results that did not pass."""
    problems: list[Result] = []
    for result in results:
        if result.status is not Status.PASS:
            problems += result.problems
    return tuple(problems)


def unwaived(problem: Result) -> Result:
    """Returns the problem as it was measured, before any waiver was applied."""
    if problem.status is not Status.WAIVED:
        return problem
    evidence = dict(problem.evidence)
    note = evidence.pop(Evidence.WAIVER, None)
    was = note.get("was") if isinstance(note, dict) else None
    status = Status(was) if was in ("warn", "error") else Status.FAIL
    return replace(problem, status=status, evidence=evidence)
