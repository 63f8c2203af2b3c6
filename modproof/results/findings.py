"""Groups the problems of any number of nodes into one finding for each cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from modproof.base.text import some
from modproof.base.versions import natural_key
from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.check_ids import is_site_check
from modproof.results.module_id import ModuleId, in_order
from modproof.results.report import NodeReport, Report
from modproof.results.result import FAULTS, Key, Result, Status

_SHOWN = (*FAULTS, Status.WAIVED)


@dataclass(frozen=True)
class Instance:
    """One thing that is wrong, in the same way on each of its nodes."""

    site_check: str | None  # The id of a site's check. Such checks share their causes, so the id is needed.
    message: str
    own_remedy: str | None  # None if the fix is the usual one for the cause.
    modules: tuple[str, ...]
    module_ids: tuple[ModuleId, ...]  # The same modules, once for each set of parents that has the problem.
    gpus: tuple[int, ...]
    blocked: tuple[str, ...]  # Further modules that could not be checked because of this problem.
    last_seen: str | None  # The day of the run that found it, unless that is the node's last full run.
    reports: tuple[NodeReport, ...]
    example: Result

    @property
    def remedy(self) -> str:
        """The fix for this problem."""
        return self.remedy_for(some(self.modules))

    def remedy_for(self, modules: str) -> str:
        """Returns the fix. If it is the usual fix for the cause, it names these modules."""
        if self.own_remedy is None:
            return CAUSES[self.example.cause_or_check].remedy_for(modules)
        return self.own_remedy

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """The names of its nodes."""
        return tuple(node.node for node in self.reports)


@dataclass(frozen=True)
class Finding:
    """All the problems that have one status, cause and scope."""

    status: Status
    cause: Cause
    scope: Scope
    instances: tuple[Instance, ...]

    @property
    def nodes(self) -> list[str]:
        """The names of all nodes that have any of these problems."""
        names: set[str] = set()
        for instance in self.instances:
            names.update(instance.nodes)
        return sorted(names, key=natural_key)


class _Heading(NamedTuple):
    status: Status
    cause: Cause
    scope: Scope


class _Details(NamedTuple):
    site_check: str | None
    message: str
    own_remedy: str | None
    modules: tuple[str, ...]
    module_ids: tuple[ModuleId, ...]
    gpus: tuple[int, ...]
    blocked: tuple[str, ...]
    last_seen: str | None


def findings(report: Report) -> list[Finding]:
    """Returns the report's findings, the worst first. Faults of the node come before those of the stack."""
    nodes: dict[_Heading, dict[_Details, list[NodeReport]]] = defaultdict(dict)
    examples: dict[tuple[_Heading, _Details], Result] = {}
    for alike in _with_the_same_problems(report.nodes):
        for heading, details, example in _merged(alike[0].notable):
            nodes[heading].setdefault(details, []).extend(alike)
            examples.setdefault((heading, details), example)
    found = []
    for heading, nodes_by_details in nodes.items():
        instances = [
            Instance(*details, tuple(reports), examples[heading, details])
            for details, reports in nodes_by_details.items()
        ]
        found.append(Finding(*heading, tuple(instances)))
    return sorted(
        found, key=lambda finding: (_SHOWN.index(finding.status), finding.scope.value, finding.cause)
    )


def _with_the_same_problems(nodes: Iterable[NodeReport]) -> Iterable[list[NodeReport]]:
    """Groups the nodes that have exactly the same problems, so that each group is processed once."""
    groups: dict[object, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        own = tuple(
            (
                problem.key,
                problem.status,
                problem.cause,
                problem.scope,
                problem.message,
                problem.remedy,
                problem.blocked_by,
                _last_seen(problem),
            )
            for problem in node.own_notable
        )
        groups[id(node.stack), own].append(node)
    return groups.values()


def _merged(problems: Iterable[Result]) -> Iterator[tuple[_Heading, _Details, Result]]:
    """Yields one node's problems. Those that differ only in their module or GPU are yielded as one."""
    blocked_modules: dict[Key | None, set[str]] = defaultdict(set)
    groups: dict[tuple[_Heading, str | None, str, str | None, str | None], list[Result]] = defaultdict(list)
    for problem in problems:
        if problem.status is Status.BLOCKED and problem.module:
            blocked_modules[problem.blocked_by].add(problem.module)
        elif problem.status in _SHOWN:
            heading = _Heading(problem.status, problem.cause_or_check, problem.scope)
            site_check = problem.check if is_site_check(problem.check) else None
            remedy = _own_remedy(problem)
            groups[heading, site_check, problem.message, remedy, _last_seen(problem)].append(problem)
    for (heading, site_check, message, remedy, last_seen), group in groups.items():
        modules = {problem.module for problem in group if problem.module}
        gpus = sorted({problem.gpu for problem in group if problem.gpu is not None})
        blocked = set()
        for problem in group:
            # The modules that a check blocks are listed once, with the check's worst problem.
            blocked |= blocked_modules.pop(problem.key, set())
        details = _Details(
            site_check,
            message,
            remedy,
            _sorted(modules),
            tuple(in_order({problem.module_id for problem in group if problem.module})),
            tuple(gpus),
            _sorted(blocked - modules),
            last_seen,
        )
        yield heading, details, group[0]


def _own_remedy(problem: Result) -> str | None:
    """Returns the problem's fix, or None if that is the catalogue's usual fix for its cause.

    The usual fix names the module, so its text differs between problems that belong together. A result
    stores only the text of its fix, so the texts are compared. If an earlier release worded the usual fix
    differently, its stored results are shown with that wording, as a fix of their own.
    """
    usual = problem.description
    return None if usual and problem.remedy == usual.remedy_for(problem.module) else problem.remedy


def _last_seen(problem: Result) -> str | None:
    return problem.carried_from[:10] if problem.carried_from else None


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=natural_key))
