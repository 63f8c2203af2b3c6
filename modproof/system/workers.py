"""Runs jobs in forked children that have given up root.

A fork needs no access to modproof or its Python, sees the machine as the user does, and can be
abandoned when a filesystem or the driver never answers. Answers come back as JSON, never as
pickles, because the child is the less trusted side. A child cannot import anything new.
"""

from __future__ import annotations

import gc
import json
import math
import os
import select
import selectors
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NoReturn, TypeVar

from modproof.base.accounts import Account
from modproof.base.records import from_data, to_data
from modproof.base.text import one_line
from modproof.system.orphans import end_with_parent, no_orphans

T = TypeVar("T")
_POLL = 0.1
_GRACE = 1.5
# This many time-outs in a row mean that the rest would only wait as well.
_HOPELESS = 16
_answers: list[int] = []  # In a worker, its way back to the parent.


@dataclass(frozen=True)
class Unknown:
    """Stands in for a fact that could not be had."""

    cause: str
    message: str


@dataclass
class Budget:
    """Says when a run must stop starting work."""

    deadline: float = math.inf
    stopped: str | None = None
    lifeline: int | None = None  # A descriptor that stays silent while someone waits for the answer.

    def why_over(self) -> str | None:
        if self.lifeline is not None and select.select([self.lifeline], [], [], 0)[0]:
            self.stopped = "the sweep has gone away"
        return self.stopped or ("the deadline came first" if time.monotonic() > self.deadline else None)


@dataclass
class Job(Generic[T]):
    kind: type[T]
    work: Callable[[], T]
    timeout: float
    answer: T | Unknown = Unknown("not-reached", "not started")


@dataclass
class _Worker:
    pid: int
    orders: int
    answers: int
    job: Job[Any] | None = None
    deadline: float = math.inf
    received: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class Pool:
    size: int = 1
    account: Account | None = None
    budget: Budget = field(default_factory=Budget)

    def run(self, jobs: Sequence[Job[Any]], on_done: Callable[[], None] = lambda: None) -> None:
        """Sets each job's answer. No process outlives the call."""
        if jobs:
            with no_orphans(), selectors.PollSelector() as selector:
                _Shift(self, jobs, selector, on_done).work()

    def one(self, kind: type[T], work: Callable[[], T], timeout: float) -> T | Unknown:
        job = Job(kind, work, timeout)
        self.run([job])
        return job.answer


def sign_of_life() -> None:
    """From within a job of many steps: its time limit starts again."""
    for descriptor in _answers:
        os.write(descriptor, b" ")


