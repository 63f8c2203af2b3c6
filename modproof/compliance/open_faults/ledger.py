"""Works out which results of a node's runs still stand, and which runs are needed to know that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from modproof.base import clock
from modproof.compliance.open_faults.run_coverage import View
from modproof.compliance.open_faults.run_order import is_later, oldest_first
from modproof.compliance.open_faults.superseding import (
    ends_fault,
    ends_observation,
    is_module_gone,
    is_same_module,
)
from modproof.compliance.profiling.proof_validity import has_lost_its_basis
from modproof.config.site import Site
from modproof.history.runs import RetiredFault, Run
from modproof.results.busy import was_too_busy_to_check
from modproof.results.check_ids import ABOUT_ALL_MODULES, PROBE_CHECKS, Check, is_site_check
from modproof.results.report import Gpu, NodeReport
from modproof.results.result import Key, Result, Status, unwaived

# A toolkit that no run has seen for this long is forgotten.
_FORGET_AFTER = timedelta(days=30)
# Once only runs with --modulepath have come for this long, their trees count as the site's.
_LONGEST_DETOUR = timedelta(days=7)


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

    def __init__(self, runs: Sequence[Run], site: Site | None = None) -> None:
        self._site = site  # If given, an earlier run's fault in what it skips is left out.
        self.views = [View(run) for run in oldest_first(runs)]
        self._ended_by: dict[View, set[View]] = defaultdict(set)

    @cached_property
    def latest(self) -> View:
        """The last run that was to check the whole node, or else the last run."""
        full_runs = [view for view in self.views if not view.report.is_partial]
        if self.too_busy:  # That takes nothing away from the node's last answer.
            full_runs = [view for view in full_runs if not view.report.is_silent] or full_runs
        return (full_runs or self.views)[-1]

    @cached_property
    def too_busy(self) -> View | None:
        """The last run that was to check the whole node, if Slurm had no room for it there."""
        last = next((view for view in reversed(self.views) if not view.report.is_partial), None)
        return last if last and was_too_busy_to_check(last.report) else None

    @cached_property
    def last_heard(self) -> View | None:
        """The last run of any kind that the node answered, or that Slurm found it too busy for."""
        for view in reversed(self.views):
            if not view.report.is_silent or was_too_busy_to_check(view.report):
                return view
        return None

    @cached_property
    def faults(self) -> list[Entry]:
        """The faults that nothing has ended, and that nobody has retired."""
        entries = self._standing(lambda view: view.faults, ends_fault)
        return [entry for entry in entries if not (_is_retired(entry) or self._is_skipped(entry))]

    @cached_property
    def observations(self) -> list[Entry]:
        """The last that was seen of each toolkit on each GPU, each benchmark and each MPI in a job.

        Faults are not among them.
        """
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
        """The last run that could tell what the site has installed. A full one outranks a partial one."""
        sighted = [view for view in self.views if view.sees_the_stack]
        sighted = [view for view in sighted if not view.report.is_partial] or sighted
        if not sighted:
            return None
        last = sighted[-1]
        usual = next((view for view in reversed(sighted) if not view.has_trees_from_option), last)
        is_a_detour = usual.modulepath != last.modulepath and not _is_after(last, usual, _LONGEST_DETOUR)
        return usual if is_a_detour else last

    @cached_property
    def last_gpu_count(self) -> View | None:
        """The last run that could read the PCI bus."""
        for view in reversed(self.views):
            gpus = view.result(Key(Check.GPUS))
            if gpus and unwaived(gpus).status is not Status.ERROR:
                return view
        return None

    def is_detour(self, view: View) -> bool:
        """Whether a run had other trees than the site's usual ones, by --modulepath."""
        usual = self.last_sight
        if usual is None or usual.has_trees_from_option:
            return False
        return view.has_trees_from_option and view.modulepath != usual.modulepath

    def last_profiles(self) -> list[tuple[NodeReport, Gpu]]:
        """Each GPU, with the last complete run on the site's trees that saw how profiles end on it."""
        by_place = {}
        for view in self.views:
            if not view.report.complete or self.is_detour(view):
                continue
            profiles = [
                result for result in view.report.own if result.check == Check.PROFILE and result.module
            ]
            seen = {result.gpu for result in profiles if not view.is_blind(result)}
            for gpu in view.report.gpus:
                if gpu.index in seen:
                    by_place[gpu.pci or gpu.index] = (view.report, gpu)
        return list(by_place.values())

    def needed(self, *also: Run) -> set[Run]:
        """The runs from which alone the same would stand, now and after further runs."""
        entries = [*self.faults, *self.observations, *self.amendments, *self.toolkits]
        pending = [self.latest, self.last_sight or self.latest, *(entry.view for entry in entries)]
        landmarks = (self.last_gpu_count, self.last_heard, self.too_busy)
        pending += [view for view in self.views if view.run in also or view in landmarks]
        needed = set()
        while pending:
            view = pending.pop()
            if view not in needed:
                needed.add(view)
                pending += self._ended_by[view]  # Without those, what they ended would stand again.
        return {view.run for view in needed}

    def _is_skipped(self, entry: Entry) -> bool:
        if self._site is None or not self.latest.leaves_alone(entry.result.key):
            return False
        check, module = entry.result.check, entry.result.module
        return bool(self._site.skips.why(check) or (module and self._site.module(module).skip))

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
    observations = list(view.report.stack.mpi_launches)
    for result in view.report.own:
        is_probe = result.check in PROBE_CHECKS and result.module and result.gpu is not None
        if (is_probe or result.is_benchmark) and _has_no_fault(view, result) and not view.is_blind(result):
            observations.append(result)
    return observations


