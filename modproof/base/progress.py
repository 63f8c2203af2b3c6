"""A progress bar on a terminal, and nothing in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REDRAW = 0.1


class Progress:
    """Shows nothing."""

    def begin(self, label: str, total: int) -> None:
        pass

    def advance(self) -> None:
        pass

    def say(self, line: str) -> None:
        print(line, file=sys.stderr)


class _Bar(Progress):
    def __init__(self) -> None:
        from rich import console, progress  # Slow to import, and only a terminal needs it.

        # Drawn by hand, because workers are forked and so there must be no thread.
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.task = self.bar.add_task("starting", total=None)
        self.drawn = 0.0

    def begin(self, label: str, total: int) -> None:
        self.bar.update(self.task, description=label, total=total, completed=0, refresh=True)

    def advance(self) -> None:
        self.bar.advance(self.task)
        if time.monotonic() > self.drawn + _REDRAW:
            self.drawn = time.monotonic()
            self.bar.refresh()

    def say(self, line: str) -> None:
        self.bar.console.print(line, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_display() -> Iterator[Progress]:
    if sys.stderr.isatty():
        display = _Bar()
        with display.bar:
            yield display
    else:
        yield Progress()
