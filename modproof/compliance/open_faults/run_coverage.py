"""Describes what one run covered: which trees, modules and GPUs, and which results are conclusive."""

from __future__ import annotations

from functools import cached_property

from modproof.history.runs import Run
from modproof.results.causes import NOT_LOOKED_AT, STACK_NOT_UP, Cause
from modproof.results.check_ids import (
    ABOUT_THE_RUN,
    STACK_ACCESS_CHECKS,
    TOOLKIT_BASICS,
    Check,
    is_site_check,
    names_check,
)
from modproof.results.evidence import Evidence
from modproof.results.module_id import ModuleId
from modproof.results.report import Gpu, LookedAt, Toolkit
from modproof.results.result import FAULTS, Key, Result, Status, unwaived


class RunCoverage:
    """A run, with quick answers about what it checked and what it found."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.report = run.report
        self.looked_at = run.report.looked_at or LookedAt()  # A silent node covered nothing.

    def result(self, key: Key) -> Result | None:
        """Returns the run's result for this check and subject."""
        return self._own.get(key) or self.report.stack.by_key.get(key)

    def load_of(self, module: ModuleId) -> Result | None:
        """Returns the run's result for loading this module."""
        return self.result(Key(Check.LOAD, module.name or None, None, module.parents))

    def toolkit_in(self, module: ModuleId) -> Toolkit | None:
        """Returns the toolkit that the run found in this module."""
        return next((found for found in self.report.toolkits if found.module_id == module), None)

    def address_of(self, gpu: int | None) -> str | None:
        """Returns the PCI address of the GPU with this index, or None if the run found no such GPU."""
        return None if gpu is None else self.gpu_addresses.get(gpu)

    def gpu_at(self, address: str | None) -> Gpu | None:
        """Returns the GPU that the run found at this PCI address."""
        by_address = dict(zip(self.gpu_addresses.values(), self.report.gpus))
        return by_address.get(address or "")

    @property
    def counters_are_open(self) -> bool | None:
        """Whether users could read the GPU's counters. None if the run did not find out."""
        return self._counter_evidence(Evidence.OPEN)

    @property
    def counters_are_open_in_driver(self) -> bool | None:
        """Whether the driver's setting opens the counters to all users. None if the run did not find out."""
        return self._counter_evidence(Evidence.OPEN_IN_DRIVER)

    def _counter_evidence(self, key: str) -> bool | None:
        counters = self.result(Key(Check.COUNTERS))
        is_open = counters.evidence.get(key) if counters else None
        return is_open if isinstance(is_open, bool) else None

    def is_lasting_fault(self, problem: Result) -> bool:
        """Returns whether this problem is a fault that stays open until its subject is checked again."""
        if unwaived(problem).status not in FAULTS or problem.cause in NOT_LOOKED_AT:
            return False
        if problem.check == Check.MODULES_FOUND and self.report.patterns:
            return False  # A pattern that matches nothing is not a fault of the node.
        return problem.check not in ABOUT_THE_RUN or is_site_check_with_our_id(problem)

    def is_inconclusive(self, result: Result) -> bool:
        """Returns whether this result does not show the state of its subject, as after a time-out."""
        return any(self._is_inconclusive_problem(unwaived(problem)) for problem in result.problems)

    def has_skipped(self, key: Key) -> bool:
        """Returns whether the run was asked to skip this check or its module."""
        if any(names_check(name, key.check) for name in self.looked_at.skipped_checks):
            return True
        load = self.load_of(key.module_id) if key.module else None
        return load is not None and load.cause == Cause.SKIPPED

    @property
    def excluded(self) -> set[str]:
        """The globs of the run's --exclude."""
        return set(self.looked_at.excluded)

    def tree_of(self, result: Result) -> str | None:
        """Returns the module tree that this result's module came from, if the run recorded it."""
        load = self.load_of(result.module_id)
        tree = result.evidence.get(Evidence.TREE) if result.carried_from else None
        tree = tree or (load and load.evidence.get(Evidence.TREE))
        return tree if isinstance(tree, str) else None

    def has_checked_toolkit(self, toolkit: ModuleId) -> bool:
        """Returns whether the run found out if this module works as a toolkit."""
        module, parents = toolkit
        results = [self.result(Key(check, module, None, parents)) for check in TOOLKIT_BASICS]
        return not any(result and self.is_inconclusive(result) for result in results)

    @cached_property
    def faults(self) -> list[Result]:
        """The run's faults that stay open until their subjects are checked again."""
        return [problem for problem in self.report.notable if self.is_lasting_fault(problem)]

    @cached_property
    def modulepath(self) -> frozenset[str]:
        """The site's module trees that the run was asked to search."""
        return frozenset(self.looked_at.modulepath)

    @cached_property
    def searched_folders(self) -> frozenset[str]:
        """Every folder on the run's MODULEPATH."""
        trees = self.result(Key(Check.MODULE_TREES))
        folders = trees.evidence.get(Evidence.MODULEPATH) if trees else None
        return self.modulepath.union(map(str, folders if isinstance(folders, list) else ()))

    @cached_property
    def listed_trees(self) -> frozenset[str]:
        """The trees in which the run is known to have found every module."""
        return frozenset(self.looked_at.trees)

    @property
    def check_files(self) -> set[str]:
        """The names of the site's check files that the run used."""
        return set(self.looked_at.check_files)

    @property
    def has_trees_from_option(self) -> bool:
        """Whether the run's trees were named by --modulepath."""
        return self.looked_at.from_option

    @cached_property
    def has_listed_the_stack(self) -> bool:
        """Whether the run shows which modules are installed, among those that it was asked to check."""
        if self.report.is_silent or self.report.bench_only:
            return False
        if not (self.report.complete or self.report.patterns):
            return False
        for problem in map(unwaived, self.report.own_notable):
            is_unknown = problem.status in (Status.ERROR, Status.BLOCKED)
            is_lost = problem.status is Status.FAIL and problem.cause in STACK_NOT_UP
            if problem.check in STACK_ACCESS_CHECKS and (is_unknown or is_lost):
                return False
        return True

    @cached_property
    def gpu_addresses(self) -> dict[int, str]:
        """Each GPU's PCI address, by its index. An index changes when another GPU drops off the bus."""
        addresses = {}
        for position, gpu in enumerate(self.report.gpus):
            index = position if gpu.index is None else gpu.index
            addresses[index] = gpu.pci or str(index)
        return addresses

    @cached_property
    def tested_gpus(self) -> dict[str, int]:
        """The index of each GPU that was not hidden from the run, by its PCI address."""
        gpus = self.result(Key(Check.GPUS))
        untested = gpus.evidence.get(Evidence.UNTESTED) if gpus else None
        hidden = untested if isinstance(untested, dict) else {}
        return {address: index for index, address in self.gpu_addresses.items() if str(index) not in hidden}

    @cached_property
    def what_it_covered(self) -> tuple[object, ...]:
        """A value that is equal for runs that covered the same trees, patterns and GPUs."""
        return self.modulepath, self.listed_trees, self.selection, self.tested_gpus

    @property
    def selection(self) -> tuple[object, ...]:
        """The options that limited the run to some of the checks or modules."""
        return self.report.patterns, self.report.bench_only, self.report.node_only

    @cached_property
    def _own(self) -> dict[Key, Result]:
        return {result.key: result for result in self.report.own}

    def _is_inconclusive_problem(self, problem: Result) -> bool:
        if problem.status is Status.ERROR or problem.cause in NOT_LOOKED_AT:
            return True
        if problem.status is Status.NOT_APPLICABLE:
            # These checks can be `n/a` for a temporary reason, such as a GPU or a tool that is not available.
            return problem.is_benchmark or is_site_check(problem.check)
        if problem.status is Status.BLOCKED:
            blocker = self.result(problem.blocked_by) if problem.blocked_by else None
            is_known = blocker is not None and unwaived(blocker).status is Status.FAIL
            return not is_known or problem.cause in STACK_NOT_UP
        return False


def is_site_check_with_our_id(result: Result) -> bool:
    """Returns whether the result is a failure of a site's check that has the id of a built-in check."""
    return result.cause == Cause.CHECK_FAILED and not is_site_check(result.check)


def expected_gpus(result: Result) -> dict[str, int]:
    """Returns how many GPUs each source expected, such as `{"gres": 4}`, for a result of the check `gpus`."""
    counts = result.evidence.get(Evidence.EXPECTED) if result.check == Check.GPUS else None
    if not isinstance(counts, dict):
        return {}
    return {source: count for source, count in counts.items() if isinstance(count, int)}