def _ends_observation(result: Result, earlier: View, later: View) -> bool:
    if result.check == Check.MPI_JOB:  # Only a deep run inside a job looks at it again.
        now = later.result(result.key)
        return is_module_gone(result, earlier, later) or (now is not None and not later.is_blind(now))
    if result.is_benchmark:
        has_changed = later.report.complete and later.report.boot_id not in (None, earlier.report.boot_id)
    else:
        has_changed = has_lost_its_basis(result, earlier, later)
    return has_changed or ends_observation(result, earlier, later)


def _amendments_of(view: View) -> list[Result]:
    if not view.report.is_partial:
        return []
    results = view.report.results
    if view.report.node_only:  # Its look at the stack is too slight to stand in for a full run's.
        results = tuple(
            result for result in results if is_site_check(result.check) or not _needs_modules(result)
        )
    return [result for result in results if _has_no_fault(view, result)]


def _needs_modules(result: Result) -> bool:
    return result.module is not None or result.check in (*ABOUT_ALL_MODULES, *PROBE_CHECKS)


def _ends_amendment(result: Result, earlier: View, later: View) -> bool:
    if not later.report.is_partial:
        return not was_too_busy_to_check(later.report)
    now = later.result(result.key)
    return now is not None and (earlier.is_blind(result) or not later.is_blind(now))


def _toolkits_of(view: View) -> list[Result]:
    toolkits = view.report.toolkits if view.sees_the_stack else ()
    return [Result(Check.LOAD, Status.PASS, toolkit.module, parents=toolkit.parents) for toolkit in toolkits]


def _ends_toolkit(toolkit: Result, earlier: View, later: View) -> bool:
    if not later.sees_the_stack:
        return False
    if is_module_gone(toolkit, earlier, later) or (
        later.report.complete and _is_after(later, earlier, _FORGET_AFTER)
    ):
        return True
    place = toolkit.module_id
    if not later.load_of(place) or not is_same_module(toolkit, earlier, later):
        return False
    return later.sees_toolkit(place) or not earlier.sees_toolkit(place)


def _is_after(later: View, earlier: View, gap: timedelta) -> bool:
    if later.run.time is None or earlier.run.time is None:
        return False
    return clock.parse_time(later.run.time) - clock.parse_time(earlier.run.time) > gap
