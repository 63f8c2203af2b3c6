"""Records what --changes-only has reported, so that each change is reported once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from modproof.base.identity import ByIdentity
from modproof.base.records import RecordError, from_data, to_data
from modproof.compliance.changes.faults import Fault, Faults
from modproof.compliance.changes.snapshots import Snapshot, Software
from modproof.history.files import Damaged
from modproof.history.store import Store
from modproof.results.result import Result

_FILE = "told.json.gz"


@dataclass(frozen=True)
class Notified:
    """What was last reported: each node's faults and snapshot, by the node's identity."""

    faults: Mapping[str, Faults] = field(default_factory=dict)
    snapshots: Mapping[str, Snapshot] = field(default_factory=dict)
    last_days: tuple[str, ...] = ()  # The end dates of the waivers that expire soon.


@dataclass(frozen=True)
class _Record:
    """The stored form of `Notified`.

    Nodes with the same faults, or the same software, share one list and refer to it by its number.
    """

    nodes: dict[str, int] = field(default_factory=dict)
    lists: tuple[tuple[Fault, ...], ...] = ()
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # Without their software.
    software_of: dict[str, int] = field(default_factory=dict)
    software: tuple[Software, ...] = ()
    last_days: tuple[str, ...] = ()


def read_last_notified(store: Store) -> Notified | None:
    """Reads what was last reported. Returns None if nothing was ever reported.

    If the record is damaged, returns an empty one, so that every fault is reported again.
    """
    if not store.files.exists(_FILE):
        return None
    try:
        record = from_data(_Record, store.files.read(_FILE))
    except (Damaged, RecordError):
        return Notified()
    sets = dict(enumerate(map(frozenset, record.lists)))
    faults = {node: sets[number] for node, number in record.nodes.items() if number in sets}
    software = dict(enumerate(record.software))
    snapshots = {
        node: replace(snapshot, software=software.get(record.software_of.get(node, -1)))
        for node, snapshot in record.snapshots.items()
    }
    return Notified(faults, snapshots, record.last_days)


def write_last_notified(store: Store, notified: Notified) -> None:
    """Writes the record of what has now been reported."""
    lists: dict[Faults, int] = {}
    nodes = {node: lists.setdefault(faults, len(lists)) for node, faults in notified.faults.items()}
    shared: dict[ByIdentity[Software], int] = {}
    snapshots, software_of = {}, {}
    for node, snapshot in notified.snapshots.items():
        snapshots[node] = replace(snapshot, software=None)
        if snapshot.software:
            software_of[node] = shared.setdefault(ByIdentity(snapshot.software), len(shared))
    software = tuple(same.value for same in shared)
    record = _Record(nodes, tuple(map(tuple, lists)), snapshots, software_of, software, notified.last_days)
    store.files.write(_FILE, to_data(record))


def forget_notified(store: Store, problems: Iterable[tuple[str, Result]]) -> None:
    """Removes problems from the record. Each problem comes with its node's identity."""
    notified = read_last_notified(store)
    if notified is None or not notified.faults:
        return
    forgotten = {(node, problem.key, problem.cause) for node, problem in problems}
    kept = {
        node: frozenset(fault for fault in faults if (node, fault.key, fault.cause) not in forgotten)
        for node, faults in notified.faults.items()
    }
    write_last_notified(store, replace(notified, faults=kept))