class _Shift:
    def __init__(
        self,
        pool: Pool,
        jobs: Sequence[Job[Any]],
        selector: selectors.BaseSelector,
        on_done: Callable[[], None],
    ) -> None:
        self.pool, self.jobs, self.selector, self.on_done = pool, jobs, selector, on_done
        self.waiting = deque(range(len(jobs)))
        self.workers: list[_Worker] = []
        self.dismissed: list[int] = []
        self.size = pool.size
        self.timeouts_in_a_row = 0

    def work(self) -> None:
        try:
            while self.waiting or self.workers:
                if reason := self.reason_to_stop():
                    running = [worker.job for worker in self.workers if worker.job]
                    for job in (*running, *(self.jobs[index] for index in self.waiting)):
                        job.answer = Unknown("not-reached", reason)
                    return
                self.hire()
                for key, _ in self.selector.select(_POLL):
                    self.listen(key.data)
                for worker in [each for each in self.workers if time.monotonic() > each.deadline]:
                    self.timeouts_in_a_row += 1
                    self.lose(
                        worker, Unknown("timeout", "no answer in time; a filesystem or the driver may hang")
                    )
        finally:
            for worker in list(self.workers):
                self.dismiss(worker)
            self.wait_for_dismissed()

    def reason_to_stop(self) -> str | None:
        if self.timeouts_in_a_row >= max(_HOPELESS, 2 * self.size):
            return "given up after many time-outs in a row"
        return self.pool.budget.why_over()

    def hire(self) -> None:
        while self.waiting and len(self.workers) < self.size:
            try:
                worker = _fork(self.jobs, self.pool.account)
            except OSError:  # Short of descriptors or processes: go on with those we have.
                if not self.workers:
                    raise
                self.size = len(self.workers)
                return
            self.workers.append(worker)
            self.selector.register(worker.answers, selectors.EVENT_READ, worker)
            self.assign(worker)

    def assign(self, worker: _Worker) -> None:
        if not self.waiting:
            self.dismiss(worker)
            return
        index = self.waiting.popleft()
        worker.job, worker.deadline = self.jobs[index], time.monotonic() + self.jobs[index].timeout
        with suppress(BrokenPipeError):  # Its end of file reports it.
            os.write(worker.orders, b"%d\n" % index)

    def listen(self, worker: _Worker) -> None:
        chunk = os.read(worker.answers, 1 << 16)
        worker.received += chunk
        if not chunk:
            self.lose(worker, Unknown("check-crashed", "the process that was looking died"))
        elif worker.job and not chunk.endswith(b"\n"):
            worker.deadline = time.monotonic() + worker.job.timeout
        elif worker.job:
            succeeded, value = json.loads(worker.received)
            worker.job.answer = from_data(worker.job.kind, value) if succeeded else Unknown(*value)
            worker.received.clear()
            gave_up = getattr(worker.job.answer, "timed_out", False)
            self.timeouts_in_a_row = self.timeouts_in_a_row + 1 if gave_up else 0
            self.on_done()
            self.assign(worker)

    def lose(self, worker: _Worker, why: Unknown) -> None:
        if worker.job:
            worker.job.answer = why
            self.on_done()
        self.dismiss(worker)

    def dismiss(self, worker: _Worker) -> None:
        self.selector.unregister(worker.answers)
        os.close(worker.answers)
        os.close(worker.orders)
        os.kill(worker.pid, signal.SIGTERM)
        self.workers.remove(worker)
        self.dismissed.append(worker.pid)

    def wait_for_dismissed(self) -> None:
        """Gives them time to end their commands gently."""
        give_up = time.monotonic() + _GRACE
        for pid in self.dismissed:
            while os.waitpid(pid, os.WNOHANG)[0] == 0 and time.monotonic() < give_up:
                time.sleep(0.001)


def _fork(jobs: Sequence[Job[Any]], account: Account | None) -> _Worker:
    ends: list[int] = []
    # Until the child has its own handlers, a signal must not run ours there.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        ends += os.pipe()
        ends += os.pipe()
        pid = os.fork()
        if pid == 0:
            _serve(jobs, account, ends[0], ends[3])
    except OSError:
        for end in ends:
            os.close(end)
        raise
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    os.close(ends[0])
    os.close(ends[3])
    return _Worker(pid, orders=ends[1], answers=ends[2])


def _serve(jobs: Sequence[Job[Any]], account: Account | None, orders: int, answers: int) -> NoReturn:
    try:
        gc.freeze()  # Keeps the parent's pages shared.
        _detach(keep=(orders, answers))
        _answers[:] = [answers]
        if account:
            account.become()
        end_with_parent()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        with open(orders, "rb") as indexes, open(answers, "wb") as replies:
            for index in indexes:
                replies.write(json.dumps(_attempt(jobs[int(index)])).encode() + b"\n")
                replies.flush()
    finally:
        os._exit(0)


def _detach(keep: tuple[int, int]) -> None:
    """A child stuck for good must hold neither our terminal, nor cron's pipe, nor a lock."""
    os.setsid()
    low, high = sorted(keep)
    os.closerange(3, low)
    os.closerange(low + 1, high)
    os.closerange(high + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in {0, 1, 2} - {*keep}:
        os.dup2(nowhere, stream)


def _attempt(job: Job[Any]) -> tuple[bool, Any]:
    try:
        return True, to_data(job.work())
    except Exception as error:
        return False, ("check-crashed", one_line(f"{type(error).__name__}: {error}"))
