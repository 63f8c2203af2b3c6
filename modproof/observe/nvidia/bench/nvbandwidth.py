"""Reads nvbandwidth's JSON. nvbandwidth exits 0 on waived and failed cases, so only the figures count."""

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
    """The figures of one test case, or why it has none."""

    cells: tuple[tuple[int, int, float], ...] = ()  # Row, column, value.
    waived: bool = False
    problem: str = ""


def parse_case(text: str, name: str) -> Case:
    """Returns the test case with this name from the output of `nvbandwidth --json`."""
    no_result = Case(problem=f"it printed no result for {name}")
    try:
        start = text.rindex("{", 0, text.index('"nvbandwidth"'))  # A launcher or a banner may print first.
        document, _ = json.JSONDecoder().raw_decode(text, start)
        report = document["nvbandwidth"]
        if report.get("error"):
            return Case(problem=one_line(str(report["error"])))
        for case in report["testcases"]:
            if case["name"] == name:
                return _case(case)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
        return no_result
    return no_result


def _case(case: dict[str, Any]) -> Case:
    if case["status"] == "Waived":
        return Case(waived=True)
    if case["status"] != "Passed" or case.get("error"):
        return Case(problem=one_line(f"{case['name']} ended as {case['status']} {case.get('error', '')}"))
    cells = []
    for row, values in enumerate(case["bandwidth_matrix"]):
        for column, value in enumerate(values):
            if value != "N/A":
                cells.append((row, column, float(value)))
    if not cells or not all(math.isfinite(value) for _, _, value in cells):
        return Case(problem=f"{case['name']} has no figure")
    return Case(tuple(cells))
