"""Compares what runs recorded with today's site file, using the same rules as the checks.

A run may have been made with another site file, or with none. This code only adds faults. A fault that a run
found stays open until the node is checked again.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from modproof.compliance.open_faults.ledger import Ledger
from modproof.config import expectations
from modproof.config.expectations import CounterAccess, CpuProfiling
from modproof.config.inventory import sm_of
from modproof.config.site import NodeSettings, Site
from modproof.config.support import Abilities, rule_objection
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.report import Gpu, NodeReport
from modproof.results.result import Result, Status, unwaived
from modproof.results.stack_results import StackResults

_FAILED = (Status.FAIL, Status.ERROR, Status.WAIVED, Status.BLOCKED)


class Policy:
    """The expectations of one site file."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._by_stack: dict[int, tuple[StackResults, list[Result]]] = {}

    def problems(self, node: NodeReport, ledger: Ledger) -> list[Result]:
        """Returns a result for each expectation that the node misses, unless the run reported it already.

        `node` is the merged report of the ledger. Modules and profiles are judged by the last run that
        checked them.
        """
        if not self._site.text:
            return []
        expected = self._site.node(node.node)
        found = []
        if node.covers_the_node:
            found += [
                *_gpu_faults(node, expected),
                *_counter_faults(node, expected),
                *_cpu_faults(node, expected),
            ]
            found += _driver_faults(node, expected)
        found += self._rule_faults(ledger, expected)
        listing = ledger.last_stack_listing
        if listing and listing.report.complete and not listing.report.may_lack_modules:
            found += self._module_faults(node if listing is ledger.latest else listing.report)
        if not found:
            return []
        reported = {
            (problem.status, problem.cause, problem.module, problem.gpu)
            for problem in _unwaived_problems(node)
        }
        by_key: dict[object, list[Result]] = {}
        for problem in found:
            if self._site.skips.why(problem.check):
                continue
            if (problem.status, problem.cause, problem.module, problem.gpu) not in reported:
                by_key.setdefault(problem.key, []).append(problem)
        return [Result.worst_of(problems) for problems in by_key.values()]

    def _rule_faults(self, ledger: Ledger, expected: NodeSettings) -> list[Result]:
        """Returns a fault for each GPU that profiled only with toolkits that today's rules forbid."""
        if not self._site.rules or not expectations.wants_profiling(expected):
            return []
        found = []
        for node, gpu in ledger.last_profiles():
            reasons = self._why_each_proof_is_forbidden(node, gpu)
            if reasons and all(reasons):
                problem = expectations.unprofilable_gpu_problem(gpu.model, reasons)
                found += _results(Check.POLICY_RULES, [problem], gpu=gpu.index)
        return found

    def _why_each_proof_is_forbidden(self, node: NodeReport, gpu: Gpu) -> list[str]:
        """Returns, for each toolkit that profiled on the GPU, the rule against it or an empty text."""
        proved = {
            result.module_id
            for result in node.own
            if (result.check, result.gpu, result.status) == (Check.PROFILE, gpu.index, Status.PASS)
        }
        sm = sm_of(gpu.compute_capability or "")
        reasons = []
        for toolkit in node.toolkits:
            if toolkit.module_id in proved:
                objection = rule_objection(Abilities(toolkit.cuda, toolkit.ncu), sm, self._site.rules)
                reasons.append(f"{toolkit.module}: {objection.reason}" if objection else "")
        return reasons

    def _module_faults(self, node: NodeReport) -> list[Result]:
        if not self._site.modules:
            return []
        # Nodes of the same type share one stack. The cache keeps the stack alive, so that no other object
        # gets its id.
        if id(node.stack) not in self._by_stack:
            self._by_stack[id(node.stack)] = (node.stack, self._stack_faults(node.stack))
        found = list(self._by_stack[id(node.stack)][1])
        for toolkit in node.toolkits:
            expected = self._site.module(toolkit.module)
            where = {"module": toolkit.module, "parents": toolkit.parents}
            found += _results(Check.POLICY_NCU, expectations.ncu_problems(expected, toolkit.ncu), **where)
            if toolkit.kind == "cuda":
                found += _results(
                    Check.POLICY_CUDA, expectations.cuda_problems(expected, toolkit.cuda), **where
                )
            # Runs of earlier releases recorded the root only for toolkits.
            roots = _results(
                Check.POLICY_ROOT,
                expectations.root_problems(expected, toolkit.root, toolkit.real_root),
                **where,
            )
            found += [result for result in roots if result not in found]
        return found

    def _stack_faults(self, stack: StackResults) -> list[Result]:
        found = []
        judged_by_the_run = {result.module for result in stack.results if result.check == Check.REQUIRED}
        for name in self._site.required_modules():
            if name not in judged_by_the_run:
                problems = expectations.required_module_problems(exists=name in stack.names)
                found += _results(Check.POLICY_REQUIRED, problems, module=name)
        for result in stack.results:
            if result.check == Check.PATHS and result.module:
                root, real_root = result.evidence.get(Evidence.ROOT), result.evidence.get(Evidence.REAL_ROOT)
                problems = expectations.root_problems(self._site.module(result.module), root, real_root)
                found += _results(Check.POLICY_ROOT, problems, module=result.module, parents=result.parents)
        return found


