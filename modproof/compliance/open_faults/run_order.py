"""Decides which of two runs came later.

If the evidence disagrees, neither run counts as later, and the faults of both stay open.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from modproof.base import clock
from modproof.history.runs import Run


def is_later(run: Run, other: Run) -> bool:
    """Returns whether `run` is known to have started after `other`.

    Within one boot, the uptime decides. Otherwise the clock and the order of the saves must agree.
    """
    ours, theirs = run.report, other.report
    same_boot = ours.boot_id and ours.boot_id == theirs.boot_id
    if same_boot and ours.uptime is not None and theirs.uptime is not None and ours.uptime != theirs.uptime:
        return ours.uptime >= theirs.uptime + (theirs.seconds or 0)
    if run.name and other.name and run.name.folder == other.name.folder:
        return _is_later_in_one_folder(run, other)
    return bool(run.time and other.time and run.time > other.time)


def _is_later_in_one_folder(run: Run, other: Run) -> bool:
    """Compares two runs of the same folder in the store, where the order of the saves is known."""
    saved_later = run.serial > other.serial
    if run.time is None or other.time is None:
        return saved_later
    if run.report.is_silent or other.report.is_silent:
        # A run with no answer is dated by the sweep's clock, and an answer by the node's clock. So a small
        # gap between them means nothing.
        gap = clock.parse_time(run.time) - clock.parse_time(other.time)
        return saved_later if abs(gap) <= clock.MAX_CLOCK_SKEW else gap > clock.MAX_CLOCK_SKEW
    return saved_later and run.time >= other.time


def oldest_first(runs: Sequence[Run]) -> list[Run]:
    """Returns the runs in an order that agrees with `is_later`. Where that cannot decide, the clock does."""
    # A run with no answer has no uptime, so it could create a cycle among runs whose order is otherwise
    # certain. Such runs are sorted separately, and then inserted.
    answered = _in_order([run for run in runs if not run.report.is_silent])
    silences_before = defaultdict(list)
    for silence in _in_order([run for run in runs if run.report.is_silent]):
        next_answer = next((run for run in answered if is_later(run, silence)), None)
        silences_before[next_answer].append(silence)
    ordered = []
    for run in answered:
        ordered += [*silences_before[run], run]
    return ordered + silences_before[None]


def _in_order(runs: Sequence[Run]) -> list[Run]:
    by_clock = sorted(runs, key=lambda run: (run.time or "", run.report.uptime or 0, run.serial))
    later_runs = {run: {other for other in runs if other is not run and is_later(other, run)} for run in runs}
    newest_first: list[Run] = []
    placed: set[Run] = set()
    while by_clock:
        # Wrong clocks over several boots can create a cycle. Then the clock decides.
        newest = next((run for run in reversed(by_clock) if later_runs[run] <= placed), by_clock[-1])
        by_clock.remove(newest)
        newest_first.append(newest)
        placed.add(newest)
    return newest_first[::-1]
