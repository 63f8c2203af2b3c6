"""Lets a run that gets a signal stop gently, so that it still gives a report."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from modproof.system.workers import Budget

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stoppable() -> Iterator[Budget]:
    budget = Budget()

    def stop(number: int, frame: FrameType | None) -> None:
        budget.stopped = f"stopped by {signal.Signals(number).name}"

    heeded = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    before = [signal.signal(number, stop) for number in heeded]
    try:
        yield budget
    finally:
        for number, handler in zip(heeded, before):
            signal.signal(number, handler)
