"""What both readers give: launches of a kernel, and the time that they took."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

DURATION = "gpu__time_duration.sum"
_LOG = re.compile(r"==[A-Z]+==")


@dataclass(frozen=True)
class Sample:
    kernel: str
    launches: float
    total_ns: float
    metric: str = DURATION


def csv_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Line by line, so that a stray quote in a program's output cannot swallow the rest."""
    for number, line in enumerate(text.replace("\0", "").split("\n"), 1):
        if delimiter in line and not _LOG.match(line):
            try:
                yield (
                    number,
                    [
                        cell.strip()
                        for cell in next(
                            csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True)
                        )
                    ],
                )
            except csv.Error:
                continue


def delimiter_of(text: str, column: str) -> str | None:
    """The one in the header that holds this column."""
    header = re.search(rf"(?im)^.*(?:{column}).*$", text)
    counts = {each: header[0].count(each) for each in ",;\t"} if header else {}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None
