"""Compares the nodes at two moments, as they were measured. Waivers and the site file are ignored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from modproof.compliance.changes.differences import (
    Difference,
    Kind,
    are_comparable,
    differences_between,
    in_display_order,
    on_nodes,
)
from modproof.compliance.changes.faults import Change, Fault, Faults, compare, faults_by_node
from modproof.compliance.changes.snapshots import snapshot_of
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.merged_report import merged_report_of
from modproof.compliance.open_faults.superseding import ends_fault
from modproof.compliance.site_rules.current_report import name_of
from modproof.compliance.waivers.applying import apply_waivers
from modproof.history.names import NodeName, identity, same_nodes
from modproof.history.runs import History, Run
from modproof.results.report import NodeReport, Report
from modproof.results.result import unwaived


@dataclass(frozen=True)
class Comparison:
    """The faults that began or ended, and all other differences."""

    changes: Sequence[Change] = ()
    differences: Sequence[Difference] = ()
    not_compared: Sequence[str] = ()  # The nodes whose modules one side did not list.

    @property
    def has_changes(self) -> bool:
        """Whether anything has changed."""
        return bool(self.changes or self.differences)


@dataclass(frozen=True)
class _Pair:
    """One node's runs on both sides of the comparison."""

    name: str
    before: Ledger
    after: Ledger


def comparison_of(before: Sequence[History], after: Sequence[History]) -> Comparison:
    """Compares each node's state before with its state after.

    If each side has only one node, the two are compared even if their names differ.
    """
    pairs, gone, new = _paired(before, after)
    snapshots = [(pair.name, snapshot_of(pair.before), snapshot_of(pair.after)) for pair in pairs]
    differences = differences_between(snapshots)
    for kind, names in ((Kind.NODE_GONE, gone), (Kind.NODE_NEW, new)):
        if names:
            differences.append(on_nodes(Difference(kind), names))
    not_compared = [name for name, old, now in snapshots if not are_comparable(old, now)]
    return Comparison(_changed_faults(pairs), in_display_order(differences), not_compared)


def _paired(before: Sequence[History], after: Sequence[History]) -> tuple[list[_Pair], list[str], list[str]]:
    """Returns the nodes that are on both sides, the names that are only before, and those only after."""
    old, new = _by_name(before), _by_name(after)
    groups = [[*old, *new]] if len(old) == len(new) == 1 else same_nodes([*old, *new])
    pairs, gone, added = [], [], []
    for spellings in groups:
        then, now = _runs_of(spellings, old), _runs_of(spellings, new)
        name = spellings[-1].node
        if then and now:
            pairs.append(_Pair(name, Ledger(then), Ledger(now)))
        elif then:
            gone.append(name)
        else:
            added.append(name)
    return pairs, gone, added


def _by_name(histories: Sequence[History]) -> dict[NodeName, History]:
    return {NodeName(history.cluster, name_of(history)): history for history in histories if history.runs}


def _runs_of(spellings: Sequence[NodeName], histories: Mapping[NodeName, History]) -> list[Run]:
    """Returns each run once, from the histories under any of these spellings."""
    runs = []
    for name in spellings:
        if name in histories:
            runs += histories[name].runs
    return list(dict.fromkeys(runs))


def _changed_faults(pairs: Sequence[_Pair]) -> list[Change]:
    old_nodes = _as_measured([merged_report_of(pair.before) for pair in pairs], pairs)
    new_nodes = _as_measured([merged_report_of(pair.after) for pair in pairs], pairs)
    old, new = faults_by_node(old_nodes), faults_by_node(new_nodes)
    for pair, node in zip(pairs, new_nodes):
        key = identity(node)
        old[key] -= _not_checked_again(old[key] - new[key], pair)
    changes, _ = compare(old, new_nodes)
    return changes


def _as_measured(nodes: Sequence[NodeReport], pairs: Sequence[_Pair]) -> tuple[NodeReport, ...]:
    """Returns the reports without waivers, named so that both sides of a pair have the same identity.

    The pair's position is used as the cluster, to keep nodes with the same name apart.
    """
    named = [
        replace(node, node=pairs[position].name, cluster=str(position)) for position, node in enumerate(nodes)
    ]
    return apply_waivers(Report(tuple(named)), (), date.min).nodes


def _not_checked_again(absent: Faults, pair: _Pair) -> set[Fault]:
    """Returns those of the absent faults that no later run has ended. They must not be reported as fixed."""
    unchecked = set()
    for entry in pair.before.faults if absent else ():
        fault = Fault.of(unwaived(entry.result))
        if fault in absent and not any(
            ends_fault(entry.result, entry.coverage, coverage) for coverage in pair.after.coverages
        ):
            unchecked.add(fault)
    return unchecked
