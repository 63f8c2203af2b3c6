"""Traces each problem to the result that explains it, so that one cause makes one entry in a report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from modproof.results.causes import EXEMPTIONS, Cause
from modproof.results.result import Key, Result, Status


@dataclass(frozen=True)
class Suspected:
    """A problem as its check reported it, and the keys of the results that may explain it."""

    problem: Result
    because: tuple[Key, ...] = ()


@dataclass(frozen=True)
class Judged:
    """What one check found for one subject: its problems, or a single pass."""

    found: tuple[Suspected, ...]

    @classmethod
    def of(cls, result: Result) -> Judged:
        """Wraps a single result that no other result can explain."""
        return cls((Suspected(result),))

    @property
    def key(self) -> Key:
        """The check and its subject."""
        return self.found[0].problem.key


def lay_blame(checks: Sequence[Judged]) -> list[Result]:
    """Returns one result for each check. A problem that another result explains is `blocked` by it."""
    checks = _propagate_skips(checks)
    tracer = _Tracer(checks)
    results = []
    for judged in checks:
        problems = [
            _blocked_by_root(suspected.problem, tracer.root_of(suspected)) for suspected in judged.found
        ]
        results.append(Result.worst_of(problems))
    return results


def _propagate_skips(checks: Sequence[Judged]) -> Sequence[Judged]:
    """Marks a check as skipped if it was blocked by a check that was skipped.

    The skipped check would have reported the cause, so the blocked one must not turn into an error.
    """
    skipped = {
        judged.key: judged.found[0].problem
        for judged in checks
        if judged.found[0].problem.cause == Cause.SKIPPED
    }

    def amended(suspected: Suspected) -> Suspected:
        reasons = [skipped[key].message for key in suspected.because if key in skipped]
        if not reasons or suspected.problem.cause != Cause.NOT_REACHED:
            return suspected
        message = f"{suspected.problem.message}; {reasons[0]}"
        problem = replace(
            suspected.problem, status=Status.NOT_APPLICABLE, cause=Cause.SKIPPED, message=message, remedy=""
        )
        return replace(suspected, problem=problem)

    return [Judged(tuple(map(amended, judged.found))) for judged in checks] if skipped else checks


class _Tracer:
    """Finds the root cause of each result that can explain others.

    If results blame each other in a cycle, one of them becomes the root, so that the fault is still reported.
    """

    def __init__(self, checks: Sequence[Judged]) -> None:
        self.explanations: dict[Key, list[Suspected]] = {}
        for judged in checks:
            if able_to_explain := [suspected for suspected in judged.found if _can_explain(suspected)]:
                self.explanations[judged.key] = able_to_explain
        self.roots: dict[Key, Result] = {}
        for key in self.explanations:
            self.trace(key)

    def root_of(self, suspected: Suspected) -> Result:
        """Returns the problem that explains this one, or this problem itself if there is none."""
        following = self.next_key(suspected, [suspected.problem.key])
        return self.roots[following] if following else suspected.problem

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

    def next_key(self, suspected: Suspected, trail: Sequence[Key]) -> Key | None:
        """Returns the first key in `because` that can explain the problem and is not on the trail yet."""
        for key in suspected.because:
            if key in self.explanations and key not in trail:
                return key
        return None

    def leading_problem(self, key: Key, trail: Sequence[Key]) -> Suspected:
        """Chooses which problem of a result to follow. Its own comes before one caused by another result."""
        for suspected in self.explanations[key]:
            if self.next_key(suspected, trail) is None:
                return suspected
        return self.explanations[key][0]


def _can_explain(suspected: Suspected) -> bool:
    """Returns whether this problem can be the cause of another, as a failure or an exemption can."""
    problem = suspected.problem
    if problem.cause == Cause.SKIPPED:
        # A skipped check explains others only if it was blocked. Only then is something known to be wrong.
        return bool(suspected.because)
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
