"""Reads the table that nccl-tests prints, in any of its layouts and mixed with other output."""

from __future__ import annotations

import re
from dataclasses import dataclass

_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?(?:e[-+]?[0-9]{1,2})?"
# The out-of-place or in-place half of a row: time, algorithm bandwidth, bus bandwidth, wrong values.
_HALF = rf"\s+({_NUMBER})\s+{_NUMBER}\s+({_NUMBER})\s+({_NUMBER}|N/A)"
# A row has the size and the count, then the type, operation and root if this version prints them, and then
# both halves:
#   1024  256  float  sum  -1    14.1  0.07  92.5  0    14.0  0.07  92.6  0
_ROW = re.compile(
    rf"(?<![\w.\[,])([0-9]{{1,15}})\s+[0-9]{{1,15}}\s+[a-z]\w*(?:\s+[a-z]+)?(?:\s+-?[0-9]+)?{_HALF}{_HALF}(?!\S)"
)
_VERDICT = re.compile(r"Out of bounds values\s*:\s*([0-9]{1,18})")
_RANK = re.compile(r"#\s+Rank\s+([0-9]+)\s")
# A line of NCCL's own log, such as: n1:7:7 [0] NCCL INFO Launch mode Parallel
_LOG_LINE = re.compile(r"\S+:[0-9]+:[0-9]+ \[[0-9]+\][^\n]* NCCL (?:INFO|WARN)[^\n]*\n")


@dataclass(frozen=True)
class Row:
    """The out-of-place figures for one message size."""

    size: int
    microseconds: float
    bus_bandwidth: float


@dataclass(frozen=True)
class Table:
    """One run of an nccl-tests program: its rows, its number of ranks and its count of wrong values."""

    rows: tuple[Row, ...]
    ranks: int
    wrong: int | None  # None if the program did not check the values, or did not finish.


def parse_table(text: str) -> Table:
    """Returns the table in a run's output.

    In-place figures are left out, because a single rank moves no data in place.
    """
    # NCCL's log can land in the middle of a row, which is printed in pieces.
    text = _LOG_LINE.sub("", text)
    rows = []
    wrong_cells = []
    for line in text.splitlines():
        found = _ROW.search(line)
        if not found:
            continue
        size, microseconds, bus_bandwidth, wrong, _, _, wrong_in_place = found.groups()
        wrong_cells += [wrong, wrong_in_place]
        if int(size):
            rows.append(Row(int(size), float(microseconds), float(bus_bandwidth)))
    ranks = set(_RANK.findall(text))
    return Table(tuple(rows), ranks=len(ranks), wrong=_wrong_values(text, wrong_cells))


def _wrong_values(text: str, cells: list[str]) -> int | None:
    # Old versions print the largest error in these cells, such as 2e-07, which is not a count.
    in_rows = sum(int(cell) for cell in cells if cell.isdecimal())
    was_checked = any(cell != "N/A" for cell in cells)
    verdict = _VERDICT.search(text)
    if verdict and was_checked:
        return max(int(verdict[1]), in_rows)
    return in_rows or None
