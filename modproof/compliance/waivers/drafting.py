"""Drafts as few waivers as possible that cover a report's faults, and that would cover no new fault."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Optional

from modproof.base import nodesets
from modproof.base.patterns import literal
from modproof.base.versions import natural_key
from modproof.compliance.waivers.applying import as_measured
from modproof.compliance.waivers.extent import DRAIN, extent_of
from modproof.config.values import NodeSetText
from modproof.config.waivers import Severity, Waiver
from modproof.results.causes import CAUSES, NOT_LOOKED_AT, Cause, Scope
from modproof.results.check_ids import SAME_CHECK_IN_A_RUN, Check, is_site_check
from modproof.results.modules import distinct_stacks
from modproof.results.report import NodeReport, Report
from modproof.results.result import FAULTS, Result, Status

_Blocked = dict[tuple[Optional[str], Optional[Cause]], set[str]]


@dataclass(frozen=True)
class Draft:
    """The drafted waivers, and the causes that get no waiver, each with its nodes."""

    waivers: list[Waiver]
    not_found_out: dict[Cause, set[str]]
    draining: dict[Cause, set[str]]


@dataclass(frozen=True)
class _Fault:
    """The properties of a fault that a waiver can name."""

    cause: Cause
    severity: Severity
    check: str | None
    message: str | None
    is_node_fault: bool
    extent: tuple[tuple[str, int], ...]
    module: str | None = None
    parents: tuple[str, ...] | None = None
    gpus: tuple[int, ...] = ()


def draft_waivers(
    report: Report, reason: str, until: date, owner: str | None, *, with_draining: bool = False
) -> Draft:
    """Returns waivers for the faults that no waiver covers yet.

    A fault that drains a node gets a waiver only if `with_draining` is set.
    """
    nodes_of: dict[_Fault, list[NodeReport]] = defaultdict(list)
    not_found_out, draining = defaultdict(set), defaultdict(set)
    by_stack: dict[int, list[_Fault]] = {}  # Nodes of the same type share one stack.
    for node in report.nodes:
        if id(node.stack) not in by_stack:
            by_stack[id(node.stack)] = _faults_of(node.stack.results, node)
        for fault in (*_faults_of(node.own, node), *by_stack[id(node.stack)]):
            if DRAIN in dict(fault.extent) and not with_draining:
                draining[fault.cause].add(node.node)
            else:
                nodes_of[fault].append(node)
        for problem in node.notable:
            if problem.status in FAULTS and not _can_be_accepted(problem):
                not_found_out[problem.cause_or_check].add(node.node)

    modules_of: dict[tuple[_Fault, NodeSetText | None], list[str]] = defaultdict(list)
    for fault, nodes in nodes_of.items():
        kind = replace(fault, module=None), _node_set(fault, nodes, report)
        modules_of[kind] += [fault.module] if fault.module else []
    blocked = _blocked_by_each_fault(report)
    waivers = []
    for (fault, node_set), modules in modules_of.items():
        names = sorted(set(modules), key=natural_key)
        waivers.append(
            Waiver(
                reason,
                until,
                modules=tuple(map(literal, names)),
                nodes=node_set,
                cause=fault.cause,
                check=fault.check,
                parents=fault.parents,
                gpus=fault.gpus,
                message=fault.message,
                blocks=_blocks_to_name(fault, names, blocked),
                extent=dict(fault.extent),
                severity=fault.severity,
                owner=owner,
            )
        )
    return Draft(sorted(waivers, key=lambda waiver: str(waiver.cause)), not_found_out, draining)


def _blocked_by_each_fault(report: Report) -> _Blocked:
    """Returns the modules that each fault blocks, by the fault's module and cause."""
    blocked: _Blocked = defaultdict(set)
    for stack in distinct_stacks(report.nodes):
        for problem in stack.notable:
            blocked[problem.module, problem.cause].update(stack.blocked_by.get(problem.key, ()))
    return blocked


def _blocks_to_name(fault: _Fault, modules: Sequence[str], blocked: _Blocked) -> tuple[str, ...] | None:
    """Returns the waiver's `blocks`: the other modules that the fault blocks. None if it cannot block any."""
    if not modules or fault.severity is Severity.WARN:
        return None
    others: set[str] = set()
    for name in modules:
        others |= blocked[name, fault.cause]
    return tuple(map(literal, sorted(others.difference(modules), key=natural_key)))


def _can_be_accepted(problem: Result) -> bool:
    """Returns whether a waiver can be drafted for this problem.

    A module that hangs is a known fault. A silent node or a busy GPU only means that nothing was found out.
    """
    if problem.cause not in CAUSES:
        return False
    if problem.status is not Status.ERROR:
        return True
    is_specific = problem.is_about_the_stack or is_site_check(problem.check)
    return is_specific and problem.cause not in NOT_LOOKED_AT


def _faults_of(results: Iterable[Result], node: NodeReport) -> list[_Fault]:
    problems_of: dict[_Fault, list[Result]] = defaultdict(list)
    for result in results:
        measured = [as_measured(problem) for problem in result.problems]
        for problem, as_found in zip(result.problems, measured):
            if problem.status in FAULTS and _can_be_accepted(problem):
                problems_of[_fault_of(as_found, measured, node)].append(problem)
    faults = []
    for fault, alike in problems_of.items():
        gpus = {problem.gpu for problem in alike if problem.gpu is not None}
        if gpus != set(node.gpu_models):
            fault = replace(fault, gpus=tuple(sorted(gpus)))
        faults += [replace(fault, parents=parents) for parents in _parents_to_name(alike, node)]
    return faults


def _fault_of(problem: Result, result_problems: Sequence[Result], node: NodeReport) -> _Fault:
    extent = extent_of(problem, result_problems, node)
    needs_its_check = problem.module is None or is_site_check(problem.check)
    return _Fault(
        problem.cause_or_check,
        Severity(problem.status.value),
        SAME_CHECK_IN_A_RUN.get(problem.check, problem.check) if needs_its_check else None,
        # Only the message says which default is broken.
        literal(problem.message) if problem.check == Check.DEFAULTS else None,
        problem.scope is Scope.NODE,
        tuple(sorted(extent.items())),
        problem.module,
    )


def _parents_to_name(alike: Sequence[Result], node: NodeReport) -> list[tuple[str, ...] | None]:
    """Returns the `parents` of each waiver for this fault, or `[None]` for one waiver without that key.

    Parents are named only if the module also exists under other parents, and lacks the fault there.
    """
    faulty = dict.fromkeys(problem.parents for problem in alike)
    works_elsewhere = any(
        name == alike[0].module and parents not in faulty for name, parents in node.stack.modules
    )
    return list(faulty) if works_elsewhere else [None]


def _node_set(fault: _Fault, nodes: Sequence[NodeReport], report: Report) -> NodeSetText | None:
    """Returns the nodes that the waiver must name, or None if it is for all nodes.

    A fault of the stack that every node shows will show on a new node too, so its waiver names no nodes.
    """
    names = {node.node for node in nodes}
    if not fault.is_node_fault and not any(
        node.node not in names and _could_show(fault, node) for node in report.nodes
    ):
        return None
    return NodeSetText(nodesets.fold(names))


def _could_show(fault: _Fault, node: NodeReport) -> bool:
    return fault.module in node.stack.names if fault.module else not node.is_silent
