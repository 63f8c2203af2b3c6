"""Hides secrets in results and reports."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from modproof.base.redaction import Secrets
from modproof.results.check_ids import is_site_check
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport
from modproof.results.result import Result
from modproof.results.stack_results import StackResults

# This evidence is not filtered. It holds only names, paths and figures that modproof compares later.
_FACTS = frozenset(
    [
        Evidence.COMPONENTS,
        Evidence.COUNTED,
        Evidence.DEPENDENCIES,
        Evidence.FIGURES,
        Evidence.LINKED,
        Evidence.LOADS,
        Evidence.LOST_MOUNTS,
        Evidence.MISSED_LIMITS,
        Evidence.MODULEPATH,
        Evidence.NCU,
        Evidence.REAL_ROOT,
        Evidence.RESOLVED,
        Evidence.ROOT,
        Evidence.RUNS,
        Evidence.TREE,
        Evidence.UNPINNED,
    ]
)


class Redactor:
    """Hides secrets in any number of reports. What several nodes share is filtered once, and stays shared."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        # These map an object's id() to the original and the filtered object. The original is kept so that
        # Python cannot reuse its id.
        self._results: dict[int, tuple[Result, Result]] = {}
        self._stacks: dict[int, tuple[StackResults, StackResults]] = {}

    def node(self, node: NodeReport) -> NodeReport:
        """Returns the report without secrets. It is the same object if it had none."""
        own, stack = tuple(map(self.result, node.own)), self._stack(node.stack)
        return node if own == node.own and stack is node.stack else replace(node, own=own, stack=stack)

    def result(self, result: Result) -> Result:
        """Returns the result without secrets in its message, its remedy and its evidence."""
        if id(result) not in self._results:
            self._results[id(result)] = result, self._filtered(result)
        return self._results[id(result)][1]

    def _stack(self, stack: StackResults) -> StackResults:
        if id(stack) not in self._stacks:
            results = tuple(map(self.result, stack.results))
            self._stacks[id(stack)] = stack, stack if results == stack.results else StackResults(results)
        return self._stacks[id(stack)][1]

    def _filtered(self, result: Result) -> Result:
        message = result.message and self._secrets.hide(result.message)
        remedy = result.remedy and self._secrets.hide(result.remedy)
        evidence = self._evidence_of(result)
        if (message, remedy, evidence) == (result.message, result.remedy, result.evidence):
            return result
        return replace(result, message=message, remedy=remedy, evidence=evidence)

    def _evidence_of(self, result: Result) -> dict[str, Any]:
        if is_site_check(result.check):  # A site's check may use any key for anything.
            evidence: dict[str, Any] = self._secrets.hide_in(result.evidence)
        else:
            hide_in = self._secrets.hide_in
            evidence = {
                key: value if key in _FACTS else hide_in(value) for key, value in result.evidence.items()
            }
        others = result.evidence.get(Evidence.OTHER_PROBLEMS)
        if isinstance(others, list):
            evidence[Evidence.OTHER_PROBLEMS] = list(map(self._other_problem, others))
        return evidence

    def _other_problem(self, other: Any) -> Any:
        """Filters one entry of `other_problems`.

        Its status, scope and cause are not filtered, even if a password happens to be the same word.
        """
        hidden = self._secrets.hide_in(other)
        if not isinstance(other, dict):
            return hidden
        return {**hidden, **{key: other[key] for key in ("status", "scope", "cause") if key in other}}
