"""The results about modules, which nodes of the same type share."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from modproof.base.records import to_json
from modproof.results.check_ids import RUNNING_CHECKS, Check
from modproof.results.evidence import Evidence
from modproof.results.module_id import ModuleId
from modproof.results.result import Key, Result, Status, problems_in, unwaived


@dataclass(frozen=True)
class StackResults:
    """A node's results about modules that involve no GPU.

    These results are most of a report, and they are equal on nodes of the same type. Such nodes share
    one object, so everything that is derived from it is computed only once.
    """

    results: tuple[Result, ...] = ()

    @cached_property
    def digest(self) -> str:
        """The SHA-256 that identifies these results in the store and in a sweep's messages."""
        return hashlib.sha256(to_json(self.results, sort_keys=True).encode()).hexdigest()

    @cached_property
    def by_key(self) -> dict[Key, Result]:
        """The results, by check and subject."""
        return {result.key: result for result in self.results}

    @cached_property
    def notable(self) -> tuple[Result, ...]:
        """The results that are not a pass, split into one result for each problem."""
        return problems_in(self.results)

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
    def modules(self) -> frozenset[ModuleId]:
        """The modules that the run was to load."""
        return frozenset(result.module_id for result in self.results if result.check == Check.LOAD)

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of `modules`, without their parents."""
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
    def modules_that_ran(self) -> frozenset[ModuleId]:
        """The modules that work, and whose own software was run."""
        ran = set()
        for result in self.results:
            has_passed = result.status is Status.PASS or Evidence.PASSED in result.evidence
            if result.check in RUNNING_CHECKS and has_passed and Evidence.NOT_ITS_OWN not in result.evidence:
                ran.add(result.module_id)
        return (self.modules & ran) - self.broken_modules

    @cached_property
    def modules_only_loaded(self) -> frozenset[ModuleId]:
        """The modules that load, but in which no file was found to inspect."""
        unseen = (result for result in self.results if Evidence.NOTHING_TO_LOOK_AT in result.evidence)
        return frozenset(result.module_id for result in unseen) - self.broken_modules

    @cached_property
    def broken_modules(self) -> frozenset[ModuleId]:
        """The modules that are not known to work."""
        harmless = (Status.NOT_APPLICABLE, Status.WARN)
        faulty = [problem for problem in self.notable if unwaived(problem).status not in harmless]
        return self.modules & {problem.module_id for problem in faulty}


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
