"""Saves runs to the store from a child process, so that a hung filesystem cannot hold up the answer."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

from modproof.base.errors import InputError
from modproof.compliance.open_faults.histories import save_run
from modproof.compliance.waivers.applying import waived
from modproof.history.store import Store
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status
from modproof.system.workers import Pool, Unknown, sign_of_life

# The seconds between two saves. Each child process must read the shared results again, so it is cheaper to
# save many runs at once.
_SAVE_INTERVAL = 2.0


class StoreWriter:
    """Collects the nodes' reports and saves them in batches. `timeout` is the limit for saving one report.

    After a save, `reports` holds each report by node name, with an error added if the save failed.
    """

    def __init__(self, store: Store, timeout: float) -> None:
        self.reports: dict[str, NodeReport] = {}
        self._store = store
        self.timeout = timeout
        self._unsaved: list[NodeReport] = []
        self._next_save = 0.0
        # This is set once a child has hung or crashed. The store is then not tried again.
        self._store_failure = ""

    def add(self, node: NodeReport) -> None:
        """Queues a report for the next save. A preview is not saved, since it is not about the live trees."""
        if node.looked_at and node.looked_at.preview:
            self.reports[node.node] = node
        else:
            self._unsaved.append(node)

    def give_up(self, why: str) -> None:
        """Stops all saving, and gives each later report an error with this reason.

        A run that could not read the store does not know that a GPU is lost. Saving that run would make the
        store forget the GPU.
        """
        self._store_failure = f"{self._store.files.top}: {why}"

    def save_if_due(self) -> None:
        """Saves the queued reports, unless the last save was only just now."""
        if self._unsaved and time.monotonic() > self._next_save:
            self.save()

    def save(self) -> None:
        """Saves the queued reports."""
        batch = self._unsaved
        self._unsaved = []
        for node, problem in zip(batch, self._save_in_child(batch)):
            if problem:
                node = node.adding(Result.of(Check.STORE, Status.ERROR, Cause.STORE_UNWRITABLE, problem))
            self.reports[node.node] = node
        self._next_save = time.monotonic() + _SAVE_INTERVAL

    def _save_in_child(self, batch: Sequence[NodeReport]) -> Sequence[str]:
        """Saves the reports. Returns for each why it was not saved, or an empty string if it was saved."""
        if batch and not self._store_failure:
            answer = Pool().one(tuple[str, ...], partial(_save_batch, self._store, batch), self.timeout)
            if not isinstance(answer, Unknown):
                return answer
            self.give_up(answer.message)
        return [self._store_failure] * len(batch)


def _save_batch(store: Store, batch: Sequence[NodeReport]) -> tuple[str, ...]:
    problems = []
    for node in waived(batch, store.files.site).nodes:
        try:
            save_run(store, node)
            problems.append("")
        except (InputError, OSError) as error:
            problems.append(str(error))
        sign_of_life()
    return tuple(problems)
