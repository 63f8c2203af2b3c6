"""How many GPUs a node had when it was last whole."""

from __future__ import annotations

from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import expected_gpus
from modproof.history.runs import History
from modproof.results.evidence import GpuSource


def gpus_last_seen(history: History) -> int:
    """The count at the last look. While a run's word stands that a GPU is gone, the count before that."""
    if not history.runs:
        return 0
    ledger = Ledger(history.runs)
    counts = [expected_gpus(entry.result).get(GpuSource.STORE, 0) for entry in ledger.faults]
    if ledger.last_gpu_count:
        counts.append(len(ledger.last_gpu_count.report.gpus))
    return max(counts, default=0)
