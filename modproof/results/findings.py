"""Folds results into one entry per cause, over any number of nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from modproof.base.versions import natural_key
from modproof.results.causes import Scope
from modproof.results.model import FAULTS, Key, NodeReport, Report, Result, Status

_SHOWN = (*FAULTS, Status.WAIVED)


@dataclass(frozen=True)
class Instance:
    """One thing that is wrong, in the same way on each of its nodes."""

    message: str
    remedy: str
    modules: tuple[str, ...]
    gpus: tuple[int, ...]
    blocked: tuple[str, ...]  # Further modules that could not be checked because of it.
    reports: tuple[NodeReport, ...]
    example: Result

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(node.node for node in self.reports)


@dataclass(frozen=True)
class Finding:
    status: Status
    cause: str
    scope: Scope
    instances: tuple[Instance, ...]

    @property
    def nodes(self) -> list[str]:
        return sorted({node for instance in self.instances for node in instance.nodes}, key=natural_key)


_Heading = tuple[Status, str, Scope]
_Body = tuple[str, str, tuple[str, ...], tuple[int, ...], tuple[str, ...]]


def findings(report: Report) -> list[Finding]:
    """Worst first, and the node's own faults before the stack's."""
    nodes: dict[_Heading, dict[_Body, list[NodeReport]]] = defaultdict(lambda: defaultdict(list))
    examples: dict[tuple[_Heading, _Body], Result] = {}
    for alike in _alike(report.nodes):
        for heading, body, example in _instances(alike[0].notable):
            nodes[heading][body] += alike
            examples.setdefault((heading, body), example)
    found = []
    for heading, bodies in nodes.items():
        instances = (
            Instance(*body, tuple(reports), examples[heading, body]) for body, reports in bodies.items()
        )
        found.append(Finding(*heading, tuple(instances)))
    return sorted(found, key=lambda each: (_SHOWN.index(each.status), each.scope.value, each.cause))


def _alike(nodes: Iterable[NodeReport]) -> Iterable[list[NodeReport]]:
    groups: dict[object, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        own = tuple(
            (each.key, each.status, each.cause, each.scope, each.message, each.remedy, each.blocked_by)
            for each in node.own
            if each.status is not Status.PASS
        )
        groups[id(node.stack), own].append(node)
    return groups.values()


def _instances(results: Iterable[Result]) -> Iterable[tuple[_Heading, _Body, Result]]:
    blocked: dict[Key | None, set[str]] = defaultdict(set)
    same: dict[tuple[_Heading, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.status is Status.BLOCKED and result.module:
            blocked[result.blocked_by].add(result.module)
        elif result.status in _SHOWN:
            heading = (result.status, result.cause or result.check, result.scope)
            same[heading, result.message, result.remedy].append(result)
    for (heading, message, remedy), group in same.items():
        modules = {each.module for each in group if each.module}
        gpus = tuple(sorted({each.gpu for each in group if each.gpu is not None}))
        behind = {module for each in group for module in blocked.get(each.key, ())} - modules
        yield heading, (message, remedy, _sorted(modules), gpus, _sorted(behind)), group[0]


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=natural_key))
