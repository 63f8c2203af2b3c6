"""Reads the table that nccl-tests prints, in any of its layouts and amid other output."""

from __future__ import annotations

import re
from dataclasses import dataclass

_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?(?:e[-+]?[0-9]{1,2})?"
_PLACE = rf"\s+({_NUMBER})\s+{_NUMBER}\s+({_NUMBER})\s+({_NUMBER}|N/A)"
# Size and count; then type, operation and root as far as this version prints them; then both halves.
_ROW = re.compile(
    rf"(?<![\w.\[,])([0-9]{{1,15}})\s+[0-9]{{1,15}}\s+[a-z]\w*(?:\s+[a-z]+)?(?:\s+-?[0-9]+)?{_PLACE}{_PLACE}(?!\S)"
)
_VERDICT = re.compile(r"Out of bounds values\s*:\s*([0-9]{1,18})")


@dataclass(frozen=True)
class Row:
    size: int
    microseconds: float
    bus_bandwidth: float


@dataclass(frozen=True)
class Table:
    rows: tuple[Row, ...]
    ranks: int
    wrong: int | None  # None if it did not check, or did not get to the end.


def parse_table(text: str) -> Table:
    """Out-of-place figures only: in place, one rank has nothing to move."""
    # NCCL's log can land in the middle of a row, which is printed in pieces.
    clean = re.sub(r"\S+:[0-9]+:[0-9]+ \[[0-9]+\][^\n]* NCCL (?:INFO|WARN)[^\n]*\n", "", text)
    found = list(filter(None, map(_ROW.search, clean.splitlines())))
    verdict, checks = _VERDICT.search(clean), [each for row in found for each in (row[4], row[7])]
    # Old versions print the largest error there, which is no count.
    counted = sum(int(each) for each in checks if each.isdecimal())
    wrong = max(int(verdict[1]), counted) if verdict and set(checks) - {"N/A"} else counted or None
    rows = tuple(Row(int(row[1]), float(row[2]), float(row[3])) for row in found if row[1].strip("0"))
    return Table(rows, len(set(re.findall(r"#\s+Rank\s+([0-9]+)\s", clean))), wrong)
