"""Collects the data for the docs page: the last known state of each toolkit, from whichever run found it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from modproof.base import clock
from modproof.compliance.open_faults.ledger import Entry, Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.profiling.installed_toolkits import toolkits_by_run
from modproof.compliance.profiling.proof_validity import is_same_toolkit
from modproof.compliance.profiling.where_ncu_works import still_reports
from modproof.compliance.site_rules.current_report import name_of
from modproof.history.runs import History
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport, Toolkit
from modproof.results.result import Result, Status


@dataclass(frozen=True)
class ToolkitHistory:
    """The runs that the docs page is based on, and what none of them has checked.

    Each report is reduced to its toolkits, its profiles that did not pass, and the results that explain them.
    """

    reports: tuple[NodeReport, ...]
    unseen_modules: tuple[str, ...]  # Like the next field, these are sentences for an error message.
    unseen_gpus: tuple[str, ...]


def toolkit_history_of(
    histories: Sequence[History], now: datetime, max_age: timedelta | None
) -> ToolkitHistory:
    """Returns what the runs show about each node's toolkits.

    `max_age` is given for a store, and says when a node counts as no longer reporting. A store remembers what
    each node has ever found. So with a store, modules or GPUs count as unseen only if no node has ever
    checked them.
    """
    reports: list[NodeReport] = []
    unseen_modules = []
    tested_models: set[str] = set()
    readable = [(history, Ledger(history.runs)) for history in histories if history.runs]
    recently_listed = _recently_listed_trees(readable, now, max_age)
    for history, ledger in readable:
        name, listing = name_of(history), ledger.last_stack_listing
        if listing is None:
            unseen_modules.append(f"{name} did not see its modules")
            continue
        if listing.report.is_partial:
            unseen_modules.append(f"only some modules were checked on {name}")
        tested_models |= _tested_models(ledger)
        # A stale node must not keep a toolkit on the page if other nodes have since found it gone from the
        # same trees.
        is_stale = not clock.is_recent(listing.report.started, now, max_age)
        is_outdated = is_stale and (history.cluster, listing.modulepath) in recently_listed
        for report in _trimmed_runs(ledger, listing, now, max_age):
            toolkits = () if is_outdated else report.toolkits
            reports.append(replace(report, node=name, cluster=history.cluster, toolkits=toolkits))
    unseen_gpus = _unseen_gpus(reports, tested_models)
    if max_age and len(unseen_modules) < len(readable):
        unseen_modules = []
    if max_age and (tested_models or any(history.memory.has_profiled for history in histories)):
        unseen_gpus = []
    return ToolkitHistory(tuple(reports), tuple(unseen_modules), tuple(unseen_gpus))


def _recently_listed_trees(
    nodes: Sequence[tuple[History, Ledger]], now: datetime, max_age: timedelta | None
) -> set[tuple[str | None, frozenset[str]]]:
    """Returns the cluster and the module trees of each node whose last listing is complete and recent."""
    listed = set()
    for history, ledger in nodes:
        listing = ledger.last_stack_listing
        if listing and listing.report.complete and clock.is_recent(listing.report.started, now, max_age):
            listed.add((history.cluster, listing.modulepath))
    return listed


def _trimmed_runs(
    ledger: Ledger, last_stack_listing: RunCoverage, now: datetime, max_age: timedelta | None
) -> list[NodeReport]:
    """Returns the reports of the runs that the page needs, without the results that it does not need."""
    coverages = [coverage for coverage in ledger.coverages if not ledger.used_other_trees(coverage)]
    toolkits = toolkits_by_run(ledger, max_age)
    installed = [toolkit for found in toolkits.values() for toolkit in found]
    is_current = still_reports(ledger, now, max_age)
    profiles = _profiles_that_did_not_pass(ledger, installed, is_current=is_current)
    reports = []
    for coverage in coverages:
        own = [entry.result for entry in profiles if entry.coverage is coverage]
        if not (own or coverage in toolkits or coverage is last_stack_listing):
            continue
        if is_current:
            own += _context_of(coverage, last_stack_listing)
        reports.append(replace(coverage.report, toolkits=tuple(toolkits.get(coverage, ())), own=tuple(own)))
    return reports


def _profiles_that_did_not_pass(
    ledger: Ledger, installed: Sequence[Toolkit], *, is_current: bool
) -> list[Entry]:
    """Returns the profiles of installed toolkits that did not pass.

    `is_current` says that the node still reports. If it does not, only the open faults are returned.
    """
    observations = ledger.observations if is_current else []
    not_passed = [entry for entry in observations if entry.result.status is not Status.PASS]
    profiles = [entry for entry in (*not_passed, *ledger.faults) if entry.result.check == Check.PROFILE]
    return [entry for entry in profiles if _is_about_one_of(entry, installed)]


def _context_of(coverage: RunCoverage, last_stack_listing: RunCoverage) -> list[Result]:
    """Returns the results that explain a blocked profile.

    The result about CPU profiling is included only for the last run that listed the stack.
    """
    left_out = (Check.PROFILE,) if coverage is last_stack_listing else (Check.PROFILE, Check.CPU_SAMPLING)
    return [result for result in coverage.report.own if result.check not in left_out]


def _is_about_one_of(entry: Entry, installed: Sequence[Toolkit]) -> bool:
    module_id = entry.result.module_id
    for then in entry.coverage.report.toolkits:
        if then.module_id == module_id:
            return any(is_same_toolkit(then, now) for now in installed)
    return False


def _tested_models(ledger: Ledger) -> set[str]:
    """Returns the GPU models on which a profile was tried, or on which the counters are closed by policy."""
    models = set()
    for entry in (*ledger.observations, *ledger.faults):
        by_index = entry.coverage.report.gpu_models
        was_tried = entry.result.status not in (Status.ERROR, Status.NOT_APPLICABLE)
        is_closed = entry.result.cause == Cause.COUNTERS_CLOSED_BY_POLICY
        if entry.result.check == Check.PROFILE and entry.result.gpu in by_index and (was_tried or is_closed):
            models.add(by_index[entry.result.gpu])
    return models


def _unseen_gpus(reports: Sequence[NodeReport], tested_models: set[str]) -> list[str]:
    with_toolkits = [report for report in reports if report.toolkits]
    models = {gpu.model for report in with_toolkits for gpu in report.gpus}
    if with_toolkits and not models:
        return ["no run saw a GPU"]
    return [f"profiling was not tested on any {model}" for model in sorted(models - tested_models)]
