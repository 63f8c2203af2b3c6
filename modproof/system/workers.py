"""Runs jobs in workers, which are forked child processes that can give up root.

A fork needs no access to the files of modproof or its Python, and sees the machine as the user does. It can
be abandoned when a filesystem or the driver never answers. Answers come back as JSON, never as pickles,
because the child is less trusted than the parent. A child cannot import anything new.
"""

from __future__ import annotations

import gc
import json
import math
import os
import select
import selectors
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NoReturn, TypeVar, cast

from modproof.base.accounts import Account
from modproof.base.records import from_data, to_data
from modproof.base.text import one_line
from modproof.results.causes import Cause
from modproof.system.orphans import end_with_parent, no_orphans

T = TypeVar("T")
_POLL_INTERVAL = 0.1
_GRACE_PERIOD = 1.5
# After this many timeouts in a row, the remaining jobs would most likely time out too.
_MAX_CONSECUTIVE_TIMEOUTS = 16
# Each line from a worker is a JSON pair: one of these kinds, and a value.
_ANSWER, _CRASHED, _ALIVE = "answer", "crashed", "alive"
_pipe_to_parent: int | None = None  # Set only in a worker.


@dataclass(frozen=True)
class Unknown:
    """A placeholder for a fact that could not be observed, with the reason."""

    cause: Cause
    message: str


NOT_STARTED = Unknown(Cause.NOT_REACHED, "not started")


@dataclass
class Budget:
    """The limits after which a run must start no more work."""

    deadline: float = math.inf
    stopped: str | None = None  # Why the run was told to stop, if it was.
    lifeline: int | None = None  # A descriptor that becomes readable when the sweep stops waiting.

    def stop_reason(self) -> str | None:
        """Returns the reason to stop, or None while the run may go on."""
        if self.lifeline is not None and select.select([self.lifeline], [], [], 0)[0]:
            self.stopped = "the sweep has gone away"
        if self.stopped:
            return self.stopped
        return "the deadline came first" if time.monotonic() > self.deadline else None


@dataclass(frozen=True, eq=False)
class Job(Generic[T]):
    """A function to call in a worker, the type that it returns, and its time limit in seconds."""

    kind: type[T]
    work: Callable[[], T]
    timeout: float


@dataclass(frozen=True)
class Answers:
    """What each job of a run returned. Look one up as `answers[job]`."""

    _by_job: dict[Job[Any], Any]

    def __getitem__(self, job: Job[T]) -> T | Unknown:
        return cast("T | Unknown", self._by_job[job])


@dataclass(frozen=True)
class Pool:
    """Up to `size` workers that run as `account`, or with our own rights if it is None."""

    size: int = 1
    account: Account | None = None
    budget: Budget = field(default_factory=Budget)
    on_start: Callable[[], None] | None = None  # Called in each new worker, before it changes its user.

    def run(self, jobs: Sequence[Job[Any]], on_done: Callable[[], None] = lambda: None) -> Answers:
        """Runs the jobs in order. No process outlives the call."""
        if not jobs:
            return Answers({})
        with no_orphans(), selectors.PollSelector() as selector:
            return _Scheduler(self, jobs, selector, on_done).run()

    def one(self, kind: type[T], work: Callable[[], T], timeout: float) -> T | Unknown:
        """Runs a single job and returns its answer."""
        job = Job(kind, work, timeout)
        return self.run([job])[job]


def sign_of_life(extra_seconds: float = 0.0) -> None:
    """Restarts the time limit of the job that calls it. `extra_seconds` are added to this one restart."""
    if _pipe_to_parent is not None:
        os.write(_pipe_to_parent, _message(_ALIVE, extra_seconds))


@dataclass
class _Worker:
    pid: int
    requests: int
    replies: int
    job: Job[Any] | None = None
    deadline: float = math.inf
    received: bytearray = field(default_factory=bytearray)


