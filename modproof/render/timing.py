"""The output of `modproof timing`: kernel times from ncu and nsys, and why they differ."""

from __future__ import annotations

import json
from collections.abc import Sequence

from tabulate import tabulate

from modproof.base.records import to_data
from modproof.base.text import one_line
from modproof.timing.compare import KernelTimes, Mean
from modproof.timing.samples import DURATION

_REASONS = """\
The times of ncu and nsys are not expected to be equal. By default ncu:
  locks the GPU's clocks below their boost (--clock-control none turns that off)
  flushes the caches before each pass (--cache-control none)
  runs kernels one at a time, where nsys sees them overlap and compete
The means here are weighted by launches. A plain average of ncu's per-group averages is not."""


def timing_text(kernels: Sequence[KernelTimes], warnings: Sequence[str]) -> str:
    """Returns a table of the kernels, then the warnings, then the usual reasons for a gap."""
    rows = []
    for times in kernels:
        gap = "-" if times.gap_percent is None else f"{times.gap_percent:+.1f}%"
        rows.append([one_line(times.kernel, 60), *_mean_cells(times.ncu), *_mean_cells(times.nsys), gap])
    headers = ["kernel", "ncu mean", "launches", "nsys mean", "launches", "gap"]
    paragraphs = [tabulate(rows, headers, tablefmt="plain", disable_numparse=True)]
    if warnings:
        paragraphs.append("\n".join(f"warning: {warning}" for warning in warnings))
    paragraphs.append(_REASONS)
    return "\n\n".join(paragraphs) + "\n"


def _mean_cells(mean: Mean | None) -> list[str]:
    if mean is None:
        return ["-", "-"]
    decimals = 1 if mean.microseconds >= 100 else 3
    return [f"{mean.microseconds:.{decimals}f} µs", str(mean.launches)]


def timing_json(kernels: Sequence[KernelTimes], warnings: Sequence[str], metric: str) -> str:
    """Returns the kernels and the warnings as JSON."""
    entries = [{**to_data(times), "gap_percent": times.gap_percent} for times in kernels]
    document = {"schema": 1, "metric": metric, "kernels": entries, "warnings": warnings}
    return json.dumps(document, indent=1) + "\n"


def timing_warnings(kernels: Sequence[KernelTimes], metric: str) -> list[str]:
    """Returns the reasons why the two exports may not be comparable."""
    warnings = []
    if metric != DURATION:
        warnings.append(f"ncu measured {one_line(metric)}; kernel time is {DURATION}")
    for times in kernels:
        if times.ncu and times.nsys and times.ncu.launches != times.nsys.launches:
            warnings.append(f"ncu and nsys saw different numbers of launches of {one_line(times.kernel, 60)}")
    return warnings
