"""Traces each problem to the result that explains it, so that one cause makes one entry in a report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from modproof.results.causes import EXEMPTIONS, Cause
from modproof.results.result import Key, Result, Status


@dataclass(frozen=True)
class UntracedProblem:
    """A problem as its check reported it, and the keys of the results that may explain it."""

    problem: Result
    because: tuple[Key, ...] = ()


@dataclass(frozen=True)
class CheckFindings:
    """What one check found for one subject: its problems, or a single pass."""

    found: tuple[UntracedProblem, ...]

    @classmethod
    def of(cls, result: Result) -> CheckFindings:
        """Wraps a single result that no other result can explain."""
        return cls((UntracedProblem(result),))

    @property
    def key(self) -> Key:
        """The check and its subject."""
        return self.found[0].problem.key


def trace_root_causes(checks: Sequence[CheckFindings]) -> list[Result]:
    """Returns one result for each check. A problem that another result explains is `blocked` by it."""
    checks = _propagate_skips(checks)
    tracer = _Tracer(checks)
    results = []
    for findings in checks:
        problems = [
            _blocked_by_root(untraced.problem, tracer.root_of(untraced)) for untraced in findings.found
        ]
        results.append(Result.worst_of(problems))
    return results


def _propagate_skips(checks: Sequence[CheckFindings]) -> Sequence[CheckFindings]:
    """Marks a check as skipped if it was blocked by a check that was skipped.

    The skipped check would have reported the cause, so the blocked one must not turn into an error.
    """
    skipped = {
        findings.key: findings.found[0].problem
        for findings in checks
        if findings.found[0].problem.cause == Cause.SKIPPED
    }

    def amended(untraced: UntracedProblem) -> UntracedProblem:
        reasons = [skipped[key].message for key in untraced.because if key in skipped]
        if not reasons or untraced.problem.cause != Cause.NOT_REACHED:
            return untraced
        message = f"{untraced.problem.message}; {reasons[0]}"
        problem = replace(
            untraced.problem, status=Status.NOT_APPLICABLE, cause=Cause.SKIPPED, message=message, remedy=""
        )
        return replace(untraced, problem=problem)

    return [CheckFindings(tuple(map(amended, findings.found))) for findings in checks] if skipped else checks


class _Tracer:
    """Finds the root cause of each result that can explain others.

    If results blame each other in a cycle, one of them becomes the root, so that the fault is still reported.
    """

    def __init__(self, checks: Sequence[CheckFindings]) -> None:
        self.explanations: dict[Key, list[UntracedProblem]] = {}
        for findings in checks:
            if able_to_explain := [untraced for untraced in findings.found if _can_explain(untraced)]:
                self.explanations[findings.key] = able_to_explain
        self.roots: dict[Key, Result] = {}
        for key in self.explanations:
            self.trace(key)

    def root_of(self, untraced: UntracedProblem) -> Result:
        """Returns the problem that explains this one, or this problem itself if there is none."""
        following = self.next_key(untraced, [untraced.problem.key])
        return self.roots[following] if following else untraced.problem

    def trace(self, key: Key) -> None:
        """Follows `because` from result to result, and records the root cause of each.

        In a cycle, the last result that is reached becomes the root.
        """
        trail = []
        while key not in self.roots:
            trail.append(key)
            leading = self.leading_problem(key, trail)
            if following := self.next_key(leading, trail):
                key = following
            else:
                self.roots[key] = leading.problem
        self.roots.update(dict.fromkeys(trail, self.roots[key]))

    def next_key(self, untraced: UntracedProblem, trail: Sequence[Key]) -> Key | None:
        """Returns the first key in `because` that can explain the problem and is not on the trail yet."""
        for key in untraced.because:
            if key in self.explanations and key not in trail:
                return key
        return None

    def leading_problem(self, key: Key, trail: Sequence[Key]) -> UntracedProblem:
        """Chooses which problem of a result to follow. Its own comes before one caused by another result."""
        for untraced in self.explanations[key]:
            if self.next_key(untraced, trail) is None:
                return untraced
        return self.explanations[key][0]


def _can_explain(untraced: UntracedProblem) -> bool:
    """Returns whether this problem can be the cause of another, as a failure or an exemption can."""
    problem = untraced.problem
    if problem.cause == Cause.SKIPPED:
        # A skipped check explains others only if it was blocked. Only then is something known to be wrong.
        return bool(untraced.because)
    return problem.status in (Status.FAIL, Status.ERROR) or problem.cause in EXEMPTIONS


def _blocked_by_root(problem: Result, root: Result) -> Result:
    """Returns the problem as `blocked` by its root cause, or as `n/a` if the root cause is `n/a`."""
    if root.key == problem.key:
        return problem
    message = root.message
    if root.module not in (None, problem.module):
        message = f"{root.module}: {message}"
    if root.status is Status.NOT_APPLICABLE:
        return replace(problem, status=root.status, cause=root.cause, message=message, remedy="")
    return replace(
        problem,
        status=Status.BLOCKED,
        cause=root.cause,
        scope=root.scope,
        message=message,
        remedy=root.remedy,
        blocked_by=root.key,
    )
