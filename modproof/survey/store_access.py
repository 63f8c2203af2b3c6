"""Gives the survey access to the store's files, with a time limit. Also has the caches in the store."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from modproof import __version__
from modproof.base.records import from_data, to_data
from modproof.history.files import StoreFiles
from modproof.results.causes import Cause
from modproof.survey.context import Context
from modproof.system.workers import Pool, Unknown, sign_of_life

T = TypeVar("T")
R = TypeVar("R")
# A store that hangs must not use up the time for checking.
_SHARE_OF_TIME_LEFT = 0.1
_SHORTEST_WAIT = 1.0


def run_on_store(context: Context, kind: type[R], work: Callable[[], R]) -> R | Unknown:
    """Calls `work`, which reads or writes the store, in a worker with modproof's own rights.

    Waits only for a small share of the time that is left before the deadline.
    """
    budget = context.pool.budget
    share = (budget.deadline - time.monotonic()) * _SHARE_OF_TIME_LEFT
    timeout = max(_SHORTEST_WAIT, min(share, context.session.timeout))
    return Pool(budget=budget).one(kind, work, timeout)


def store_file_for_installs(context: Context, subject: str, *, is_local: bool) -> str:
    """Returns the name of the store's file for one kind of data about installs.

    Installs on a node's own disk differ from node to node. So with `is_local`, each node gets its own file.
    """
    machine = os.uname()
    plan = context.plan
    key = [subject, plan.site.cluster, plan.account.name, machine.machine, is_local and machine.nodename]
    return f"installs/{hashlib.sha256(ascii(key).encode()).hexdigest()}.json.gz"


@dataclass(frozen=True)
class StoreCache(Generic[T]):
    """A file in the store that only saves time. It holds one `kind`, and `kind()` is the empty value."""

    context: Context
    files: StoreFiles
    name: str
    kind: type[T]
    without_secrets: Callable[[T], T] | None = None  # It is applied to each value before it is written.

    @classmethod
    def named(cls, context: Context, name: str, kind: type[T]) -> StoreCache[T] | None:
        """Returns the cache with this name, or None if the run has no store."""
        plan = context.plan
        if not plan.options.store:
            return None
        return cls(context, StoreFiles(plan.options.store, plan.site), f"loads/{name}.json.gz", kind)

    @classmethod
    def for_this_modulepath(cls, context: Context, topic: str, kind: type[T]) -> StoreCache[T] | None:
        """Returns a cache that all nodes with this MODULEPATH share, or None if the run has no store."""
        key = ascii([topic, __version__, context.session.modulepath])
        return cls.named(context, hashlib.sha256(key.encode()).hexdigest(), kind)

    def read(self) -> T | None:
        """Returns the cached value, or None if the store hangs.

        A missing, damaged or untrusted file gives the empty value.
        """
        content = run_on_store(self.context, self.kind, self._read)
        if not isinstance(content, Unknown):
            return content
        return None if content.cause == Cause.TIMEOUT else self.kind()

    def write(self, make: Callable[[], T], before: T) -> None:
        """Saves the value that `make` returns. If it equals `before`, only updates the file's date.

        A failure is ignored, since it costs only speed. Saving the run will report the problem.
        """
        run_on_store(self.context, bool, partial(self._write, make, before))

    def _read(self) -> T:
        data = self.files.read(self.name)
        # The store has answered. Decoding the data of a large stack needs more time.
        sign_of_life(self.context.session.timeout)
        return from_data(self.kind, data)

    def _write(self, make: Callable[[], T], before: T) -> bool:
        sign_of_life(self.context.session.timeout)  # A large stack needs more time.
        content = self.without_secrets(make()) if self.without_secrets else make()
        data = None if content == before else to_data(content)
        sign_of_life()
        if data is None:  # Pruning removes files with an old date.
            return self.files.touch(self.name)
        return bool(self.files.write(self.name, data))
