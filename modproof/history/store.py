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
from modproof.history.changes import Faults, Seen
from modproof.history.memory import Memory, Standing, advance
from modproof.history.shelf import Damaged, Shelf
from modproof.results.jsonform import brief_data, read_brief
from modproof.results.model import NodeReport, Result, StackResults

_NO_CLUSTER = "%"
_TOLD = "told.json.gz"
_IN_FLIGHT = 86400.0  # A run being saved just now may rely on a stack file that no run names yet.


@dataclass
class History:
    """One node's latest standings, newest first, and the files that were in the way."""

    cluster: str | None
    name: str
    standings: list[Standing] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    newest_is_lost: bool = False


class Store:
    def __init__(self, top: Path, site: Site) -> None:
        self.shelf = Shelf(top, site)
        self._stacks: dict[str, StackResults] = {}

    def save(self, run: NodeReport) -> str:
        folder = f"nodes/{_spelled(run.cluster) if run.cluster else _NO_CLUSTER}/{_spelled(run.node)}"
        unique = f"{time.time_ns():020}-{secrets.token_hex(3)}"
        name = f"{folder}/{run.started[:7]}/{_compact(run.started)}-{unique}.json.gz"
        before = None
        for earlier in self._files(folder):
            if earlier < name:
                with suppress(Damaged):
                    before = self._read(earlier)
                    break
        standing = advance(before, run)
        record = {"run": self._packed(run), "memory": to_data(standing.memory)}
        if standing.node is not run:
            record["standing"] = self._packed(standing.node)
        return self.shelf.write(name, record)

    def histories(self, depth: int = 1) -> Iterator[History]:
        for cluster, node, folder in self._nodes():
            history = History(None if cluster == _NO_CLUSTER else unquote(cluster), unquote(node))
            for name in self._files(folder):
                try:
                    history.standings.append(self._read(name))
                except Damaged as problem:
                    history.damaged.append(str(problem))
                    history.newest_is_lost |= not history.standings
                if len(history.standings) == depth:
                    break
            if history.standings or history.damaged:
                yield history

    def last_told(self) -> dict[str, Faults] | None:
        """The faults that --changes-only last told of. None the first time, or if that is lost."""
        try:
            return from_data(Seen, self.shelf.read(_TOLD)).faults()
        except (Damaged, RecordError):
            return None

    def remember_told(self, faults: dict[str, Faults]) -> None:
        self.shelf.write(_TOLD, to_data(Seen.of(faults)))

    def prune(self, before: datetime) -> int:
        """Removes runs older than that, but never a node's two latest. Gives their number."""
        limit, removed, needed = _compact(stamp(before)), 0, set[str]()
        for _, _, folder in self._nodes():
            for position, name in enumerate(list(self._files(folder))):
                if position >= 2 and name.rpartition("/")[2] < limit:
                    self.shelf.remove(name)
                    self.shelf.remove(name.rpartition("/")[0])
                    removed += 1
                else:
                    with suppress(Damaged, KeyError, TypeError):
                        record = self.shelf.read(name)
                        needed.update(
                            f"stacks/{record[part]['stack']}.json.gz"
                            for part in ("run", "standing")
                            if part in record
                        )
        old = min(before.timestamp(), time.time() - _IN_FLIGHT)
        for name in (f"{kind}/{leaf}" for kind in ("stacks", "loads") for leaf in self.shelf.names(kind)):
            if name not in needed and self.shelf.modified(name) < old:
                self.shelf.remove(name)
        return removed

    def _nodes(self) -> Iterator[tuple[str, str, str]]:
        for cluster in self.shelf.names("nodes"):
            for node in self.shelf.names(f"nodes/{cluster}"):
                yield cluster, node, f"nodes/{cluster}/{node}"

    def _files(self, folder: str) -> Iterator[str]:
        """Newest first. A folder a month keeps this quick however many days pile up."""
        for month in reversed(self.shelf.names(folder)):
            for leaf in reversed(self.shelf.names(f"{folder}/{month}")):
                yield f"{folder}/{month}/{leaf}"

    def _read(self, name: str) -> Standing:
        record = self.shelf.read(name)
        try:
            node, digest = read_brief(record.get("standing") or record["run"])
            return Standing(
                dataclasses.replace(node, stack=self._stack(digest)), from_data(Memory, record["memory"])
            )
        except (RecordError, KeyError, AttributeError) as error:
            raise Damaged(f"{self.shelf.top / name}: not a stored run: {error}") from None

    def _stack(self, digest: str) -> StackResults:
        if digest not in self._stacks:
            self._stacks[digest] = StackResults(
                from_data(tuple[Result, ...], self.shelf.read(f"stacks/{digest}.json.gz"))
            )
        return self._stacks[digest]

    def _packed(self, node: NodeReport) -> dict[str, Any]:
        digest = node.stack.digest
        name = f"stacks/{digest}.json.gz"
        try:
            self._stack(digest)
            self.shelf.touch(name)
        except (Damaged, RecordError):
            self.shelf.write(name, to_data(node.stack.results))
            self._stacks[digest] = node.stack
        return brief_data(node)


def _spelled(name: str) -> str:
    return re.sub(r"^\.", "%2E", quote(name, safe="", errors="replace"))


def _compact(time: str) -> str:
    return re.sub(r"[-:]", "", time)
