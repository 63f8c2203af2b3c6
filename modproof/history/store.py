"""Keeps runs in a folder that many nodes write to at once. docs/store.md gives the format."""

from __future__ import annotations

import dataclasses
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from modproof.base.clock import stamp
from modproof.base.records import RecordError, from_data, to_data
from modproof.config.site import Site
from modproof.history.files import Damaged, StoreFiles
from modproof.history.memory import Memory, Standing, advance
from modproof.results.jsonform import brief_data, read_brief
from modproof.results.model import NodeReport, Result, StackResults, Status

_NO_CLUSTER = "%"
_MARGIN = 86400.0  # For runs being saved just now, and for a file server's own clock.
_RUN_NAME = re.compile(r"/([0-9]{8}T[0-9]{6}Z)-([0-9]{20})-")


@dataclass
class History:
    """One node's latest standings, newest first, and the files that were in the way."""

    cluster: str | None
    name: str
    standings: list[Standing] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    newest_is_lost: bool = False

    @property
    def started(self) -> str:
        return self.standings[0].node.started if self.standings else ""


class Store:
    def __init__(self, top: Path, site: Site) -> None:
        self.files = StoreFiles(top, site)
        self._stacks: dict[str, StackResults] = {}

    def save(self, run: NodeReport) -> str:
        folder = f"nodes/{_spelled(run.cluster) if run.cluster else _NO_CLUSTER}/{_spelled(run.node)}"
        history = self._history(folder, 1)
        before = next(iter(history.standings), None)
        if history.newest_is_lost and run.is_partial:  # Only a full run makes up for it.
            run = run.adding(Result.of("store", Status.ERROR, "store-damaged", history.damaged[0]))
        heard = None
        if before and before.node.is_silent and any(each.cause == "gpu-busy" for each in run.own):
            heard = next((each.node for each in self._history(folder, 1, heard=True).standings), None)
        standing = advance(before, run, heard)
        record = {"run": self._packed(run), "memory": to_data(standing.memory)}
        if standing.node is not run:
            record["standing"] = self._packed(standing.node)
        return self.files.write(self._next_name(folder, run), record)

    def histories(self, depth: int = 1, *, heard: bool = False) -> Iterator[History]:
        """With `heard`, from before a node fell silent."""
        for folder in self._nodes():
            history = self._history(folder, depth, heard=heard)
            if history.standings or history.damaged:
                yield history

    def prune(self, before: datetime) -> int:
        """Removes runs older than that, and gives their number.

        A node keeps its two latest, so that it shows as stale, unless the site file has dropped it.
        """
        limit, removed, latest = _compact(stamp(before)), 0, []
        for folder in self._nodes():
            names = list(self._files(folder))
            old = [name for name in names if name.rpartition("/")[2] < limit]
            spared = [] if old == names and self._is_retired(folder) else names[:2]
            latest += spared
            for name in (each for each in old if each not in spared):
                self.files.remove(name)
                self.files.remove(name.rpartition("/")[0])
                removed += 1
            self.files.remove(folder)
        with suppress(Damaged, KeyError, TypeError):  # Then there is no telling what is still needed.
            self._prune_shared(latest, before.timestamp() - _MARGIN)
        return removed

    def _prune_shared(self, runs: list[str], before: float) -> None:
        """Each save renews the date of the files that it names, so only spared runs need reading."""
        shared = (f"{kind}/{leaf}" for kind in ("stacks", "loads") for leaf in self.files.names(kind))
        old = {name for name in shared if self.files.modified(name) < before}
        for record in map(self.files.read, runs if old else ()):
            old -= {
                f"stacks/{record[part]['stack']}.json.gz" for part in ("run", "standing") if part in record
            }
        for name in old:
            self.files.remove(name)

    def _is_retired(self, folder: str) -> bool:
        site, (cluster, node) = self.files.site, _names_of(folder)
        return (
            bool(site.nodes)
            and cluster in (None, site.cluster)
            and not any(each.has(node) for each in site.nodes)
        )

    def _nodes(self) -> Iterator[str]:
        for cluster in self.files.names("nodes"):
            yield from (f"nodes/{cluster}/{node}" for node in self.files.names(f"nodes/{cluster}"))

    def _next_name(self, folder: str, run: NodeReport) -> str:
        """It sorts after the newest, whose standing it takes over, whatever the clocks say."""
        moment, serial = _compact(run.started), time.time_ns()
        if newest := _RUN_NAME.search(next(self._files(folder), "")):
            moment, serial = max(moment, newest[1]), max(serial, int(newest[2]) + 1)
        return f"{folder}/{moment[:4]}-{moment[4:6]}/{moment}-{serial:020}-{secrets.token_hex(3)}.json.gz"

    def _history(self, folder: str, depth: int, *, heard: bool = False) -> History:
        history = History(*_names_of(folder))
        for name in self._files(folder):
            try:
                standing = self._read(name)
            except Damaged as problem:
                history.damaged.append(str(problem))
                history.newest_is_lost |= not history.standings
                continue
            if not (heard and standing.node.is_silent):
                history.standings.append(standing)
            if len(history.standings) == depth:
                break
        return history

    def _files(self, folder: str) -> Iterator[str]:
        """Newest first. A folder a month keeps this quick however many days pile up."""
        for month in reversed(self.files.names(folder)):
            for leaf in reversed(self.files.names(f"{folder}/{month}")):
                yield f"{folder}/{month}/{leaf}"

    def _read(self, name: str) -> Standing:
        record = self.files.read(name)
        try:
            node, digest = read_brief(record.get("standing") or record["run"])
            return Standing(
                dataclasses.replace(node, stack=self._stack(digest)), from_data(Memory, record["memory"])
            )
        except (RecordError, KeyError, AttributeError) as error:
            raise Damaged(f"{self.files.top / name}: not a stored run: {error}") from None

    def _stack(self, digest: str) -> StackResults:
        if digest not in self._stacks:
            self._stacks[digest] = StackResults(
                from_data(tuple[Result, ...], self.files.read(f"stacks/{digest}.json.gz"))
            )
        return self._stacks[digest]

    def _packed(self, node: NodeReport) -> dict[str, Any]:
        digest = node.stack.digest
        name = f"stacks/{digest}.json.gz"
        with suppress(Damaged, RecordError):
            self._stack(digest)
            if self.files.touch(name):
                return brief_data(node)
        self.files.write(name, to_data(node.stack.results))
        self._stacks[digest] = node.stack
        return brief_data(node)


def _names_of(folder: str) -> tuple[str | None, str]:
    _, cluster, node = folder.split("/")
    return None if cluster == _NO_CLUSTER else unquote(cluster), unquote(node)


def _spelled(name: str) -> str:
    return re.sub(r"^\.", "%2E", quote(name, safe="", errors="replace"))


def _compact(time: str) -> str:
    return re.sub(r"[-:]", "", time)
