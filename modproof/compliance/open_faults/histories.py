"""Saves a run to the store, and reads each node's history from the store and from saved reports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from modproof.base.versions import natural_key
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.merged_report import merged_report_of
from modproof.compliance.open_faults.run_order import is_later, oldest_first
from modproof.compliance.profiling.unproved_gpus import note_unproved_gpus
from modproof.compliance.summary.health import node_health
from modproof.history.memory import TREND_DAYS, Day, Memory, fingerprint_of
from modproof.history.names import NodeName, RunName, cluster_of, same_nodes
from modproof.history.runs import History, Run
from modproof.history.store import Store
from modproof.results.check_ids import Check
from modproof.results.figures import figures_of, worst_by_name
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Result, Status
from modproof.results.verdict import node_verdict

_RECENT_RUNS = 20  # How many runs are read again when a run is saved after later ones.


def save_run(store: Store, report: NodeReport) -> RunName:
    """Saves a run, and returns its name in the store."""
    store.runs.write_stack(report.stack)
    history = store.history(store.spellings_of(NodeName(report.cluster, report.node)))
    name, run = store.new_run(report, history)
    runs = [*history.runs, run]
    if any(is_later(other, run) for other in history.runs):
        # A run that is no longer marked as needed may have checked the faults that this run found.
        runs += store.recent_runs(history, name.folder, _RECENT_RUNS)
    ledger = Ledger(runs)
    # The last run to be saved is always needed, since it holds the memory.
    needed = [other.name for other in ledger.needed(run) if other.name]
    needed += [lost for lost in history.lost if not _makes_up_for(run, lost, history)]
    store.add(name, replace(run, memory=_updated_memory(history.memory, ledger, run)), history, needed)
    note_unproved_gpus(store, name.folder, ledger)
    return name


def read_histories(
    store: Store | None, reports: Iterable[NodeReport] = (), *, with_runs_before: bool = False
) -> list[History]:
    """Returns each node's history from a store, saved reports or both, sorted by cluster and name."""
    stored = _stored_names(store) if store else []
    saved = defaultdict(list)
    for report in reports:
        saved[NodeName(report.cluster, report.node)].append(Run(report))
    in_the_store = set(stored)
    histories = []
    for spellings in same_nodes([*stored, *saved]):
        folders = [name for name in spellings if name in in_the_store]
        history = History(None, spellings[0].node)
        if store and folders:
            history = store.history(folders, with_runs_before=with_runs_before)
        history.cluster = cluster_of(spellings)
        for run in oldest_first([run for name in spellings for run in saved.get(name, ())]):
            _add(run, history)
        if history.runs or history.lost:
            histories.append(history)
    return sorted(histories, key=_by_cluster_and_name)


def _stored_names(store: Store) -> list[NodeName]:
    return [spelling for spellings in store.nodes() for spelling in spellings]


def _by_cluster_and_name(history: History) -> tuple[object, ...]:
    return history.cluster or "", natural_key(history.name)


def _add(run: Run, history: History) -> None:
    """Adds a run from a saved report to the history, and drops the runs that are no longer needed."""
    history.runs_before = history.runs
    ledger = Ledger([*history.runs, run])
    needed = ledger.needed(run)
    history.runs = [coverage.run for coverage in ledger.coverages if coverage.run in needed]
    history.memory = _updated_memory(history.memory, ledger, run)


def _makes_up_for(run: Run, lost: RunName, history: History) -> bool:
    """Returns whether the new run replaces a damaged run.

    A complete run does, unless the damaged run was kept for something that later runs did not check, or its
    file may become readable again.
    """
    if not run.report.complete or history.lost[lost].may_recover:
        return False
    return not any(other.report.complete and other.serial > lost.serial for other in history.runs)


def _updated_memory(earlier: Memory, ledger: Ledger, run: Run) -> Memory:
    """Returns the node's memory with this run added."""
    node = merged_report_of(ledger)
    days = dict(earlier.days)
    if run.time:  # A run that is dated in the future gets no day, since that day would outlast all others.
        day = max(run.time, ledger.latest.run.time or "")[:10]
        figures = worst_by_name(figures_of(run.report.own))
        figures = figures or days.get(day, Day(Status.PASS)).figures
        broken = len(node.stack.broken_modules) if ledger.last_stack_listing is ledger.latest else None
        days[day] = Day(node_verdict(node), figures, node_health(node), broken)
    has_profiled = earlier.has_profiled or any(coverage.report.profiled_gpus for coverage in ledger.coverages)
    return Memory(_start_times(earlier, ledger, node), dict(sorted(days.items())[-TREND_DAYS:]), has_profiled)


def _start_times(earlier: Memory, ledger: Ledger, node: NodeReport) -> dict[str, str]:
    """Returns the fingerprints of the open faults, errors and proofs, by the time when each began.

    A fault that was not checked again is still open, and keeps its date.
    """
    seen = {fingerprint_of(problem): node.started for problem in node.notable if problem.status in FAULTS}
    # A reboot ends a proof. Its date stays if the next full run proves the same again.
    seen.update((fingerprint_of(result), node.started) for result in node.own if _is_proof(result))
    for entry in (*ledger.faults, *ledger.observations):
        if _is_proof(entry.result) or entry.coverage.is_lasting_fault(entry.result):
            fingerprint = fingerprint_of(entry.result)
            seen[fingerprint] = min(entry.measured, seen.get(fingerprint, entry.measured))
    began = {
        fingerprint: time
        for time, fingerprints in earlier.since.items()
        for fingerprint in fingerprints.split()
    }
    by_time = defaultdict(list)
    for fingerprint, time in seen.items():
        by_time[min(time, began.get(fingerprint, time))].append(fingerprint)
    return {time: " ".join(fingerprints) for time, fingerprints in by_time.items()}


def _is_proof(result: Result) -> bool:
    return result.check == Check.PROFILE and result.status is Status.PASS
