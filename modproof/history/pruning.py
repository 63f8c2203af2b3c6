"""Removes old runs from a store, and the shared files that only they needed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from modproof.base import clock
from modproof.config.site import Site
from modproof.history.files import Damaged
from modproof.history.names import NodeName, RunName, unproved_note
from modproof.history.run_files import stack_file
from modproof.history.runs import History
from modproof.history.store import Store

_SHARED_FILE = re.compile(r"[0-9a-f]{64}\.json\.gz")
_MARGIN = 86400.0  # Seconds, for runs being saved just now and for a file server's own clock.
# At a large site, each install is walked only now and then. Without its record, a loss would look normal.
_LONGEST_WAIT_FOR_A_WALK = timedelta(days=180)


def prune(store: Store, before: datetime) -> None:
    """Removes the runs from before that time, unless a node's current state or its last change needs them."""
    spared: list[RunName] = []
    for spellings in store.nodes():
        spared += _prune_node(store, spellings, clock.stamp(before))
    # If a run is damaged, it is not known which shared files are still needed.
    with suppress(Damaged, KeyError, TypeError):
        _prune_shared(store, spared, before.timestamp() - _MARGIN)
    _prune_installs(store, min(before, clock.now() - _LONGEST_WAIT_FOR_A_WALK).timestamp())


def _prune_installs(store: Store, before: float) -> None:
    """Removes the records about installs and nodes that no run has used since that time."""
    files = store.files
    for name in filter(_SHARED_FILE.fullmatch, files.names("installs")):
        with suppress(FileNotFoundError):
            if files.modified(f"installs/{name}") < before:
                files.remove(f"installs/{name}")
    files.remove_temporary_files("installs", before)


def _prune_node(store: Store, spellings: Sequence[NodeName], limit: str) -> list[RunName]:
    """Removes a node's old runs. Returns the runs that are needed, however old they are."""
    names = [name for spelling in spellings for name in store.runs.names(spelling.folder)]
    old = _old_runs(names, limit)
    history = store.history(spellings, with_runs_before=True)
    needed = {run.name for run in (*history.runs, *history.runs_before)}
    needed.update(history.marked, history.lost, history.retired)
    if len(old) == len(names) and (_is_retired(history) or _has_left(spellings, store.files.site)):
        needed.clear()
        for spelling in spellings:
            store.files.remove(unproved_note(spelling.folder))
    for name in old:
        if name not in needed:
            _remove_run(store, name)
    for spelling in spellings:
        store.files.remove_if_empty(f"nodes/{spelling.folder}")
    return [name for name in names if name in needed and name not in history.retired]


def _is_retired(history: History) -> bool:
    """Returns whether an admin has retired all runs that the node's state depended on."""
    return bool(history.retired) and not (history.runs or history.lost)


def _remove_run(store: Store, name: RunName) -> None:
    for path in (name.marker, name.path, name.retirement):
        store.files.remove(path)
    store.files.remove_if_empty(name.month)


def _old_runs(names: Sequence[RunName], limit: str) -> list[RunName]:
    """Returns the runs from before `limit`.

    A run that a wrong clock dated in the future counts as old once a run that was saved after it is old.
    """
    last_old: dict[str, int] = {}
    for name in names:
        if name.time < limit:
            last_old[name.folder] = max(name.serial, last_old.get(name.folder, 0))
    future = clock.stamp(clock.now() + clock.MAX_CLOCK_SKEW)
    return [
        name
        for name in names
        if name.time < limit or (name.time > future and name.serial < last_old.get(name.folder, 0))
    ]


def _has_left(spellings: Sequence[NodeName], site: Site) -> bool:
    """Returns whether the site file lists the nodes of this cluster, and this node is not among them."""
    for cluster, node in spellings:
        if cluster not in (None, site.cluster) or any(nodes.has(node) for nodes in site.nodes):
            return False
    return bool(site.nodes)


def _prune_shared(store: Store, spared: Sequence[RunName], before: float) -> None:
    """Removes the old files under `stacks` and `loads` that none of the `spared` runs uses.

    Each save renews the date of the files that it uses, so only the spared runs have to be read.
    """
    files = store.files
    old: set[str] = set()
    for folder in ("stacks", "loads"):
        shared = [f"{folder}/{file}" for file in files.names(folder) if _SHARED_FILE.fullmatch(file)]
        old.update(name for name in shared if files.modified(name) < before)
    for name in spared if old else ():
        record = files.read(name.path)
        old -= {stack_file(record[part]["stack"]) for part in ("run", "standing") if part in record}
    for path in old:
        files.remove(path)
