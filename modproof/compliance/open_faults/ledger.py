"""Works out which results of a node's runs are still valid, and which runs are needed to know that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from modproof.base import clock
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.open_faults.run_order import is_later, oldest_first
from modproof.compliance.open_faults.superseding import (
    ends_fault,
    ends_observation,
    is_module_gone,
    is_same_module,
)
from modproof.compliance.profiling.proof_validity import has_basis_changed
from modproof.config.site import Site
from modproof.history.runs import RetiredFault, Run
from modproof.results.busy import was_too_busy_to_check
from modproof.results.check_ids import ABOUT_ALL_MODULES, PROBE_CHECKS, Check, is_site_check
from modproof.results.report import Gpu, NodeReport
from modproof.results.result import Key, Result, Status, unwaived

# A toolkit that no run has seen for this long is forgotten.
_FORGET_AFTER = timedelta(days=30)
# If all runs have used --modulepath for this long, their trees count as the site's usual trees.
_OTHER_TREES_BECOME_USUAL_AFTER = timedelta(days=7)


@dataclass(frozen=True, eq=False)
class Entry:
    """A result that is still valid, and the run that measured it."""

    result: Result
    coverage: RunCoverage

    @property
    def measured(self) -> str:
        """The time at which the result was measured."""
        return self.result.carried_from or self.coverage.report.started


class Ledger:
    """The results of one node's runs that are still valid. The runs may be given in any order."""

    def __init__(self, runs: Sequence[Run], site: Site | None = None) -> None:
        # If a site file is given, an earlier run's fault in a module or check that it skips is left out.
        self._site = site
        self.coverages = [RunCoverage(run) for run in oldest_first(runs)]
        self._ended_by: dict[RunCoverage, set[RunCoverage]] = defaultdict(set)

    @cached_property
    def latest(self) -> RunCoverage:
        """The last full run, or the last partial run if there is no full run."""
        full_runs = [coverage for coverage in self.coverages if not coverage.report.is_partial]
        if self.too_busy:  # A busy node keeps the last report that it gave.
            full_runs = [coverage for coverage in full_runs if not coverage.report.is_silent] or full_runs
        return (full_runs or self.coverages)[-1]

    @cached_property
    def too_busy(self) -> RunCoverage | None:
        """The last full run, if it could not start because Slurm had no room for it on the node."""
        last = next(
            (coverage for coverage in reversed(self.coverages) if not coverage.report.is_partial), None
        )
        return last if last and was_too_busy_to_check(last.report) else None

    @cached_property
    def last_heard(self) -> RunCoverage | None:
        """The last run of any kind that the node answered, or for which Slurm showed the node as busy."""
        for coverage in reversed(self.coverages):
            if not coverage.report.is_silent or was_too_busy_to_check(coverage.report):
                return coverage
        return None

    @cached_property
    def faults(self) -> list[Entry]:
        """The open faults: no later run has ended them, and nobody has retired them."""
        entries = self._still_valid(lambda coverage: coverage.faults, ends_fault)
        return [entry for entry in entries if not (_is_retired(entry) or self._is_skipped(entry))]

    @cached_property
    def observations(self) -> list[Entry]:
        """The last result of each toolkit on each GPU, of each benchmark, and of each MPI in a job.

        Faults are not included.
        """
        return self._still_valid(_observations_of, _ends_observation)

    @cached_property
    def partial_results(self) -> list[Entry]:
        """The results of the partial runs since the last full run, without their faults."""
        return self._still_valid(_partial_results_of, _ends_partial_result)

    @cached_property
    def toolkits(self) -> list[Entry]:
        """The toolkits that a run found and that are not known to be gone, each as a `load` result."""
        return self._still_valid(_toolkits_of, _ends_toolkit)

    @cached_property
    def last_stack_listing(self) -> RunCoverage | None:
        """The last run that shows what the site has installed. A full run is preferred to a partial run.

        A run that used other trees, by --modulepath, is ignored for a week after the last usual run.
        """
        listings = [coverage for coverage in self.coverages if coverage.has_listed_the_stack]
        listings = [coverage for coverage in listings if not coverage.report.is_partial] or listings
        if not listings:
            return None
        last = listings[-1]
        without_option = [coverage for coverage in listings if not coverage.has_trees_from_option]
        usual = without_option[-1] if without_option else last
        if usual.modulepath == last.modulepath or _is_after(last, usual, _OTHER_TREES_BECOME_USUAL_AFTER):
            return last
        return usual

    @cached_property
    def last_gpu_count(self) -> RunCoverage | None:
        """The last run that could read the PCI bus."""
        for coverage in reversed(self.coverages):
            gpus = coverage.result(Key(Check.GPUS))
            if gpus and unwaived(gpus).status is not Status.ERROR:
                return coverage
        return None

    def used_other_trees(self, coverage: RunCoverage) -> bool:
        """Returns whether --modulepath gave this run other trees than the site's usual ones."""
        usual = self.last_stack_listing
        if usual is None or usual.has_trees_from_option:
            return False
        return coverage.has_trees_from_option and coverage.modulepath != usual.modulepath

    def last_profiles(self) -> list[tuple[NodeReport, Gpu]]:
        """Returns each GPU with the last complete run that has a conclusive profile result for it.

        Runs on other trees than the site's usual ones are ignored.
        """
        by_address = {}
        for coverage in self.coverages:
            if not coverage.report.complete or self.used_other_trees(coverage):
                continue
            profiles = [
                result for result in coverage.report.own if result.check == Check.PROFILE and result.module
            ]
            seen = {result.gpu for result in profiles if not coverage.is_inconclusive(result)}
            for gpu in coverage.report.gpus:
                if gpu.index in seen:
                    by_address[gpu.pci or gpu.index] = (coverage.report, gpu)
        return list(by_address.values())

    def needed(self, *also: Run) -> set[Run]:
        """Returns the runs that must be kept to get the same results, now and after further runs.

        The runs in `also` are always kept.
        """
        entries = [*self.faults, *self.observations, *self.partial_results, *self.toolkits]
        pending = [
            self.latest,
            self.last_stack_listing or self.latest,
            *(entry.coverage for entry in entries),
        ]
        special_runs = (self.last_gpu_count, self.last_heard, self.too_busy)
        pending += [
            coverage for coverage in self.coverages if coverage.run in also or coverage in special_runs
        ]
        needed = set()
        while pending:
            coverage = pending.pop()
            if coverage not in needed:
                needed.add(coverage)
                # Keep the runs that ended this run's results. Otherwise those results would come back.
                pending += self._ended_by[coverage]
        return {coverage.run for coverage in needed}

    def _is_skipped(self, entry: Entry) -> bool:
        if self._site is None or not self.latest.has_skipped(entry.result.key):
            return False
        check, module = entry.result.check, entry.result.module
        return bool(self._site.skips.why(check) or (module and self._site.module(module).skip))

    def _still_valid(
        self,
        results_of: Callable[[RunCoverage], Iterable[Result]],
        ends: Callable[[Result, RunCoverage, RunCoverage], bool],
    ) -> list[Entry]:
        """Returns the results that `results_of` takes from each run, except those that a later run `ends`."""
        entries = []
        for position, coverage in enumerate(self.coverages):
            # The newest run is tried first, so that the runs in between need not be kept.
            later_runs = [
                other for other in self.coverages[:position:-1] if is_later(other.run, coverage.run)
            ]
            for result in results_of(coverage):
                if later := next((other for other in later_runs if ends(result, coverage, other)), None):
                    self._ended_by[coverage].add(later)
                else:
                    entries.append(Entry(result, coverage))
        return entries


