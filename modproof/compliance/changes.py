"""What broke and what was mended between two moments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from modproof.base.records import RecordError, from_data, to_data
from modproof.base.versions import natural_key
from modproof.history.files import Damaged
from modproof.history.store import Store
from modproof.results.model import FAULTS, Key, NodeReport, Result, Status

BROKE, MENDED, WAIVED = "broke", "mended", "waived"
_TOLD = "told.json.gz"


@dataclass(frozen=True)
class Fault:
    key: Key
    status: Status
    cause: str
    message: str = field(default="", compare=False)  # It may hold a figure that varies.


Faults = frozenset[Fault]


@dataclass(frozen=True)
class Change:
    kind: str
    status: Status
    cause: str
    message: str
    modules: tuple[str, ...]
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Seen:
    """Each node's faults as last told. Nodes with the same faults share one list."""

    nodes: dict[str, int] = field(default_factory=dict)
    lists: tuple[tuple[Fault, ...], ...] = ()

    @classmethod
    def of(cls, faults: Mapping[str, Faults]) -> Seen:
        numbers: dict[Faults, int] = {}
        return cls(
            {node: numbers.setdefault(each, len(numbers)) for node, each in faults.items()},
            tuple(map(tuple, numbers)),
        )

    def faults(self) -> dict[str, Faults]:
        sets = list(map(frozenset, self.lists))
        return {node: sets[number] for node, number in self.nodes.items() if number in range(len(sets))}


def last_told(store: Store) -> dict[str, Faults] | None:
    """The faults that --changes-only last told of. None the first time, or if that is lost."""
    try:
        return from_data(Seen, store.files.read(_TOLD)).faults()
    except (Damaged, RecordError):
        return None


def remember_told(store: Store, faults: dict[str, Faults]) -> None:
    """Notes what --changes-only has told, so that it is told once."""
    store.files.write(_TOLD, to_data(Seen.of(faults)))


def identity(node: NodeReport) -> str:
    return f"{node.cluster or ''}/{node.node}"


def faults_by_node(nodes: Iterable[NodeReport]) -> dict[str, Faults]:
    shared: dict[tuple[int, Faults], Faults] = {}
    found = {}
    for node in nodes:
        alike = (id(node.stack), _faults(node.own_notable))
        if alike not in shared:
            shared[alike] = alike[1] | _faults(node.stack.notable)
        found[identity(node)] = shared[alike]
    return found


def _faults(results: Iterable[Result]) -> Faults:
    return frozenset(
        Fault(each.key, each.status, each.cause or each.check, each.message)
        for each in results
        if each.status in FAULTS
    )


def compare(
    before: Mapping[str, Faults], nodes: Iterable[NodeReport]
) -> tuple[list[Change], dict[str, Faults]]:
    """The changes, and the faults to compare with next time. One that was not looked at is not mended."""
    nodes = list(nodes)
    now = faults_by_node(nodes)
    affected: dict[tuple[str, Fault], list[str]] = defaultdict(list)
    for node in nodes:
        old, new = before.get(identity(node), frozenset()), now[identity(node)]
        if old == new:
            continue
        for fault in new - old:
            affected[BROKE, fault].append(node.node)
        notable = {each.key: each for each in reversed(node.notable)}
        for fault in old - new:
            result = notable.get(fault.key)
            if result:
                unseen = result.status in (Status.ERROR, Status.BLOCKED)
            elif fault.key.module:
                unseen = node.may_lack_modules and fault.key.module not in node.stack.names
            else:
                unseen = node.is_silent
            if unseen and fault.status is not Status.ERROR:
                now[identity(node)] |= {fault}
            elif not (result and result.status in FAULTS):
                affected[WAIVED if result and result.status is Status.WAIVED else MENDED, fault].append(
                    node.node
                )
    return _folded(affected), now


def _folded(affected: Mapping[tuple[str, Fault], list[str]]) -> list[Change]:
    modules: dict[tuple[str, Status, str, str, tuple[str, ...]], set[str]] = defaultdict(set)
    for (kind, fault), names in affected.items():
        where = tuple(sorted(names, key=natural_key))
        modules[kind, fault.status, fault.cause, fault.message, where].update(
            filter(None, [fault.key.module])
        )
    return [
        Change(*key[:4], tuple(sorted(each, key=natural_key)), key[4])
        for key, each in sorted(modules.items())
    ]
