"""What every observing step shares: the plan, the user's session and the workers."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from modproof.base.progress import Progress
from modproof.config.plan import Plan
from modproof.observe.modules.session import Session
from modproof.system.workers import Job, Pool, Unknown

T = TypeVar("T")
_SLACK = 2.0  # Lets a command's own time-out speak first: it knows more.


@dataclass(frozen=True)
class Context:
    plan: Plan
    session: Session
    pool: Pool
    progress: Progress

    def job(self, kind: type[T], work: Callable[[], T], steps: int = 1) -> Job[T]:
        return Job(kind, work, steps * self.session.timeout + _SLACK)

    def run(self, label: str, jobs: Sequence[Job[Any]], at_once: int | None = None) -> None:
        """As the checking user."""
        if jobs:
            self.progress.begin(label, len(jobs))
            dataclasses.replace(self.pool, size=at_once or self.pool.size).run(jobs, self.progress.advance)

    def one(self, kind: type[T], work: Callable[[], T], steps: int = 1) -> T | Unknown:
        job = self.job(kind, work, steps)
        self.pool.run([job])
        return job.answer

    def privileged(self, kind: type[T], work: Callable[[], T]) -> T | Unknown:
        """With our own rights. Never for anything that comes from a module."""
        return Pool(budget=self.pool.budget).one(kind, work, self.session.timeout + _SLACK)
