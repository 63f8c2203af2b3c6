"""Builds the table of all modules over many nodes: each module's state, and the GPUs that it runs on."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from modproof.config.gpu_fit import Runs
from modproof.config.inventory import short_model
from modproof.results.causes import EXEMPTIONS, Cause
from modproof.results.check_ids import Check
from modproof.results.module_id import ModuleId, in_order
from modproof.results.modules import ModuleRecord, records_of, were_links_checked
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Result, Status, unwaived


class State(str, Enum):
    """The state of a module. If nodes differ, the state that is listed first counts."""

    BROKEN = "broken"
    WARNING = "works, with a warning"
    RUNS = "runs"
    LINKS = "loads and links"
    LOADS = "loads"
    RESTRICTED = "restricted"
    NOT_CHECKED = "not checked"


WORKING = (State.WARNING, State.RUNS, State.LINKS, State.LOADS)


@dataclass
class ModuleRow:
    """One module, over all the nodes that have it."""

    record: ModuleRecord
    nodes: dict[State, list[str]] = field(default_factory=lambda: defaultdict(list))
    problems: dict[Cause, Result] = field(default_factory=dict)  # One for each cause.
    gpus: dict[str, str] = field(default_factory=dict)  # Whether its GPU code runs, by GPU model.
    launch_lines: list[str] = field(default_factory=list)  # The MPI commands that worked on any node.

    @property
    def state(self) -> State:
        """The worst state on any node."""
        return next(state for state in State if state in self.nodes)

    @property
    def broken_only_on(self) -> list[str]:
        """The nodes on which the module is broken, if it works on other nodes."""
        works_somewhere = any(state in self.nodes for state in WORKING)
        return self.nodes.get(State.BROKEN, []) if works_somewhere else []


def module_table(nodes: Iterable[NodeReport]) -> list[ModuleRow]:
    """Returns a row for each module, sorted by name and version."""
    alike = defaultdict(list)
    for node in nodes:
        alike[id(node.stack)].append(node)
    rows: dict[ModuleId, ModuleRow] = {}
    for group in alike.values():
        names = [node.node for node in group]
        for module_id, record in records_of(group[0].stack).items():
            row = rows.setdefault(module_id, ModuleRow(record))
            row.nodes[_state_of(record, group[0])] += names
            row.launch_lines += [line for line in record.launch_lines if line not in row.launch_lines]
            for model, runs in record.gpu_code.runs.items():
                row.gpus[model] = min(runs, row.gpus.get(model, runs), key=_best_first)
            for problem in record.problems:
                if problem.cause and problem.status in (*FAULTS, Status.WAIVED, Status.BLOCKED):
                    row.problems.setdefault(problem.cause, problem)
    for group in alike.values():
        _add_kernels_that_ran(group, rows)
    return [rows[module_id] for module_id in in_order(rows)]


def count_states(nodes: Iterable[NodeReport]) -> Counter[State]:
    """Counts the modules in each state. A module with a warning counts as `runs`, `links` or `loads`."""
    proved: dict[ModuleId, State] = {}
    for node in one_node_per_stack(nodes):
        for module_id, record in records_of(node.stack).items():
            state = _state_of(record, node)
            state = _how_far_proved(record, node) if state is State.WARNING else state
            proved[module_id] = min(state, proved.get(module_id, state), key=list(State).index)
    return Counter(proved.values())


def one_node_per_stack(nodes: Iterable[NodeReport]) -> list[NodeReport]:
    """Returns one node of each group that shares a stack, so that the stack is read only once."""
    return list({id(node.stack): node for node in nodes}.values())


def _best_first(runs: str) -> int:
    known = [member.value for member in Runs]
    return known.index(runs) if runs in known else len(known)


def _state_of(record: ModuleRecord, node: NodeReport) -> State:
    statuses = {_status_behind(problem, node) for problem in record.problems}
    if Status.FAIL in statuses:
        return State.BROKEN
    if any(problem.cause in EXEMPTIONS for problem in record.problems):
        return State.RESTRICTED
    if Status.ERROR in statuses or record.was_skipped:
        return State.NOT_CHECKED
    if Status.WARN in statuses:
        return State.WARNING
    return _how_far_proved(record, node)


def _how_far_proved(record: ModuleRecord, node: NodeReport) -> State:
    if record.module_id in node.stack.modules_that_ran:
        return State.RUNS
    was_seen = were_links_checked(node) and record.module_id not in node.stack.modules_only_loaded
    return State.LINKS if was_seen else State.LOADS


def _status_behind(problem: Result, node: NodeReport) -> Status:
    """Returns the problem's status before waivers. A blocked result gets FAIL or ERROR.

    It is FAIL if a failure of the stack blocks it. A module that a fault of the node blocks is not known to
    be broken.
    """
    if problem.status is Status.BLOCKED:
        blocker = node.stack.by_key.get(problem.blocked_by) if problem.blocked_by else None
        return Status.FAIL if blocker and unwaived(blocker).status is Status.FAIL else Status.ERROR
    return unwaived(problem).status


def _add_kernels_that_ran(nodes: Sequence[NodeReport], rows: dict[ModuleId, ModuleRow]) -> None:
    """Marks a toolkit as running natively on each GPU model on which its probe kernel passed."""
    ran = set()
    for node in nodes:
        models = node.gpu_models
        for result in node.own:
            if result.check == Check.KERNEL and result.status is Status.PASS and result.gpu in models:
                ran.add((result.module_id, models[result.gpu]))
    for module_id, model in ran:
        if row := rows.get(module_id):
            row.gpus[short_model(model)] = Runs.NATIVELY.value