class _Scheduler:
    """Hands one run's jobs to workers, and stops those that time out."""

    def __init__(
        self,
        pool: Pool,
        jobs: Sequence[Job[Any]],
        selector: selectors.BaseSelector,
        on_done: Callable[[], None],
    ) -> None:
        self.pool = pool
        self.jobs = jobs
        self.selector = selector
        self.on_done = on_done
        self.answers: dict[Job[Any], Any] = {}
        self.waiting = deque(range(len(jobs)))
        self.workers: list[_Worker] = []
        self.stopped_pids: list[int] = []
        self.size = pool.size
        self.consecutive_timeouts = 0

    def run(self) -> Answers:
        try:
            while self.waiting or self.workers:
                if reason := self.reason_to_stop():
                    for job in self.jobs:
                        self.answers.setdefault(job, Unknown(Cause.NOT_REACHED, reason))
                    break
                self.spawn()
                for key, _ in self.selector.select(_POLL_INTERVAL):
                    self.receive(key.data)
                self.stop_overdue_workers()
        finally:
            for worker in list(self.workers):
                self.stop(worker)
            self.wait_for_stopped_workers()
        return Answers(self.answers)

    def reason_to_stop(self) -> str | None:
        if self.consecutive_timeouts >= max(_MAX_CONSECUTIVE_TIMEOUTS, 2 * self.size):
            return "given up after many timeouts in a row"
        return self.pool.budget.stop_reason()

    def spawn(self) -> None:
        while self.waiting and len(self.workers) < self.size:
            try:
                worker = _fork(self.jobs, self.pool)
            except OSError:  # No descriptors or processes are left, so go on with the existing workers.
                if not self.workers:
                    raise
                self.size = len(self.workers)
                return
            self.workers.append(worker)
            self.selector.register(worker.replies, selectors.EVENT_READ, worker)
            self.assign_next_job(worker)

    def assign_next_job(self, worker: _Worker) -> None:
        if not self.waiting:
            self.stop(worker)
            return
        index = self.waiting.popleft()
        worker.job = self.jobs[index]
        worker.deadline = time.monotonic() + worker.job.timeout
        with suppress(BrokenPipeError):  # receive() will see that the worker has died.
            os.write(worker.requests, b"%d\n" % index)

    def receive(self, worker: _Worker) -> None:
        chunk = os.read(worker.replies, 1 << 16)
        if not chunk:
            self.abandon(worker, Unknown(Cause.CHECK_CRASHED, "the worker process crashed"))
            return
        worker.received += chunk
        if chunk.endswith(b"\n"):
            lines = worker.received.splitlines()
            worker.received.clear()
            for line in lines:
                self.handle(worker, *json.loads(line))

    def handle(self, worker: _Worker, kind: str, value: Any) -> None:
        job = worker.job
        assert job
        if kind == _ALIVE:
            worker.deadline = time.monotonic() + job.timeout + value
            return
        answer = from_data(job.kind, value) if kind == _ANSWER else Unknown(Cause.CHECK_CRASHED, value)
        self.answers[job] = answer
        if getattr(answer, "timed_out", False):
            self.consecutive_timeouts += 1
        else:
            self.consecutive_timeouts = 0
        self.on_done()
        self.assign_next_job(worker)

    def stop_overdue_workers(self) -> None:
        now = time.monotonic()
        for worker in list(self.workers):
            if now > worker.deadline:
                self.consecutive_timeouts += 1
                self.abandon(
                    worker, Unknown(Cause.TIMEOUT, "no answer in time; a filesystem or the driver may hang")
                )

    def abandon(self, worker: _Worker, why: Unknown) -> None:
        if worker.job:
            self.answers[worker.job] = why
            self.on_done()
        self.stop(worker)

    def stop(self, worker: _Worker) -> None:
        self.selector.unregister(worker.replies)
        os.close(worker.replies)
        os.close(worker.requests)
        os.kill(worker.pid, signal.SIGTERM)
        self.workers.remove(worker)
        self.stopped_pids.append(worker.pid)

    def wait_for_stopped_workers(self) -> None:
        """Waits briefly for the stopped workers, so that they can end their commands cleanly."""
        give_up = time.monotonic() + _GRACE_PERIOD
        for pid in self.stopped_pids:
            while os.waitpid(pid, os.WNOHANG)[0] == 0 and time.monotonic() < give_up:
                time.sleep(0.001)


def _fork(jobs: Sequence[Job[Any]], pool: Pool) -> _Worker:
    descriptors: list[int] = []
    # Block signals until the child has its own handlers. The parent's handlers must not run in the child.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        descriptors += os.pipe()
        descriptors += os.pipe()
        read_requests, write_requests, read_replies, write_replies = descriptors
        pid = os.fork()
        if pid == 0:
            _serve(jobs, pool, read_requests, write_replies)
    except OSError:
        for descriptor in descriptors:
            os.close(descriptor)
        raise
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    os.close(read_requests)
    os.close(write_replies)
    return _Worker(pid, write_requests, read_replies)


def _serve(jobs: Sequence[Job[Any]], pool: Pool, requests: int, replies: int) -> NoReturn:
    """Runs the jobs that the parent requests, and then exits. This is the main function of a worker."""
    global _pipe_to_parent
    try:
        gc.freeze()  # This keeps the memory pages shared with the parent.
        _detach(keep=(requests, replies))
        _pipe_to_parent = replies
        if pool.on_start:
            pool.on_start()
        if pool.account:
            pool.account.become()
        end_with_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        with open(requests, "rb") as indexes, open(replies, "wb") as output:
            for index in indexes:
                output.write(_reply_to(jobs[int(index)]))
                output.flush()
    finally:
        os._exit(0)


def _detach(keep: tuple[int, int]) -> None:
    """Starts a new session, and closes all descriptors except those in `keep`.

    A child that is stuck forever must not hold a terminal, a pipe or a lock.
    """
    os.setsid()
    low, high = sorted(keep)
    os.closerange(3, low)
    os.closerange(low + 1, high)
    os.closerange(high + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in {0, 1, 2} - {*keep}:
        os.dup2(nowhere, stream)


def _reply_to(job: Job[Any]) -> bytes:
    try:
        return _message(_ANSWER, to_data(job.work()))
    except Exception as error:
        return _message(_CRASHED, one_line(f"{type(error).__name__}: {error}"))


def _message(kind: str, value: Any) -> bytes:
    return json.dumps([kind, value]).encode() + b"\n"
