"""Reads what NVSHMEM's performance tests print."""

from __future__ import annotations

import re
from dataclasses import dataclass

_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
# &&&& PERF JOB___SCOPE___size__BYTES___NAME VALUE +UNIT. The sign is + if more is better, else -.
_MACHINE = re.compile(rf"&&&& PERF (\w+?)___(\S+?)___size__([0-9]{{1,15}})___\S+ ({_NUMBER}) ([+-])")
# The names of collective tests, such as bcast_latency or barrier_on_stream.
_COLLECTIVE = re.compile(
    r"_on_stream$|^(alltoall|barrier|bcast|fcollect|red\w+|sync|tile_\w+)_latency$|^malloc$"
)


@dataclass(frozen=True)
class Point:
    """One latency or bandwidth, for one message size."""

    series: str  # The operation and its scope.
    size: int
    value: float
    is_bandwidth: bool


def needs_two_processes(test: str) -> bool:
    """Returns whether a test is point-to-point, and so needs two processes. Collectives take any number."""
    return not _COLLECTIVE.search(test)


def parse_points(text: str) -> list[Point]:
    """Returns the figures in a test's machine-readable lines, or else in its tables."""
    points = []
    for job, scope, size, value, sign in _MACHINE.findall(text):
        points.append(Point(f"{job} {scope}", int(size), float(value), is_bandwidth=sign == "+"))
    return points or _from_tables(text)


def _from_tables(text: str) -> list[Point]:
    """Returns the figures in a test's tables.

    Tests print tables when the launcher did not pass NVSHMEM_MACHINE_READABLE_OUTPUT on to them.
    """
    points = []
    title = ""
    columns: list[str] = []
    for line in text.splitlines():
        words = line.replace(" (", "(").split()  # Makes one word of a heading such as "size (B)".
        if len(words) == 1 and line.startswith("#"):
            title = line[1:].strip()
        elif words and words[0] == "size(B)":
            columns = words
        elif point := _from_row(title, columns, words):
            points.append(point)
    return points


def _from_row(title: str, columns: list[str], words: list[str]) -> Point | None:
    if not columns or len(words) != len(columns) or not re.fullmatch("[0-9]{1,15}", words[0]):
        return None
    row = dict(zip(columns, words))
    figures = [column for column in columns if re.match("(?i)latency|bw|bandwidth", column)]
    if not figures:
        return None
    column = figures[0]
    if not re.fullmatch(_NUMBER, row[column]):
        return None
    return Point(
        series=f"{title} {row.get('scope') or row.get('type')}",
        size=int(words[0]),
        value=float(row[column]),
        is_bandwidth=not column.startswith("latency"),
    )
