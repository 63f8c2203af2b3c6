"""The sample that both export readers return, and the CSV handling that they share."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

DURATION = "gpu__time_duration.sum"
_LOG = re.compile(r"==[A-Z]+==")


@dataclass(frozen=True)
class Sample:
    """Some launches of a kernel, and their total time."""

    kernel: str
    launches: float
    total_ns: float
    metric: str = DURATION


def csv_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and the cells of each CSV row.

    Each line is parsed separately, so that a stray quote in a program's output cannot affect the lines after
    it.
    """
    for number, line in enumerate(text.replace("\0", "").split("\n"), 1):
        if delimiter not in line or _LOG.match(line):
            continue
        reader = csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error:
            continue
        yield number, [cell.strip() for cell in cells]


def delimiter_of(text: str, column: str) -> str | None:
    """Returns the most common delimiter in the first line that matches `column`, or None if there is none."""
    header = re.search(rf"(?im)^.*(?:{column}).*$", text)
    if not header:
        return None
    delimiter = max(",;\t", key=header[0].count)
    return delimiter if delimiter in header[0] else None
