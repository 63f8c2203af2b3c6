"""Keeps track of the nodes' states in Slurm during a sweep."""

from __future__ import annotations

import time
from contextlib import suppress

from modproof.base.errors import InputError
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import SlurmNode

_MIN_INTERVAL = 2.0
_INTERVAL_PER_SECOND_SPENT = 20  # Listing a large cluster takes long, so it is done less often.
_BUSY_FLAGS = frozenset({"ALLOCATED", "MIXED", "COMPLETING", "PLANNED"})
_DOWN_FLAGS = frozenset({"DOWN", "NOT_RESPONDING"})


class NodeStates:
    """The nodes' states in Slurm. If `changing` is set, Slurm is asked again from time to time."""

    def __init__(self, first: dict[str, SlurmNode], *, changing: bool = False) -> None:
        self.by_name = first
        self._next_read = time.monotonic() + _MIN_INTERVAL if changing and first else float("inf")

    def of(self, node: str) -> SlurmNode | None:
        """Returns the node's state, or None if Slurm does not know the node."""
        began = time.monotonic()
        if began > self._next_read:
            with suppress(InputError):  # If Slurm does not answer, the last known states are kept.
                self.by_name = slurm.read_nodes()
            spent = time.monotonic() - began
            self._next_read = time.monotonic() + max(_MIN_INTERVAL, spent * _INTERVAL_PER_SECOND_SPENT)
        return self.by_name.get(node)

    def if_busy(self, node: str) -> SlurmNode | None:
        """Asks Slurm again, and returns the node's state if other jobs kept our job from starting."""
        before = self.by_name.get(node)
        try:
            now = slurm.read_nodes(node).get(node)
        except InputError:
            return None
        if now is None or _is_busy(now):
            return now
        # The other jobs may have ended just after ours left the queue.
        if before and _is_busy(before) and now.takes_jobs:
            return now
        return None


def _is_busy(state: SlurmNode) -> bool:
    """Returns whether the node is up, and jobs use it or are about to."""
    is_down = bool(state.flags & _DOWN_FLAGS) or state.state.endswith("*")
    return bool(state.flags & _BUSY_FLAGS) and not is_down