def _gpu_faults(node: NodeReport, expected: NodeSettings) -> list[Result]:
    if _has_failed(node, Check.GPUS):
        return []
    problems = expectations.gpu_problems(expected, node.gpus)
    missing = expectations.count_missing_gpus(expected, node.gpus)
    return _results(Check.POLICY_GPUS, problems, evidence={Evidence.MISSING_GPUS: missing})


def _driver_faults(node: NodeReport, expected: NodeSettings) -> list[Result]:
    return _results(Check.POLICY_DRIVER, expectations.driver_problems(expected, node.driver))


def _counter_faults(node: NodeReport, expected: NodeSettings) -> list[Result]:
    seen = _evidence_of(node, Check.COUNTERS)
    if not isinstance(seen.get(Evidence.OPEN), bool):
        return []
    access = CounterAccess(
        seen[Evidence.OPEN],
        seen.get(Evidence.OPEN_IN_DRIVER),
        seen.get(Evidence.OPEN_AFTER_REBOOT),
        seen.get(Evidence.SET_BY),
    )
    # If the run failed on closed counters, its own result says better why they are closed.
    if not access.open and _has_failed(node, Check.COUNTERS):
        return []
    return _results(Check.POLICY_COUNTERS, expectations.counter_problems(expected, access))


def _cpu_faults(node: NodeReport, expected: NodeSettings) -> list[Result]:
    seen = _evidence_of(node, Check.CPU_SAMPLING)
    if Evidence.CPU_SAMPLING not in seen:
        return []
    cpu = CpuProfiling(
        seen[Evidence.CPU_SAMPLING],
        seen.get(Evidence.CPU_COUNTERS, False),
        seen.get(Evidence.PARANOID),
        seen.get(Evidence.EVENTS_ON_OFFER),
    )
    return _results(Check.POLICY_CPU, expectations.cpu_problems(expected, cpu))


def _results(check: str, problems: Iterable[Problem], **where: Any) -> list[Result]:
    return [Result.of(check, problem.status, problem.cause, problem.message, **where) for problem in problems]


def _evidence_of(node: NodeReport, check: str) -> dict[str, Any]:
    for result in node.own:
        if result.check == check:
            return result.evidence
    return {}


def _has_failed(node: NodeReport, *checks: str) -> bool:
    return any(result.check in checks and result.status in _FAILED for result in node.own)


def _unwaived_problems(node: NodeReport) -> list[Result]:
    return [unwaived(problem) for problem in node.notable]
