"""The two summary cards at the top of the HTML report, and its table of modules."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base import nodesets
from modproof.base.text import counted, one_line, some
from modproof.compliance.summary.health import node_health, software_health
from modproof.compliance.summary.module_table import WORKING, ModuleRow, State
from modproof.render.module_cells import gpus_text, load_line, state_text
from modproof.render.wording import is_about_busy_gpus
from modproof.results.causes import Scope
from modproof.results.findings import Finding
from modproof.results.report import NodeReport
from modproof.results.result import FAULTS, Status
from modproof.results.verdict import worst

_WORDS = {
    Status.PASS: "healthy",
    Status.WARN: "warnings",
    Status.FAIL: "faults",
    Status.ERROR: "not known",
    Status.NOT_APPLICABLE: "no fault, not all proved",
}
_NODE_WORDS = {
    Status.FAIL: "with a fault",
    Status.ERROR: "not known",
    Status.WARN: "with a warning",
    Status.NOT_APPLICABLE: "busy and not yet proved",
}
_CLASSES = {State.BROKEN: "fail", State.WARNING: "warn", State.RESTRICTED: "na", State.NOT_CHECKED: "na"}


@dataclass(frozen=True)
class Card:
    """A summary card. The report has one for the nodes and one for the software."""

    name: str
    status: str
    word: str
    headline: str
    lines: list[str]


@dataclass(frozen=True)
class ModuleLine:
    """One row of the table of modules."""

    name: str
    mark: str  # Whether it is the default or hidden, and its parents.
    status: str
    state: str
    causes: str
    gpus: str
    load: str
    description: str


def node_card(nodes: Sequence[NodeReport], found: Sequence[Finding]) -> Card:
    """Returns the card for the health of the nodes. Faults of the software do not count."""
    names = defaultdict(list)
    for node in nodes:
        names[node_health(node)].append(node.node)
    status = worst(names) if nodes else Status.ERROR
    if status is Status.PASS and names[Status.NOT_APPLICABLE]:
        status = Status.NOT_APPLICABLE
    found = [finding for finding in found if not is_about_busy_gpus(finding)]
    lines = []
    for fault, words in _NODE_WORDS.items():
        if names[fault]:
            causes = [str(each.cause) for each in found if (each.status, each.scope) == (fault, Scope.NODE)]
            line = f"{len(names[fault]):,} {words}: {one_line(nodesets.fold(names[fault]), 60)}"
            lines.append(f"{line} ({some(causes, 2)})" if causes else line)
    lines += _waived(found, Scope.NODE)
    headline = f"{len(names[Status.PASS]):,} of {counted(len(nodes), 'node')} healthy"
    return Card("Nodes", status.value, _WORDS[status], headline, lines)


def software_card(nodes: Sequence[NodeReport], found: Sequence[Finding], rows: Sequence[ModuleRow]) -> Card:
    """Returns the card for the health of the stack. Faults of single nodes do not count."""
    status = software_health(nodes)
    states = Counter(row.state for row in rows)
    working = sum(states[state] for state in WORKING)
    headline = f"{working:,} of {counted(len(rows), 'module')} work" if rows else "no module was checked"
    nouns = {Status.FAIL: "open fault", Status.ERROR: "error", Status.WARN: "warning"}
    faults = {fault: _instances(found, fault, Scope.STACK) for fault in FAULTS}
    lines = [
        *_lines_on_module_states(states),
        ", ".join(counted(faults[fault], noun) for fault, noun in nouns.items() if faults[fault]),
        *_waived(found, Scope.STACK),
    ]
    if rows and status is Status.ERROR and not faults[Status.ERROR]:
        lines.append("no node has checked the whole stack recently")
    word = "no new fault" if status is Status.PASS and states[State.BROKEN] else _WORDS[status]
    return Card("Software", status.value, word, headline, list(filter(None, lines)))


def _lines_on_module_states(states: Counter[State]) -> list[str]:
    """Counts the modules that are not known to work, and those that were only loaded."""
    not_working = (State.BROKEN, State.RESTRICTED, State.NOT_CHECKED)
    lines = [", ".join(f"{states[state]:,} {state.value}" for state in not_working if states[state])]
    if states[State.LOADS]:
        lines.append(f"{states[State.LOADS]:,} only load, and none of their files was checked")
    return lines


def module_line(row: ModuleRow) -> ModuleLine:
    """Returns the table's cells for one module."""
    record, status = row.record, _CLASSES.get(row.state, "pass")
    causes = []
    for cause, problem in row.problems.items():
        blocker = problem.blocked_by.module if problem.blocked_by else None
        waived = " (waived)" if problem.status is Status.WAIVED else ""
        causes.append(f"{cause} of {blocker}" if blocker not in (None, record.name) else f"{cause}{waived}")
    marks = {
        "hidden": record.hidden,
        "default": record.default,
        f"under {' + '.join(record.parents)}": record.parents,
    }
    mark = ", ".join(word for word, applies in marks.items() if applies)
    cells = (state_text(row), ", ".join(causes), gpus_text(row), load_line(record), record.description)
    return ModuleLine(record.name, mark, status, *cells)


def _instances(found: Sequence[Finding], status: Status, scope: Scope) -> int:
    return sum(len(each.instances) for each in found if (each.status, each.scope) == (status, scope))


def _waived(found: Sequence[Finding], scope: Scope) -> list[str]:
    number = _instances(found, Status.WAIVED, scope)
    return [f"{counted(number, 'known fault')} waived"] if number else []
