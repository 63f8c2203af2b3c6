"""Retires what no run will check again: a fault, a damaged file, or a node that has stopped reporting.

It also accepts the loss of files that were removed from an install on purpose.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from modproof.compliance.changes.last_notified import forget_notified
from modproof.compliance.open_faults.histories import read_histories
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import expected_gpus
from modproof.compliance.site_rules.current_report import name_of, store_damage, why_stale
from modproof.history.accepted_losses import accept_losses, loss_id
from modproof.history.names import NodeName, RunName, identity
from modproof.history.runs import History, RetiredFault, Retirement, Run
from modproof.history.store import Store
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence, GpuSource
from modproof.results.result import Result, Status


@dataclass(frozen=True)
class Retirable:
    """A problem that can be retired, and where it comes from."""

    node: NodeName
    problem: Result
    last_seen: str
    run: Run | None = None  # The run that found it, if it is a fault.
    whole_runs: tuple[RunName, ...] = ()


def retirable(store: Store, now: datetime, is_wanted: Callable[[NodeName, Result], bool]) -> list[Retirable]:
    """Returns the problems that can be retired and that `is_wanted` selects.

    A fault of the last full run can be retired only if it is a loss from an install, or a missing GPU that
    the store remembers.
    """
    max_age = timedelta(hours=store.files.site.report.max_age_hours)
    found = []
    for history in read_histories(store):
        found += [
            item for item in _retirable_on_node(history, now, max_age) if is_wanted(item.node, item.problem)
        ]
    return found


def retire(store: Store, items: Sequence[Retirable]) -> None:
    """Notes in the store that these problems no longer count. --changes-only will not call them fixed."""
    faults: dict[Run, list[RetiredFault]] = defaultdict(list)
    for item in items:
        if item.run:
            faults[item.run].append(RetiredFault.of(item.problem))
        for name in item.whole_runs:
            store.retire(name, Retirement(whole=True))
    if loss_ids := [each for item in items for each in loss_ids_of(item.problem)]:
        accept_losses(store.files, loss_ids)
    for run, retired in faults.items():
        if run.name:
            store.retire(run.name, Retirement((*run.retirement.faults, *retired)))
    forget_notified(store, [(identity(item.node), item.problem) for item in items])


def loss_ids_of(problem: Result) -> list[str]:
    """Returns the ids by which later runs recognise the losses in this problem. Empty for other problems."""
    noticed = problem.evidence.get(Evidence.NOTICED)
    times = noticed.get(problem.cause) if isinstance(noticed, dict) else None
    if problem.check not in (Check.MODULE_CONTENTS, Check.INSTALL_FILES) or not isinstance(times, list):
        return []
    return [loss_id(str(problem.module), str(problem.cause), str(time)) for time in times]


def _retirable_on_node(history: History, now: datetime, max_age: timedelta) -> list[Retirable]:
    node = NodeName(history.cluster, name_of(history))
    found = []
    for name, damage in history.lost.items():
        problem = store_damage(damage)
        found.append(Retirable(node, problem, name.time, whole_runs=(name,)))
    if not history.runs:
        return found
    ledger = Ledger(history.runs)
    latest = ledger.latest
    if reason := why_stale(latest.report, now, max_age):
        problem = Result.of(Check.FRESH, Status.ERROR, Cause.STALE_REPORT, reason)
        names = tuple(run.name for run in history.runs if run.name)
        found.append(Retirable(node, problem, latest.report.started, whole_runs=(*names, *history.lost)))
    for entry in ledger.faults:
        # If a GPU was removed on purpose, no repair and no later run can make the store forget it.
        is_only_remembered = expected_gpus(entry.result).get(GpuSource.STORE, 0) > len(latest.report.gpus)
        if entry.coverage is not latest or is_only_remembered or loss_ids_of(entry.result):
            found.append(Retirable(node, entry.result, entry.measured, entry.coverage.run))
    return found
