"""Traces each problem to the result that explains it, so that one cause makes one entry in a report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from modproof.results.causes import EXEMPTIONS, Cause
from modproof.results.result import Key, Result, Status


@dataclass(frozen=True)
class Suspected:
    """A problem as its check stated it, and the results that may explain it."""

    problem: Result
    because: tuple[Key, ...] = ()


@dataclass(frozen=True)
class Judged:
    """What one check found for one subject: its problems, or a single pass."""

    found: tuple[Suspected, ...]

    @classmethod
    def of(cls, result: Result) -> Judged:
        """For a result that nothing else can explain."""
        return cls((Suspected(result),))

    @property
    def key(self) -> Key:
        """The check and its subject."""
        return self.found[0].problem.key


def lay_blame(checks: Sequence[Judged]) -> list[Result]:
    """One result for each check. A problem that another result explains becomes `blocked` by it."""
    checks = _after_skips(checks)
    tracer = _Tracer(checks)
    results = []
    for judged in checks:
        problems = [_behind(suspected.problem, tracer.root_of(suspected)) for suspected in judged.found]
        results.append(Result.worst_of(problems))
    return results


def _after_skips(checks: Sequence[Judged]) -> Sequence[Judged]:
    """A check that stopped for what only a skipped one would have reported is skipped too."""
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
    """Finds one root for each result that can explain others, so that even a cycle keeps one fault."""

    def __init__(self, checks: Sequence[Judged]) -> None:
        self.explanations: dict[Key, list[Suspected]] = {}
        for judged in checks:
            if grave := [suspected for suspected in judged.found if _can_explain(suspected)]:
                self.explanations[judged.key] = grave
        self.roots: dict[Key, Result] = {}
        for key in self.explanations:
            self.trace(key)

    def root_of(self, suspected: Suspected) -> Result:
        """The problem that explains this one, or else this one itself."""
        following = self.next_key(suspected, [suspected.problem.key])
        return self.roots[following] if following else suspected.problem

    def trace(self, key: Key) -> None:
        """Follows `because` from result to result. In a cycle, the last one that is reached is the root."""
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
        for key in suspected.because:
            if key in self.explanations and key not in trail:
                return key
        return None

    def leading_problem(self, key: Key, trail: Sequence[Key]) -> Suspected:
        """A problem of the result's own comes before one that it only inherits."""
        for suspected in self.explanations[key]:
            if self.next_key(suspected, trail) is None:
                return suspected
        return self.explanations[key][0]


def _can_explain(suspected: Suspected) -> bool:
    problem = suspected.problem
    if problem.cause == Cause.SKIPPED:
        return bool(suspected.because)  # Only then is something known to be wrong.
    return problem.status in (Status.FAIL, Status.ERROR) or problem.cause in EXEMPTIONS


def _behind(problem: Result, root: Result) -> Result:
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
