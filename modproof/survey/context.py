"""Holds what all stages of the survey share: the plan, the user's session and the worker processes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from modproof.base.progress import Progress
from modproof.config.plan import Plan
from modproof.observe.modules.preview import Preview
from modproof.observe.modules.session import Session
from modproof.system.workers import Answers, Job, Pool, Unknown

T = TypeVar("T")
K = TypeVar("K")
# Seconds added to each job. A command's own timeout should expire first, since it can say which command hung.
_SLACK = 2.0


@dataclass(frozen=True)
class Context:
    """Runs observers in worker processes, with a time limit, as the checking user."""

    plan: Plan
    session: Session
    pool: Pool
    progress: Progress
    # The modulefiles that were given on the command line.
    preview: Preview = dataclasses.field(default_factory=Preview)

    def one(self, kind: type[T], work: Callable[[], T], steps: int = 1) -> T | Unknown:
        """Calls `work` in a worker process, and returns its result.

        The worker may take `steps` times --timeout, and cannot import anything new. `kind` is the type of the
        result: a scalar, a frozen dataclass, a `tuple[X, ...]` or a `dict[str, X]`.
        """
        job = self.job(kind, work, steps)
        return self.pool.run([job])[job]

    def privileged(self, kind: type[T], work: Callable[[], T]) -> T | Unknown:
        """Calls `work` as `one` does, but with modproof's own rights, which may be root's.

        Never use this for anything that comes from a module.
        """
        return Pool(budget=self.pool.budget).one(kind, work, self.session.timeout + _SLACK)

    def job(self, kind: type[T], work: Callable[[], T], steps: int = 1) -> Job[T]:
        """Returns a job for `run` or `run_by_key`. The arguments are the same as for `one`."""
        return Job(kind, work, steps * self.session.timeout + _SLACK)

    def run(self, label: str, jobs: Sequence[Job[Any]], at_once: int | None = None) -> Answers:
        """Runs jobs in parallel, and shows a progress bar with this label."""
        if jobs:
            self.progress.begin(label, len(jobs))
        pool = dataclasses.replace(self.pool, size=at_once or self.pool.size)
        return pool.run(jobs, self.progress.advance)

    def run_by_key(
        self, label: str, jobs: Mapping[K, Job[T]], at_once: int | None = None
    ) -> dict[K, T | Unknown]:
        """Runs jobs as `run` does, and returns each answer under its job's key."""
        answers = self.run(label, list(jobs.values()), at_once)
        return {key: answers[job] for key, job in jobs.items()}
