"""Reads nvbandwidth's JSON. It exits 0 on waived and failed cases, so only the figures count."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any

from modproof.base.text import one_line

CASES = {
    "host_to_device": "host_to_device_memcpy_ce",
    "device_to_host": "device_to_host_memcpy_ce",
    "gpu_to_gpu": "device_to_device_memcpy_read_ce",
    "host_latency": "host_device_latency_sm",
    "gpu_to_gpu_latency": "device_to_device_latency_sm",
}
BETWEEN_GPUS = {"gpu_to_gpu", "gpu_to_gpu_latency"}


@dataclass(frozen=True)
class Case:
    cells: tuple[tuple[int, int, float], ...] = ()  # Row, column, value.
    waived: bool = False
    problem: str = ""


def parse_case(text: str, name: str) -> Case:
    try:
        start = text.rindex("{", 0, text.index('"nvbandwidth"'))  # A launcher or a banner may print first.
        report = json.JSONDecoder().raw_decode(text, start)[0]["nvbandwidth"]
        if report.get("error"):
            return Case(problem=one_line(str(report["error"])))
        return _case(next(each for each in report["testcases"] if each["name"] == name))
    except (ValueError, KeyError, TypeError, AttributeError, StopIteration, RecursionError, OverflowError):
        return Case(problem=f"it printed no result for {name}")


def _case(case: dict[str, Any]) -> Case:
    if case["status"] == "Waived":
        return Case(waived=True)
    if case["status"] != "Passed" or case.get("error"):
        return Case(problem=one_line(f"{case['name']} ended as {case['status']} {case.get('error', '')}"))
    rows = enumerate(case["bandwidth_matrix"])
    cells = [
        (row, column, float(cell))
        for row, cells in rows
        for column, cell in enumerate(cells)
        if cell != "N/A"
    ]
    if not cells or not all(math.isfinite(value) for _, _, value in cells):
        return Case(problem=f"{case['name']} has no figure")
    return Case(tuple(cells))
