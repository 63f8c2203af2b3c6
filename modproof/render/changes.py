"""Describes what has changed between runs, as text and as JSON."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from modproof.base import nodesets
from modproof.base.records import to_data
from modproof.base.text import counted
from modproof.compliance.changes.comparison import Comparison
from modproof.compliance.changes.differences import Difference, Kind
from modproof.compliance.changes.faults import BROKE, FIXED, WAIVED, Change
from modproof.render.brevity import INDENT, Brevity, more
from modproof.render.wording import beyond_its_waiver
from modproof.results.findings import Finding, Instance

_MAX_ITEMS = 24
_MAX_LISTED_SINGLY = 3
_ABOUT_NODES = {Kind.NODE_GONE: "no longer in the report", Kind.NODE_NEW: "not in the report before"}


class Item(NamedTuple):
    """One change, in words."""

    kind: str
    line: str
    change: Change | None = None


def items_of(comparison: Comparison, brevity: Brevity) -> list[Item]:
    """Returns the changes in the order in which they are shown.

    A mass disappearance of modules comes first, then new faults, then the other differences, and last the
    faults that were fixed or waived.
    """
    mass = [found for found in comparison.differences if found.is_mass_disappearance]
    others = [found for found in comparison.differences if not found.is_mass_disappearance]
    faults: dict[str, list[Change]] = {BROKE: [], FIXED: [], WAIVED: []}
    for change in comparison.changes:
        faults[change.kind].append(change)
    gone = {name for found in comparison.differences if found.kind is Kind.GONE for name, _ in found.places}
    return [
        *(_difference_item(found, brevity) for found in mass),
        *(_change_item(change, brevity) for change in faults[BROKE]),
        *(_difference_item(found, brevity) for found in others),
        *(_change_item(change, brevity, gone) for change in faults[FIXED]),
        *_waived_items(faults[WAIVED], brevity),
    ]


def change_lines(comparison: Comparison, brevity: Brevity, found: Sequence[Finding] = ()) -> list[str]:
    """Returns a line for each change. A new fault that is among the findings also gets its fix."""
    instances = {
        (finding.status, finding.cause, instance.message): instance
        for finding in found
        for instance in finding.instances
    }
    items = items_of(comparison, brevity)
    shown = brevity.first(items, _MAX_ITEMS)
    lines = []
    for kind, line, change in shown:
        lines.append(f"{kind:<6} {brevity.line(line)}")
        if change and (instance := instances.get((change.status, change.cause, change.message))):
            lines += _what_to_do(change, instance, brevity)
    return lines if len(shown) == len(items) else [*lines, more(len(items) - len(shown))]


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    """Returns the keys `changes` and `differences` of a JSON report."""
    differences = []
    for found in comparison.differences:
        data = to_data(found)
        data["modules"] = list(dict.fromkeys(name for name, _ in found.places))
        data["places"] = [{"module": name, "parents": list(parents)} for name, parents in found.places]
        differences.append(data)
    return {"changes": to_data(comparison.changes), "differences": differences}


def _what_to_do(change: Change, instance: Instance, brevity: Brevity) -> list[str]:
    """Returns the lines below a new fault: the modules that it blocks, and its fix."""
    lines = []
    if change.kind == BROKE and instance.blocked:
        blocks = f"blocks {counted(len(instance.blocked), 'module')}: {brevity.some(instance.blocked)}"
        lines.append(blocks + beyond_its_waiver(instance, brevity))
    if change.kind == BROKE and instance.remedy:
        lines.append(f"fix: {instance.remedy_for(brevity.some(change.modules))}")
    return [INDENT + brevity.line(line) for line in lines]


def _change_item(change: Change, brevity: Brevity, gone: Set[str] = frozenset()) -> Item:
    subjects = (nodesets.fold(change.nodes), str(change.cause), brevity.some(change.modules), change.message)
    line = ": ".join(filter(None, subjects))
    if change.modules and gone >= set(change.modules):
        line += " (the module is gone)"
    return Item(change.kind, line, change)


def _waived_items(changes: Sequence[Change], brevity: Brevity) -> list[Item]:
    """Returns an item for each newly waived fault or, if there are many, one item that counts them."""
    if brevity.show_all or len(changes) <= _MAX_LISTED_SINGLY:
        return [_change_item(change, brevity) for change in changes]
    nodes = nodesets.fold(node for change in changes for node in change.nodes)
    return [Item(WAIVED, f"{nodes}: {counted(len(changes), 'fault')}")]


def _difference_item(found: Difference, brevity: Brevity) -> Item:
    nodes = nodesets.fold(found.nodes)
    modules = brevity.some([module.label for module in found.places], 5)
    if found.is_mass_disappearance:
        what = f"{len(found.places):,} of {found.out_of:,} modules are gone: {modules}"
    elif found.kind is Kind.BLOCKED:
        what = f"{modules}: by the known fault of {found.subject}"
    elif found.places:
        what = modules
    elif found.kind in _ABOUT_NODES:
        what = _ABOUT_NODES[found.kind]
    else:
        what = ": ".join(filter(None, (found.subject, _before_and_after(found))))
    return Item(found.kind.value, f"{nodes}: {what}")


def _before_and_after(found: Difference) -> str | None:
    """Returns a text such as `570.86 -> 580.95`, or only the one value if both are equal."""
    if found.before == found.after:
        return found.after
    return f"{found.before or 'none'} -> {found.after or 'none'}"
