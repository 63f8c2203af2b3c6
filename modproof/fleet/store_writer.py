"""Saves runs to the store from a child process, so that a hung filesystem cannot hold up the answer."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

from modproof.base.errors import InputError
from modproof.compliance.standing import waived
from modproof.history.store import Store
from modproof.results.model import NodeReport, Result, Status
from modproof.system.workers import Pool, Unknown, sign_of_life

_PAUSE = 2.0  # Each child reads the shared results anew, so one saves many runs.


class StoreWriter:
    def __init__(self, store: Store | None, timeout: float) -> None:
        self.store, self.timeout = store, timeout
        self.reports: dict[str, NodeReport] = {}  # Each with an error added if it could not be saved.
        self._waiting: list[NodeReport] = []
        self._due = 0.0
        self._hung = ""

    def add(self, node: NodeReport) -> None:
        self._waiting.append(node)

    def save_if_due(self) -> None:
        if self._waiting and time.monotonic() > self._due:
            self.save()

    def save(self) -> None:
        batch, self._waiting = self._waiting, []
        for node, problem in zip(batch, self._problems(batch)):
            errors = [Result.of("store", Status.ERROR, "store-unwritable", problem)] if problem else []
            self.reports[node.node] = node.adding(*errors)
        self._due = time.monotonic() + _PAUSE

    def _problems(self, batch: Sequence[NodeReport]) -> Sequence[str]:
        if self.store and batch and not self._hung:
            answer = Pool().one(tuple[str, ...], partial(_save_each, self.store, batch), self.timeout)
            if not isinstance(answer, Unknown):
                return answer
            self._hung = f"{self.store.files.top}: {answer.message}"
        return [self._hung] * len(batch)


def _save_each(store: Store, batch: Sequence[NodeReport]) -> tuple[str, ...]:
    problems = []
    for node in waived(batch, store.files.site).nodes:
        try:
            store.save(node)
            problems.append("")
        except (InputError, OSError) as error:
            problems.append(str(error))
        sign_of_life()
    return tuple(problems)
