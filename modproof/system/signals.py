"""Lets a run stop cleanly when it gets a signal, so that it still gives a report."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from modproof.system.workers import Budget

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stoppable() -> Iterator[Budget]:
    """Yields a budget that SIGINT, SIGTERM or SIGHUP marks as stopped. An ignored signal stays ignored."""
    budget = Budget()

    def stop(number: int, frame: FrameType | None) -> None:
        budget.stopped = f"stopped by {signal.Signals(number).name}"

    earlier_handlers = {}
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            earlier_handlers[number] = signal.signal(number, stop)
    try:
        yield budget
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
