"""Works out which results of a node's runs still stand, and which runs are needed to know that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from modproof.base import clock
from modproof.compliance.order import is_later, oldest_first
from modproof.compliance.second_look import (
    PROBE_CHECKS,
    ends_fault,
    ends_observation,
    is_module_gone,
    is_same_module,
)
from modproof.compliance.view import View
from modproof.history.runs import RetiredFault, Run
from modproof.results.check_ids import Check
from modproof.results.model import Result, Status

# A fault stands for good. What is no fault is forgotten this long after it was last seen.
_FORGET_AFTER = timedelta(days=30)


@dataclass(frozen=True, eq=False)
class Entry:
    """A result that stands, and the run that measured it."""

    result: Result
    view: View

    @property
    def measured(self) -> str:
        """When that was."""
        return self.result.carried_from or self.view.report.started


class Ledger:
    """What stands of one node's runs. It does not depend on the order in which they are given."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.views = [View(run) for run in oldest_first(runs)]
        self._ended_by: dict[View, set[View]] = defaultdict(set)

    @cached_property
    def latest(self) -> View:
        """The last run that was to check the whole node, or else the last run."""
        full_runs = [view for view in self.views if not view.report.is_partial]
        return (full_runs or self.views)[-1]

    @cached_property
    def faults(self) -> list[Entry]:
        """The faults that nothing has ended, and that nobody has retired."""
        entries = self._standing(lambda view: view.faults, ends_fault)
        return [entry for entry in entries if not _is_retired(entry)]

    @cached_property
    def observations(self) -> list[Entry]:
        """The last that was seen of each toolkit on each GPU, and of each benchmark, if that is no fault."""
        return self._standing(_observations_of, _ends_observation)

    @cached_property
    def amendments(self) -> list[Entry]:
        """The results of partial runs that no full run has followed, apart from their faults."""
        return self._standing(_amendments_of, _ends_amendment)

    @cached_property
    def toolkits(self) -> list[Entry]:
        """The toolkits that were seen and are not known to be gone, each as a result for its module."""
        return self._standing(_toolkits_of, _ends_toolkit)

    @cached_property
    def last_sight(self) -> View | None:
        """The last run that could tell what is installed. A full one comes before any partial one."""
        sighted = [view for view in self.views if view.sees_the_stack]
        full_runs = [view for view in sighted if not view.report.is_partial]
        return (full_runs or sighted)[-1] if sighted else None

    def needed(self, *also: Run) -> set[Run]:
        """The runs from which alone the same would stand, now and after further runs."""
        entries = [*self.faults, *self.observations, *self.amendments, *self.toolkits]
        pending = [self.latest, self.last_sight or self.latest, *(entry.view for entry in entries)]
        pending += [view for view in self.views if view.run in also]
        needed = set()
        while pending:
            view = pending.pop()
            if view not in needed:
                needed.add(view)
                pending += self._ended_by[view]  # Without those, what they ended would stand again.
        return {view.run for view in needed}

    def _standing(
        self, results_of: Callable[[View], Iterable[Result]], ends: Callable[[Result, View, View], bool]
    ) -> list[Entry]:
        entries = []
        for position, view in enumerate(self.views):
            # The newest is asked first, so that the runs between need not be kept.
            later_views = [other for other in self.views[:position:-1] if is_later(other.run, view.run)]
            for result in results_of(view):
                if later := next((other for other in later_views if ends(result, view, other)), None):
                    self._ended_by[view].add(later)
                else:
                    entries.append(Entry(result, view))
        return entries


def _is_retired(entry: Entry) -> bool:
    retired = entry.view.run.retirement.faults
    return bool(retired) and RetiredFault.of(entry.result) in retired


def _has_no_fault(view: View, result: Result) -> bool:
    return result.status is Status.PASS or not any(map(view.is_lasting, result.problems))


def _observations_of(view: View) -> list[Result]:
    observations = []
    for result in view.report.own:
        is_probe = result.check in PROBE_CHECKS and result.module and result.gpu is not None
        if (is_probe or result.is_benchmark) and _has_no_fault(view, result) and not view.is_blind(result):
            observations.append(result)
    return observations


def _ends_observation(result: Result, earlier: View, later: View) -> bool:
    has_rebooted = later.report.boot_id not in (None, earlier.report.boot_id)
    if has_rebooted and later.report.complete and (result.is_benchmark or _is_long_after(later, earlier)):
        return True
    return ends_observation(result, earlier, later)


def _amendments_of(view: View) -> list[Result]:
    if not view.report.is_partial:
        return []
    return [result for result in view.report.results if _has_no_fault(view, result)]


def _ends_amendment(result: Result, earlier: View, later: View) -> bool:
    if not later.report.is_partial:
        return True
    now = later.result(result.key)
    return now is not None and (earlier.is_blind(result) or not later.is_blind(now))


def _toolkits_of(view: View) -> list[Result]:
    toolkits = view.report.toolkits if view.sees_the_stack else ()
    return [Result(Check.LOAD, Status.PASS, toolkit.module, parents=toolkit.parents) for toolkit in toolkits]


def _ends_toolkit(toolkit: Result, earlier: View, later: View) -> bool:
    if not later.sees_the_stack:
        return False
    if is_module_gone(toolkit, earlier, later) or (later.report.complete and _is_long_after(later, earlier)):
        return True
    place = (toolkit.module, toolkit.parents)
    if not later.load_of(*place) or not is_same_module(toolkit, earlier, later):
        return False
    return later.sees_toolkit(place) or not earlier.sees_toolkit(place)


def _is_long_after(later: View, earlier: View) -> bool:
    if later.run.time is None or earlier.run.time is None:
        return False
    return clock.parse_time(later.run.time) - clock.parse_time(earlier.run.time) > _FORGET_AFTER
