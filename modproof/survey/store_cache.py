"""Files in the store that only save time, and the way in which a survey reaches any file of the store."""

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
    """Calls `work` with our own rights, and waits only a small share of the time that is left."""
    budget = context.pool.budget
    share = (budget.deadline - time.monotonic()) * _SHARE_OF_TIME_LEFT
    timeout = max(_SHORTEST_WAIT, min(share, context.session.timeout))
    return Pool(budget=budget).one(kind, work, timeout)


def store_file_for_installs(context: Context, subject: str, *, is_local: bool) -> str:
    """The file for what is remembered of installs. Those on a node's own disk differ from node to node."""
    machine = os.uname()
    plan = context.plan
    key = [subject, plan.site.cluster, plan.account.name, machine.machine, is_local and machine.nodename]
    return f"installs/{hashlib.sha256(ascii(key).encode()).hexdigest()}.json.gz"


@dataclass(frozen=True)
class StoreCache(Generic[T]):
    """Holds one `kind`, which with no arguments is empty."""

    context: Context
    files: StoreFiles
    name: str
    kind: type[T]
    without_secrets: Callable[[T], T] | None = None  # Applied to all that is written.

    @classmethod
    def named(cls, context: Context, name: str, kind: type[T]) -> StoreCache[T] | None:
        """None without a store."""
        plan = context.plan
        if not plan.options.store:
            return None
        return cls(context, StoreFiles(plan.options.store, plan.site), f"loads/{name}.json.gz", kind)

    @classmethod
    def for_this_modulepath(cls, context: Context, topic: str, kind: type[T]) -> StoreCache[T] | None:
        """One that all nodes with this MODULEPATH share."""
        key = ascii([topic, __version__, context.session.modulepath])
        return cls.named(context, hashlib.sha256(key.encode()).hexdigest(), kind)

    def read(self) -> T | None:
        """What is kept, or None if the store hangs. A missing, damaged or untrusted file holds nothing."""
        content = run_on_store(self.context, self.kind, self._read)
        if not isinstance(content, Unknown):
            return content
        return None if content.cause == Cause.TIMEOUT else self.kind()

    def write(self, make: Callable[[], T], before: T) -> None:
        """Keeps what `make` gives. A failure costs only speed here; saving the run will report it."""
        run_on_store(self.context, bool, partial(self._write, make, before))

    def _read(self) -> T:
        data = self.files.read(self.name)
        sign_of_life(self.context.session.timeout)  # The store has answered, and a large stack takes time.
        return from_data(self.kind, data)

    def _write(self, make: Callable[[], T], before: T) -> bool:
        sign_of_life(self.context.session.timeout)  # A large stack takes time.
        content = self.without_secrets(make()) if self.without_secrets else make()
        data = None if content == before else to_data(content)
        sign_of_life()
        if data is None:  # Pruning goes by the file's date.
            return self.files.touch(self.name)
        return bool(self.files.write(self.name, data))