def _is_retired(entry: Entry) -> bool:
    retired = entry.coverage.run.retirement.faults
    return bool(retired) and RetiredFault.of(entry.result) in retired


def _has_no_fault(coverage: RunCoverage, result: Result) -> bool:
    return result.status is Status.PASS or not any(map(coverage.is_lasting_fault, result.problems))


def _observations_of(coverage: RunCoverage) -> list[Result]:
    observations = list(coverage.report.stack.mpi_launches)
    for result in coverage.report.own:
        is_probe = result.check in PROBE_CHECKS and result.module and result.gpu is not None
        if not (is_probe or result.is_benchmark):
            continue
        if _has_no_fault(coverage, result) and not coverage.is_inconclusive(result):
            observations.append(result)
    return observations


def _ends_observation(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    if result.check == Check.MPI_JOB:  # Only a deep run inside a job checks this again.
        now = later.result(result.key)
        return is_module_gone(result, earlier, later) or (now is not None and not later.is_inconclusive(now))
    if result.is_benchmark:
        has_changed = later.report.complete and later.report.boot_id not in (None, earlier.report.boot_id)
    else:
        has_changed = has_basis_changed(result, earlier, later)
    return has_changed or ends_observation(result, earlier, later)


def _partial_results_of(coverage: RunCoverage) -> list[Result]:
    if not coverage.report.is_partial:
        return []
    results = coverage.report.results
    # Such a run checks too little of the stack to replace the results of a full run.
    if coverage.report.node_only:
        results = tuple(
            result for result in results if is_site_check(result.check) or not _needs_modules(result)
        )
    return [result for result in results if _has_no_fault(coverage, result)]


def _needs_modules(result: Result) -> bool:
    return result.module is not None or result.check in (*ABOUT_ALL_MODULES, *PROBE_CHECKS)


def _ends_partial_result(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    if not later.report.is_partial:
        return not was_too_busy_to_check(later.report)
    now = later.result(result.key)
    return now is not None and (earlier.is_inconclusive(result) or not later.is_inconclusive(now))


def _toolkits_of(coverage: RunCoverage) -> list[Result]:
    toolkits = coverage.report.toolkits if coverage.has_listed_the_stack else ()
    return [Result(Check.LOAD, Status.PASS, toolkit.module, parents=toolkit.parents) for toolkit in toolkits]


def _ends_toolkit(toolkit: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    if not later.has_listed_the_stack:
        return False
    if is_module_gone(toolkit, earlier, later):
        return True
    if later.report.complete and _is_after(later, earlier, _FORGET_AFTER):
        return True
    module_id = toolkit.module_id
    if not later.load_of(module_id) or not is_same_module(toolkit, earlier, later):
        return False
    return later.has_checked_toolkit(module_id) or not earlier.has_checked_toolkit(module_id)


def _is_after(later: RunCoverage, earlier: RunCoverage, gap: timedelta) -> bool:
    if later.run.time is None or earlier.run.time is None:
        return False
    return clock.parse_time(later.run.time) - clock.parse_time(earlier.run.time) > gap
