"""Builds a prediction: the effects of a change, and the runs that they are based on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from modproof.base.versions import natural_key
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.site_rules.current_report import name_of
from modproof.history.runs import History
from modproof.results.modules import aliases_of, records_of
from modproof.results.report import NodeReport

_KINDS = ("site-entry", "gpu", "toolkit", "profiler", "application", "module", "default", "alias")


class Outlook(str, Enum):
    """What would happen to something. The worst comes first."""

    BREAKS = "breaks"
    MAY_BREAK = "may-break"
    MOVES = "moves"
    NOT_JUDGED = "not-judged"
    ALREADY_BROKEN = "already-broken"
    REMOVED = "removed"
    GAINS = "gains"
    BY_JIT = "jit"
    WORKS = "works"


@dataclass(frozen=True)
class Effect:
    """What the change would do to one thing."""

    outlook: Outlook
    kind: str
    name: str
    reason: str = ""
    parents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prediction:
    """Each effect with its nodes, and the nodes whose runs have too little data."""

    effects: dict[Effect, list[str]]
    nodes: list[str]
    dates: list[str]  # The dates of the runs.
    too_old: list[str]  # Nodes whose runs recorded neither dependencies nor GPU code.
    unseen: list[str]  # Nodes on which no run listed all modules.

    @property
    def breaks_something(self) -> bool:
        """Whether anything would or may stop working."""
        return any(effect.outlook in (Outlook.BREAKS, Outlook.MAY_BREAK) for effect in self.effects)

    @property
    def has_doubts(self) -> bool:
        """Whether anything could not be judged."""
        return any(effect.outlook is Outlook.NOT_JUDGED for effect in self.effects)


def last_complete_runs(histories: Sequence[History]) -> tuple[list[NodeReport], list[str]]:
    """Returns each node's last run that listed all modules, and the names of the nodes with no such run."""
    runs, unseen = [], []
    for history in histories:
        listing = Ledger(history.runs).last_stack_listing if history.runs and not history.lost else None
        if listing and listing.report.complete:
            runs.append(replace(listing.report, node=name_of(history)))
        else:
            unseen.append(name_of(history))
    return runs, unseen


def predict(
    runs: Sequence[NodeReport], unseen: list[str], effects_on: Callable[[NodeReport], Iterable[Effect]]
) -> Prediction:
    """Returns the effects on all nodes. `effects_on` is called once for each type of node."""
    alike = defaultdict(list)
    for node in runs:
        models = frozenset((gpu.model, gpu.compute_capability) for gpu in node.gpus)
        aliases = tuple((aliases_of(node) or {}).items())
        alike[id(node.stack), node.toolkits, node.driver, models, aliases].append(node)
    effects: dict[Effect, list[str]] = defaultdict(list)
    too_old = []
    for nodes in alike.values():
        names = [node.node for node in nodes]
        for effect in dict.fromkeys(effects_on(nodes[0])):
            effects[effect] += names
        if is_too_old(nodes[0]):
            too_old += names
    in_order = {effect: effects[effect] for effect in sorted(effects, key=_order)}
    dates = sorted({node.started[:10] for node in runs})
    return Prediction(in_order, [node.node for node in runs], dates, too_old, unseen)


def is_too_old(node: NodeReport) -> bool:
    """Returns whether the run was made before modproof recorded dependencies and GPU code."""
    return all(record.dependencies is None for record in records_of(node.stack).values())


def _order(effect: Effect) -> tuple[object, ...]:
    return (
        list(Outlook).index(effect.outlook),
        _KINDS.index(effect.kind),
        natural_key(effect.name),
        effect.parents,
    )
