"""Reads kernel times out of `nsys stats`: its kernel summary or its trace, as CSV or as text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from modproof.base.errors import InputError
from modproof.timing.numbers import NUMBER, UNIT, Notation, Printed, nanoseconds_in
from modproof.timing.samples import Sample, csv_rows, delimiter_of

_Row = tuple[int, dict[str, str]]
_COLUMN = re.compile(rf"(total time|duration)\s*(?:[(:]\s*({UNIT})\)?)?")
_NAMES = ("name", "kernel name", "operation")
_FRACTIONS = ("time", "avg", "average", "med", "stddev")


def read_nsys(text: str, source: object, mark: str | None = None) -> list[Sample]:
    delimiter = (
        None if re.search(r"(?m)^\s*-{3,}\s+-{3,}", text) else delimiter_of(text, "Total Time|Duration")
    )
    rows = [
        row
        for row in (_from_csv(text, delimiter, source) if delimiter else _from_text(text))
        if _is_kernel(row[1])
    ]
    # A file with both reports holds each launch twice.
    rows = [row for row in rows if "instances" in row[1]] or rows
    if not rows:
        raise InputError(
            f"{source}: no kernel time from nsys in it; save 'nsys stats --report cuda_gpu_kern_sum'"
        )
    found = []
    for line, row in rows:
        column = next(filter(None, map(_COLUMN.fullmatch, row)))
        scale = nanoseconds_in(column[2] or "ns") or 1  # Old versions name no unit, and mean nanoseconds.
        name = next(row[each] for each in _NAMES if each in row)
        found.append(
            (
                name,
                Printed(row.get("instances", "1"), line, True),
                Printed(row[column[0]], line, scale == 1),
                scale,
            )
        )
    beside = [
        Printed(value, line)
        for line, row in rows
        for name, value in row.items()
        if name.startswith(_FRACTIONS) and re.fullmatch(NUMBER, value)
    ]
    notation = Notation(
        [*(each for _, count, total, _ in found for each in (count, total)), *beside], source, mark
    )
    return [
        Sample(name, notation.value(count), notation.value(total) * scale)
        for name, count, total, scale in found
    ]


def _is_kernel(row: dict[str, str]) -> bool:
    name = next((row[each] for each in _NAMES if each in row), "")
    # API calls are counted as calls, NVTX ranges have a range column, and copies are in brackets.
    is_launch = "instances" in row or bool(row.get("grdx"))
    return bool(name) and is_launch and not name.startswith("[CUDA ") and any(map(_COLUMN.fullmatch, row))


def _from_csv(text: str, delimiter: str, source: object) -> Iterator[_Row]:
    header: list[str] = []
    for number, cells in csv_rows(text, delimiter):
        if any(_COLUMN.fullmatch(cell.lower()) for cell in cells):
            header = [cell.lower() for cell in cells]
        elif len(cells) == len(header) and any(cell[:1].isdigit() for cell in cells):
            yield number, dict(zip(header, cells))
        elif header and cells[0][:1].isdigit() and len(cells) > 2:
            raise InputError(
                f"{source}:{number}: the row does not fit its header; is it cut off, or unquoted?"
            )


def _from_text(text: str) -> Iterator[_Row]:
    """The dashes under a header give the columns, since numbers and names may hold spaces."""
    lines = text.expandtabs().split("\n")
    starts: list[int] = []
    header: list[str] = []

    def cells(line: str) -> list[str]:
        return [line[start:end].strip() for start, end in zip([0, *starts[1:]], [*starts[1:], None])]

    for number, line in enumerate(lines):
        if number and re.fullmatch(r"\s*-+(\s+-+)+\s*", line):
            starts = [dashes.start() - 1 for dashes in re.finditer(r"-+", line)]
            header = [cell.lower() for cell in cells(lines[number - 1])]
        elif (
            header
            and len(row := cells(line)) > 1
            and all(re.fullmatch(r"[0-9][^A-Za-z]*", each) for each in row[:2])
        ):
            yield number + 1, dict(zip(header, row))
