"""Finds how many GPUs a node should have, from its stored runs."""

from __future__ import annotations

from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import expected_gpus
from modproof.history.runs import History
from modproof.results.evidence import GpuSource


def gpus_last_seen(history: History) -> int:
    """Returns the number of GPUs that the node had when they were last counted.

    While a fault about a missing GPU is still open, returns the number from before the loss.
    """
    if not history.runs:
        return 0
    ledger = Ledger(history.runs)
    counts = [expected_gpus(entry.result).get(GpuSource.STORE, 0) for entry in ledger.faults]
    if ledger.last_gpu_count:
        counts.append(len(ledger.last_gpu_count.report.gpus))
    return max(counts, default=0)
