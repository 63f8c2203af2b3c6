"""Merges a node's runs into one report: its latest full run, and valid results from its other runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Optional

from modproof.base.identity import ByIdentity
from modproof.compliance.open_faults.ledger import Entry, Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.open_faults.run_order import is_later
from modproof.compliance.open_faults.superseding import ends_observation
from modproof.compliance.profiling.proof_validity import is_same_toolkit
from modproof.results.busy import is_busy
from modproof.results.causes import Cause
from modproof.results.check_ids import NEED_AN_IDLE_GPU, PROBE_CHECKS, Check, is_site_check
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Key, Result, Status
from modproof.results.stack_results import StackResults

_Changes = Mapping[Key, Optional[Result]]  # None removes a result.


def merged_report_of(ledger: Ledger) -> NodeReport:
    """Returns the node's current state: the latest full run's report, updated from the other runs.

    A result from another run has `carried_from` in its evidence.
    """
    if len(ledger.coverages) == 1 and not ledger.latest.run.retirement.faults:
        return ledger.latest.report
    merger = _ReportMerger(ledger.latest)
    merger.add_partial_results(ledger.partial_results)
    merger.withdraw_proofs(ledger)
    merger.add_observations(ledger.observations)
    merger.set_faults(ledger.faults)
    merger.mark_unblocked_as_unchecked()
    return merger.report()


class _ReportMerger:
    """Collects changes to the results of the latest run, and then builds the merged report."""

    def __init__(self, latest: RunCoverage) -> None:
        self._latest = latest
        self._changes: dict[Key, Result | None] = {}
        self._toolkits = {toolkit.module_id: toolkit for toolkit in latest.report.toolkits}

    def add_partial_results(self, entries: Iterable[Entry]) -> None:
        """Uses a partial run's result if it checked the same thing again, or if the latest run has none."""
        latest = self._latest
        for entry in entries:
            result, coverage = entry.result, entry.coverage
            if not (latest.report.is_partial or is_later(coverage.run, latest.run)):
                continue
            current = latest.result(result.key)
            if current == result:
                continue
            if current is None:
                is_new_module = result.module and coverage.modulepath == latest.modulepath
                counts = bool(is_new_module or result.is_benchmark or is_site_check(result.check))
            else:
                counts = is_later(coverage.run, latest.run) and ends_observation(current, latest, coverage)
            if counts:
                self._changes[result.key] = _carried_result(entry)
                self._take_toolkit(result, coverage)
                self._conclude_from_profile(self._result(result.key))

    def withdraw_proofs(self, ledger: Ledger) -> None:
        """Turns passes into `gpu-busy` on a GPU that has no valid proof left, as after a reboot.

        This happens only if a run after the latest full run found a busy GPU.
        """
        proofs = [entry for entry in ledger.observations if _is_proof(entry)]
        proved = {proof.coverage.address_of(proof.result.gpu) for proof in proofs}
        busy = self._newest_busy_result(ledger)
        if busy is None:
            return
        for result in self._latest.report.own:
            if result.check not in NEED_AN_IDLE_GPU or result.status is not Status.PASS or result.gpu is None:
                continue
            if self._latest.address_of(result.gpu) not in proved and result.key not in self._changes:
                where = {"module": result.module, "gpu": result.gpu, "parents": result.parents}
                self._changes[result.key] = Result.of(
                    result.check, Status.ERROR, Cause.GPU_BUSY, busy.message, **where
                )

    def add_observations(self, entries: Iterable[Entry]) -> None:
        """Adds the passes of other runs that are still valid.

        - A benchmark's pass lasts for one boot.
        - A proof is used while its GPU is busy.
        - An MPI's launch lines last until it is tried in a job again.
        """
        for entry in entries:
            result = entry.result
            if entry.coverage is self._latest or result.status is not Status.PASS:
                continue
            if self._can_use_pass(entry):
                self._changes[result.key] = _carried_result(entry)
                self._conclude_from_profile(self._result(result.key))

    def set_faults(self, entries: Iterable[Entry]) -> None:
        """Removes the latest run's faults that have ended, and adds the open faults of other runs."""
        latest = self._latest
        by_key: dict[Key, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_key[entry.result.key].append(entry)
        own_faults: dict[Key, list[Result]] = defaultdict(list)
        for fault in latest.faults:
            own_faults[fault.key].append(fault)
        for key in {**own_faults, **by_key}:
            open_faults = by_key[key]
            is_unchanged = all(entry.coverage is latest for entry in open_faults) and key not in self._changes
            if not (is_unchanged and len(open_faults) == len(own_faults[key])):
                self._changes[key] = self._with_faults(self._result(key), open_faults)

    def mark_unblocked_as_unchecked(self) -> None:
        """Turns a blocked result into an error if the fault that blocked it has ended.

        No run has checked its subject since, so the subject is not known to work.
        """
        if not self._changes:
            return
        for key in [*(problem.key for problem in self._latest.report.notable), *self._changes]:
            result = self._result(key)
            if result is None or result.status is not Status.BLOCKED or self._is_fault(result.blocked_by):
                continue
            if result.cause == Cause.GPU_BUSY:
                self._changes[key] = replace(result, status=Status.ERROR, blocked_by=None)
            else:
                self._changes[key] = _not_checked_since(result)

    def report(self) -> NodeReport:
        """Returns the report with the changes made.

        It keeps the latest full run's date, so that a partial run cannot make a stale node fresh.
        """
        report = self._latest.report
        own_changes, stack_changes = {}, []
        for key, result in self._changes.items():
            if key.module is not None and key.gpu is None:
                stack_changes.append((key, result))
            else:
                own_changes[key] = result
        own = _changed(report.own, own_changes)
        stack = (
            _changed_stack(ByIdentity(report.stack), tuple(stack_changes)) if stack_changes else report.stack
        )
        added = len(own) + len(stack.results) - len(report.own) - len(report.stack.results)
        toolkits = tuple(self._toolkits.values())
        return replace(report, own=own, stack=stack, toolkits=toolkits, planned=report.planned + added)

    def _result(self, key: Key) -> Result | None:
        return self._changes[key] if key in self._changes else self._latest.result(key)

    def _newest_busy_result(self, ledger: Ledger) -> Result | None:
        """Returns a result that reports a busy GPU, from the newest run after the latest full run."""
        for coverage in reversed(ledger.coverages):
            if not is_later(coverage.run, self._latest.run):
                continue
            for result in coverage.report.own:
                if is_busy(result):
                    return result
        return None

    def _can_use_pass(self, entry: Entry) -> bool:
        """Returns whether another run's pass may fill in for a check that the latest run could not do."""
        result = entry.result
        now = self._result(result.key)
        if result.check == Check.MPI_JOB:
            is_loaded = self._latest.load_of(result.module_id) is not None
            return is_loaded and (now is None or now.cause == Cause.NOT_RUN)
        if result.is_benchmark:
            return self._is_this_boot(entry) and (now is None or now.cause == Cause.GPU_BUSY)
        if now is None or now.cause != Cause.GPU_BUSY:
            return False
        is_current = self._is_this_boot(entry) or is_later(entry.coverage.run, self._latest.run)
        return is_current and self._has_the_same_toolkit(entry)

    def _is_fault(self, key: Key | None) -> bool:
        result = self._result(key) if key else None
        return result is not None and any(
            problem.status in (*FAULTS, Status.WAIVED) for problem in result.problems
        )

    def _is_this_boot(self, entry: Entry) -> bool:
        boot_id = self._latest.report.boot_id
        return bool(boot_id) and entry.coverage.report.boot_id == boot_id

    def _take_toolkit(self, result: Result, coverage: RunCoverage) -> None:
        for toolkit in coverage.report.toolkits:
            if toolkit.module_id == result.module_id:
                self._toolkits[toolkit.module_id] = toolkit

    def _has_the_same_toolkit(self, entry: Entry) -> bool:
        now = self._toolkits.get(entry.result.module_id)
        return now is not None and any(is_same_toolkit(now, then) for then in entry.coverage.report.toolkits)

    def _conclude_from_profile(self, proof: Result | None) -> None:
        """Turns into passes the checks that only waited for this profile, because the GPU was busy."""
        if proof is None or (proof.check, proof.status) != (Check.PROFILE, Status.PASS):
            return
        if Evidence.UNSUPPORTED in proof.evidence:
            return
        checks = [Check.GPU_CAN_BE_PROFILED]
        toolkit = self._latest.toolkit_in(proof.module_id)
        if toolkit and toolkit.default:
            checks.append(Check.DEFAULT_CUDA)
        for check in checks:
            waiting = self._result(Key(check, gpu=proof.gpu))
            if waiting and waiting.cause == Cause.GPU_BUSY:
                evidence = {Evidence.CARRIED_FROM: proof.carried_from}
                self._changes[waiting.key] = Result(check, Status.PASS, gpu=proof.gpu, evidence=evidence)

    def _with_faults(self, now: Result | None, entries: Sequence[Entry]) -> Result | None:
        """Returns the result with these open faults in place of its own. None if no problem is left."""
        faults = {}
        for entry in entries:  # If overlapping runs report the same fault, the newer copy is shown.
            fault = entry.result if entry.coverage is self._latest else _carried_result(entry)
            faults[fault.status, fault.cause, fault.message] = fault
        problems = list(faults.values())
        has_fault_of_this_boot = any(map(self._is_this_boot, entries))
        for problem in now.problems if now else ():
            is_replaced = problem.cause == Cause.GPU_BUSY and has_fault_of_this_boot
            if not (self._latest.is_lasting_fault(problem) or is_replaced):
                problems.append(problem)
        return Result.worst_of(problems) if problems else None


def _is_proof(entry: Entry) -> bool:
    return entry.result.check in PROBE_CHECKS and entry.result.status is Status.PASS


def _carried_result(entry: Entry) -> Result:
    result = entry.result
    tree = entry.coverage.tree_of(result) if result.module else None
    if not result.is_about_the_stack:
        return carried(result, entry.measured, tree)
    # Keep only the day, so that nodes of the same type still have equal results and share one stack.
    return _carried_and_shared(ByIdentity(result), f"{entry.measured[:10]}T00:00:00Z", tree)


def carried(result: Result, measured: str, tree: str | None = None) -> Result:
    """Returns the result, marked with when it was measured and which tree its module came from."""
    evidence = {**result.evidence, Evidence.CARRIED_FROM: measured}
    if tree:
        evidence[Evidence.TREE] = tree
    return replace(result, evidence=evidence)


def _not_checked_since(blocked: Result) -> Result:
    message = "not checked again since the fault that blocked it was fixed"
    where = {"module": blocked.module, "gpu": blocked.gpu, "parents": blocked.parents}
    unknown = Result.of(
        blocked.check, Status.ERROR, Cause.NOT_REACHED, message, remedy="run a full check", **where
    )
    return Result.worst_of([unknown, *blocked.problems[1:]])


def _changed(results: Iterable[Result], changes: _Changes) -> tuple[Result, ...]:
    by_key: dict[Key, Result | None] = {result.key: result for result in results}
    by_key.update(changes)
    return tuple(result for result in by_key.values() if result)


@lru_cache(maxsize=8192)
def _carried_and_shared(shared: ByIdentity[Result], measured: str, tree: str | None) -> Result:
    return carried(shared.value, measured, tree)


@lru_cache(maxsize=64)
def _changed_stack(
    shared: ByIdentity[StackResults], changes: tuple[tuple[Key, Result | None], ...]
) -> StackResults:
    return StackResults(_changed(shared.value.results, dict(changes)))
