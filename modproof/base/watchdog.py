"""Ends a command that is stuck, with exit code 3 and a line that says what it was waiting for.

A signal handler cannot interrupt a system call on a hung NFS mount: the call ends only when its process
ends. So a second thread watches the time, and ends the process. It is safe to fork while that thread runs,
because it uses no stream and imports nothing, and a child never uses its lock. Workers end with their parent.

    with watchdog.waiting_for(f"the store {path}"):
        runs = read_runs(path)
"""

from __future__ import annotations

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

from modproof.base.text import one_line

_EXIT_CODE = 3
# The watchdog waits this many seconds past the deadline, because a run that can still end by itself gives a
# better report.
_DEADLINE_GRACE = 5.0
_TIMEOUT_GRACE = 2.0  # It waits this long past a step's timeout, for the same reason.
_POLL_INTERVAL = 0.2
_WRITE_TIMEOUT = 1.0


@dataclass
class _Step:
    """A step that could hang. The fields are the arguments of `waiting_for`, and the step's start time."""

    what: str
    limited: bool
    output_if_stuck: str
    since: float


class _Watchdog:
    """The time limits and the running steps of one command, and the thread that watches them."""

    def __init__(self, timeout: float) -> None:
        self.pid = os.getpid()
        self.timeout = timeout
        self.deadline = math.inf
        self.steps: list[_Step] = []  # The innermost is last.
        self.lock = threading.Lock()
        self.finished = threading.Event()

    def start(self) -> None:
        # The thread inherits this mask, so that signals still interrupt the main thread's waits.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            threading.Thread(target=self.watch, name="watchdog", daemon=True).start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def watch(self) -> None:
        while not self.finished.wait(_POLL_INTERVAL):
            # The lock is held until the exit, so that the main thread cannot go on meanwhile.
            with self.lock:
                if problem := self.problem():
                    _exit(problem, "".join(step.output_if_stuck for step in self.steps))

    def problem(self) -> str | None:
        """Returns why the command must be ended now, or None if it is within its time limits."""
        now = time.monotonic()
        step = self.steps[-1] if self.steps else None
        if step and step.limited and now > step.since + self.timeout + _TIMEOUT_GRACE:
            return f"gave up waiting for {step.what}: no answer in {self.timeout:g} s (--timeout)"
        if now > self.deadline + _DEADLINE_GRACE:
            what = step.what if step else "the run to end"
            return f"gave up waiting for {what}: the deadline has passed"
        return None


_watchdog: _Watchdog | None = None


def _current_watchdog() -> _Watchdog | None:
    """Returns the watchdog of this process, or None. A forked child has none: its parent limits its time."""
    if _watchdog and _watchdog.pid == os.getpid():
        return _watchdog
    return None


@contextmanager
def armed(timeout: float, deadline: float | None) -> Iterator[None]:
    """Limits each `waiting_for` in the block to `timeout` seconds, and the whole block to `deadline`."""
    global _watchdog
    watchdog = _watchdog = _Watchdog(timeout)
    try:
        set_deadline(deadline)
        watchdog.start()
        yield
    finally:
        set_deadline(None)
        watchdog.finished.set()
        _watchdog = None


def set_deadline(seconds: float | None) -> None:
    """Moves the deadline to this many seconds from now. None removes the deadline."""
    if watchdog := _current_watchdog():
        with watchdog.lock:
            watchdog.deadline = math.inf if seconds is None else time.monotonic() + seconds


def time_left() -> float:
    """Returns the seconds until the deadline: negative once it has passed, and infinite if there is none."""
    watchdog = _current_watchdog()
    return watchdog.deadline - time.monotonic() if watchdog else math.inf


@contextmanager
def waiting_for(what: str, *, limited: bool = True, output_if_stuck: str = "") -> Iterator[None]:
    """Names a step that could hang, and limits it to --timeout. Does nothing outside an `armed` block.

    If `limited` is false, only the deadline applies to the step. `output_if_stuck` is written to standard
    output if the watchdog ends the command during the step. Steps may be nested: when an inner step ends, the
    timeout of the outer step starts again.
    """
    watchdog = _current_watchdog()
    if watchdog is None:
        yield
        return
    with watchdog.lock:
        watchdog.steps.append(_Step(what, limited, output_if_stuck, time.monotonic()))
    try:
        yield
    finally:
        if _current_watchdog():  # This is false in a child that was forked during the step.
            with watchdog.lock:
                watchdog.steps.pop()
                still_working()


def still_working() -> None:
    """Restarts the timeout of the current step. A long step calls this whenever it makes progress."""
    watchdog = _current_watchdog()
    if watchdog and watchdog.steps:
        watchdog.steps[-1].since = time.monotonic()


def _exit(problem: str, output_if_stuck: str) -> NoReturn:
    """Writes `output_if_stuck` to stdout and the problem to stderr, and then ends the process."""
    try:
        for descriptor, text in ((1, output_if_stuck), (2, f"modproof: {one_line(problem, 1000)}\n")):
            # A thread does the writing, because the stream itself may be what hangs.
            writer = threading.Thread(target=_write, args=(descriptor, text), daemon=True)
            writer.start()
            writer.join(_WRITE_TIMEOUT)
    finally:
        os._exit(_EXIT_CODE)


def _write(descriptor: int, text: str) -> None:
    """Writes directly to a descriptor, since the main thread may hold the locks of Python's streams."""
    data = text.encode("utf-8", "replace")
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]
