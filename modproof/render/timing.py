"""The answer to 'why do ncu and nsys disagree?'."""

from __future__ import annotations

import json
from collections.abc import Sequence

from tabulate import tabulate

from modproof.base.records import to_data
from modproof.base.text import one_line
from modproof.timing.compare import KernelTimes, Mean
from modproof.timing.samples import DURATION

_REASONS = """\
The two are not expected to be equal. By default ncu:
  locks the GPU's clocks below their boost (--clock-control none turns that off)
  flushes the caches before each pass (--cache-control none)
  runs kernels one at a time, where nsys sees them overlap and compete
Means here are weighted by launches. Averaging ncu's per-group averages by hand is not."""


def timing_text(kernels: Sequence[KernelTimes], warnings: Sequence[str]) -> str:
    def cells(mean: Mean | None) -> list[str]:
        return (
            [f"{mean.microseconds:.{1 if mean.microseconds >= 100 else 3}f} µs", str(mean.launches)]
            if mean
            else ["-", "-"]
        )

    rows = [
        [
            one_line(each.kernel, 60),
            *cells(each.ncu),
            *cells(each.nsys),
            "-" if each.gap_percent is None else f"{each.gap_percent:+.1f}%",
        ]
        for each in kernels
    ]
    headers = ["kernel", "ncu mean", "launches", "nsys mean", "launches", "gap"]
    table = tabulate(rows, headers, tablefmt="plain", disable_numparse=True)
    return (
        "\n\n".join(filter(None, [table, "\n".join(f"warning: {each}" for each in warnings), _REASONS]))
        + "\n"
    )


def timing_json(kernels: Sequence[KernelTimes], warnings: Sequence[str], metric: str) -> str:
    entries = [{**to_data(each), "gap_percent": each.gap_percent} for each in kernels]
    return (
        json.dumps({"schema": 1, "metric": metric, "kernels": entries, "warnings": warnings}, indent=1) + "\n"
    )


def timing_warnings(kernels: Sequence[KernelTimes], metric: str) -> list[str]:
    warnings = [f"ncu measured {one_line(metric)}; kernel time is {DURATION}"] * (metric != DURATION)
    for each in kernels:
        if each.ncu and each.nsys and each.ncu.launches != each.nsys.launches:
            warnings.append(f"the two saw different numbers of launches of {one_line(each.kernel, 60)}")
    return warnings
