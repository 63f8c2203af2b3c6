"""Finds which faults began, were fixed or were waived between two moments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from modproof.base.versions import natural_key
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.history.names import identity
from modproof.history.runs import Run
from modproof.results.busy import is_busy
from modproof.results.causes import Cause
from modproof.results.check_ids import SAME_CHECK_IN_A_RUN
from modproof.results.evidence import Evidence
from modproof.results.parts import declared_parts
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Key, Result, Status

BROKE, FIXED, WAIVED = "broke", "mended", "waived"


@dataclass(frozen=True)
class Fault:
    """The parts of a fault that show whether it has changed."""

    key: Key
    status: Status
    cause: Cause
    message: str = field(default="", compare=False)  # It may hold a figure that varies.
    subject: str = ""  # Distinguishes the problems of a check that has many with the same cause.
    amount: int = 0  # How many GPUs or files it affects, if its check counts them.

    @classmethod
    def of(cls, problem: Result) -> Fault:
        """Returns the Fault for this problem."""
        cause = problem.cause_or_check
        return cls(
            problem.key, problem.status, cause, problem.message, _subject_of(problem), _amount(problem)
        )


Faults = frozenset[Fault]


@dataclass(frozen=True)
class Change:
    """One thing that broke, was fixed or was waived, on all of these nodes."""

    kind: str
    status: Status
    cause: Cause
    message: str
    modules: tuple[str, ...]
    nodes: tuple[str, ...]


def _subject_of(problem: Result) -> str:
    """Returns the message if only that distinguishes the problem from others of its check, or else ''."""
    return problem.message if problem.cause == Cause.DEFAULT_BROKEN else ""


def _amount(problem: Result) -> int:
    if problem.status is Status.ERROR:  # Which programs time out varies from run to run.
        return 0
    missing = problem.evidence.get(Evidence.MISSING_GPUS) if problem.cause == Cause.GPU_MISSING else None
    return missing if isinstance(missing, int) else len(declared_parts(problem))


def _new_or_grown(old: Faults, new: Faults) -> list[Fault]:
    """Returns the faults that are new, or that affect more GPUs or files than before.

    A fault that shrinks is not returned. Nor is a fault whose amount an earlier release did not record.
    """
    amounts = {replace(fault, amount=0): fault.amount for fault in old - new}
    found = []
    for fault in new - old:
        before = amounts.get(replace(fault, amount=0))
        if before is None or 0 < before < fault.amount:
            found.append(fault)
    return found


def faults_by_node(nodes: Iterable[NodeReport]) -> dict[str, Faults]:
    """Returns each node's faults, by its identity. Nodes with the same faults and stack share one set."""
    shared: dict[tuple[int, Faults], Faults] = {}
    by_node = {}
    for node in nodes:
        own = _faults(node.own_notable)
        if (id(node.stack), own) not in shared:
            shared[id(node.stack), own] = own | _faults(node.stack.notable)
        by_node[identity(node)] = shared[id(node.stack), own]
    return by_node


def compare(
    before: Mapping[str, Faults], nodes: Sequence[NodeReport]
) -> tuple[list[Change], dict[str, Faults]]:
    """Returns the changes since `before`, and the faults to compare with next time."""
    now = faults_by_node(nodes)
    affected: dict[tuple[str, Fault], list[str]] = defaultdict(list)
    for node in nodes:
        old, new = before.get(identity(node), frozenset()), now[identity(node)]
        for fault in _new_or_grown(old, new):
            affected[BROKE, fault].append(node.node)
        # An earlier release recorded busy GPUs as faults.
        gone = {fault for fault in old - new if fault.cause != Cause.GPU_BUSY}
        problems = defaultdict(list)
        for problem in node.notable if gone else ():
            if not is_busy(problem):
                problems[problem.key].append(problem)
        coverage = RunCoverage(Run(node))
        for fault in gone:
            if _was_not_judged(fault, node):
                now[identity(node)] |= {fault}
            elif coverage.has_skipped(fault.key):
                continue
            elif kind := _how_it_ended(fault, problems[fault.key]):
                affected[kind, fault].append(node.node)
    return _grouped_changes(affected), now


def _faults(problems: Iterable[Result]) -> Faults:
    """Returns the faults among these problems. A busy GPU is left out, so that a job is not a change."""
    return frozenset(
        Fault.of(problem) for problem in problems if problem.status in FAULTS and not is_busy(problem)
    )


def _was_not_judged(fault: Fault, node: NodeReport) -> bool:
    """Returns whether the fault is absent only because the node's last run is incomplete.

    `report` finds some faults itself, by comparing a run with the site file or with other nodes. It needs a
    complete run for that.
    """
    is_added_by_the_report = fault.key.check in SAME_CHECK_IN_A_RUN or fault.cause == Cause.ODD_NODE
    return is_added_by_the_report and (not node.complete or node.may_lack_modules)


def _how_it_ended(fault: Fault, problems: Sequence[Result]) -> str | None:
    """Returns `FIXED` or `WAIVED`. Returns None if the check now has another fault or is blocked."""
    if fault.subject:
        problems = [problem for problem in problems if _subject_of(problem) in ("", fault.subject)]
    if any(problem.status is Status.WAIVED and problem.cause == fault.cause for problem in problems):
        return WAIVED
    if any(problem.status in (*FAULTS, Status.BLOCKED) for problem in problems):
        return None
    return FIXED


def _grouped_changes(affected: Mapping[tuple[str, Fault], list[str]]) -> list[Change]:
    modules: dict[tuple[str, Status, Cause, str, tuple[str, ...]], set[str]] = defaultdict(set)
    for (kind, fault), names in affected.items():
        alike = modules[kind, fault.status, fault.cause, fault.message, tuple(sorted(names, key=natural_key))]
        if fault.key.module:
            alike.add(fault.key.module)
    changes = []
    for (kind, status, cause, message, nodes), found in sorted(modules.items()):
        changes.append(Change(kind, status, cause, message, tuple(sorted(found, key=natural_key)), nodes))
    return changes
