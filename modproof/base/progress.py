"""Shows a progress bar on a terminal. No bar is written to a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REDRAW_SECONDS = 0.1


class Progress:
    """A progress display that draws no bar, for output that is not a terminal."""

    def begin(self, label: str, total: int) -> None:
        """Starts a stage of `total` steps."""

    def advance(self) -> None:
        """Counts one step as done."""

    def say(self, line: str) -> None:
        """Prints a line on standard error."""
        print(line, file=sys.stderr)


class _Bar(Progress):
    """A progress bar on standard error."""

    def __init__(self) -> None:
        from rich import console, progress  # rich is slow to import, and only a terminal needs it.

        # auto_refresh would start a thread, which is unsafe because workers are forked.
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
        self.drawn_at = 0.0

    def begin(self, label: str, total: int) -> None:
        self.bar.update(self.task, description=label, total=total, completed=0, refresh=True)

    def advance(self) -> None:
        self.bar.advance(self.task)
        if time.monotonic() > self.drawn_at + _REDRAW_SECONDS:
            self.drawn_at = time.monotonic()
            self.bar.refresh()

    def say(self, line: str) -> None:
        self.bar.console.print(line, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Yields a progress bar if standard error is a terminal, and otherwise a display without one."""
    if sys.stderr.isatty():
        display = _Bar()
        with display.bar:
            yield display
    else:
        yield Progress()
