"""Reads what NVSHMEM's performance tests print."""

from __future__ import annotations

import re
from dataclasses import dataclass

_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_MACHINE = re.compile(rf"&&&& PERF (\w+?)___(\S+?)___size__([0-9]{{1,15}})___\S+ ({_NUMBER}) ([+-])")
_COLLECTIVE = re.compile(
    r"_on_stream$|^(alltoall|barrier|bcast|fcollect|red\w+|sync|tile_\w+)_latency$|^malloc$"
)


@dataclass(frozen=True)
class Point:
    series: str  # The operation and its scope.
    size: int
    value: float
    is_bandwidth: bool


def needs_two_processes(test: str) -> bool:
    """Every point-to-point test needs exactly two. Collectives run with any number."""
    return not _COLLECTIVE.search(test)


def parse_points(text: str) -> list[Point]:
    points = [
        Point(f"{job} {scope}", int(size), float(value), sign == "+")
        for job, scope, size, value, sign in _MACHINE.findall(text)
    ]
    return points or _from_tables(text)


def _from_tables(text: str) -> list[Point]:
    """For a launcher that did not pass NVSHMEM_MACHINE_READABLE_OUTPUT on."""
    points, title, columns = [], "", []
    for line in text.splitlines():
        words = line.replace(" (", "(").split()
        if len(words) == 1 and line.startswith("#"):
            title = line[1:].strip()
        elif words[:1] == ["size(B)"]:
            columns = words
        elif columns and len(words) == len(columns) and re.fullmatch("[0-9]{1,15}", words[0]):
            row = dict(zip(columns, words))
            name = next((each for each in columns if re.match("(?i)latency|bw|bandwidth", each)), "")
            if re.fullmatch(_NUMBER, row.get(name, "")):
                series = f"{title} {row.get('scope') or row.get('type')}"
                points.append(Point(series, int(words[0]), float(row[name]), not name.startswith("latency")))
    return points
