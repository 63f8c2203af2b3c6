"""Reads from the store how many GPUs nodes last had."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from modproof.compliance.open_faults.gpu_count import gpus_last_seen
from modproof.config.site import Site
from modproof.history.names import NodeName
from modproof.history.store import Store
from modproof.system.workers import Pool, Unknown, sign_of_life


def read_gpu_counts(top: Path, site: Site, nodes: Sequence[str], timeout: float) -> dict[str, int] | Unknown:
    """Returns how many GPUs each node last had. A child process reads the store, since the store may hang."""
    return Pool().one(dict[str, int], partial(_counts, Store(top, site), site, nodes), timeout)


def _counts(store: Store, site: Site, nodes: Sequence[str]) -> dict[str, int]:
    counts = {}
    for node in nodes:
        counts[node] = gpus_last_seen(store.history(store.spellings_of(NodeName(site.cluster, node))))
        sign_of_life()
    return counts
