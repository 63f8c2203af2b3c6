"""Keeps the results of walks in the store, and lets nodes share the work of walking installs."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from modproof.base.errors import InputError
from modproof.base.records import RecordError, from_data, to_data
from modproof.history.files import Damaged, StoreFiles
from modproof.observe.installs.contents.losses import Loss
from modproof.observe.installs.contents.walks import RememberedFiles
from modproof.survey.context import Context
from modproof.survey.store_access import run_on_store, store_file_for_installs
from modproof.system.workers import Unknown, sign_of_life

T = TypeVar("T")
_ONE_NIGHT = 12 * 3600.0
_LONGEST_CLAIM = 3600.0  # Seconds. If a node holds a claim for longer, its run must have been stopped.


@dataclass(frozen=True)
class WalkRecord:
    """The last walk through one install."""

    time: float = 0.0  # When it began.
    node: str = ""
    files: int = 0
    losses: tuple[Loss, ...] = ()
    unreadable_manifests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Claim:
    """The result of claiming an install for a walk, with the store's data about that install."""

    record: WalkRecord = field(default_factory=WalkRecord)
    remembered: RememberedFiles | None = None  # None if another node is walking it, or has just walked it.
    damage: str = ""


@dataclass(frozen=True)
class _Overview:
    last_run: float  # When this node's last deep run finished its walks.
    records: dict[str, WalkRecord]


class WalkRecords:
    """The store's records of some installs. `roots` says whether each is on the node's own disk."""

    def __init__(self, context: Context, files: StoreFiles, roots: Mapping[str, bool]) -> None:
        self._context = context
        self._files = files
        self._roots = roots
        self._last_run_file = store_file_for_installs(
            context, f"last run of {context.plan.node}", is_local=False
        )
        self._last_run = 0.0

    def read(self) -> dict[str, WalkRecord] | Unknown:
        """Returns the last walk of each install. An install that was never walked has an empty record."""
        overview = run_on_store(self._context, _Overview, self._overview)
        if isinstance(overview, Unknown):
            return overview
        self._last_run = overview.last_run
        return overview.records

    def can_be_reused(self, record: WalkRecord) -> bool:
        """Returns whether another node made this walk recently, and after this node's last run.

        A run on named modules never reuses a walk.
        """
        plan, now = self._context.plan, time.time()
        is_recent = max(self._last_run, now - _ONE_NIGHT) < record.time <= now
        return is_recent and record.node != plan.node and not plan.options.patterns

    def claim(self, roots: Sequence[str]) -> dict[str, Claim] | Unknown:
        """Claims these installs, so that no other node walks them at the same time."""
        return run_on_store(self._context, dict[str, Claim], partial(self._claim_all, roots))

    def save(self, walks: Mapping[str, tuple[WalkRecord, RememberedFiles | None] | None]) -> None:
        """Saves each walk and releases its claim. None is a placeholder for what need not be written."""
        run_on_store(self._context, bool, partial(self._save, walks))

    def finish(self) -> None:
        """Records the time at which this node finished its walks. Its next run reuses only later walks."""
        run_on_store(self._context, str, lambda: self._files.write(self._last_run_file, time.time()))

    def _name(self, kind: str, root: str) -> str:
        return store_file_for_installs(self._context, f"{kind} {root}", is_local=self._roots[root])

    def _read(self, name: str, kind: type[T]) -> T:
        """Reads one file, or returns an empty value if it is missing. Raises Damaged or RecordError."""
        sign_of_life()
        return from_data(kind, self._files.read(name)) if self._files.exists(name) else kind()

    def _read_or_empty(self, name: str, kind: type[T]) -> T:
        with suppress(Damaged, RecordError):
            return self._read(name, kind)
        return kind()

    def _overview(self) -> _Overview:
        records = {root: self._read_or_empty(self._name("walk", root), WalkRecord) for root in self._roots}
        return _Overview(self._read_or_empty(self._last_run_file, float), records)

    def _claim_all(self, roots: Sequence[str]) -> dict[str, Claim]:
        return {root: self._claim_one(root) for root in roots}

    def _claim_one(self, root: str) -> Claim:
        plan, claim_file = self._context.plan, self._name("claim", root)
        is_ours = True  # A node that cannot write to the store can still compare with it.
        with suppress(InputError):
            is_ours = bool(plan.options.patterns) or self._files.claim(claim_file, plan.node, _LONGEST_CLAIM)
        record = self._read_or_empty(self._name("walk", root), WalkRecord)
        if not is_ours:
            return Claim(record)
        if self.can_be_reused(record):
            self._save({root: None})
            return Claim(record)
        try:
            return Claim(record, self._read(self._name("files", root), RememberedFiles))
        except (Damaged, RecordError) as damage:
            if getattr(damage, "may_recover", False):
                raise
            return Claim(record, RememberedFiles(), str(damage))

    def _save(self, walks: Mapping[str, tuple[WalkRecord, RememberedFiles | None] | None]) -> bool:
        for root, walk in walks.items():
            sign_of_life()
            with suppress(InputError, OSError):  # Saving the run will report a store that cannot be written.
                if walk:
                    record, remembered = walk
                    if remembered:
                        self._files.write(self._name("files", root), to_data(remembered))
                    else:
                        # Pruning removes files with an old date.
                        self._files.touch(self._name("files", root))
                    self._files.write(self._name("walk", root), to_data(record))
                self._files.remove(self._name("claim", root))
        return True
