"""Reads kernel times out of `nsys stats`: its kernel summary or its trace, as CSV or as text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from modproof.base.errors import InputError
from modproof.base.memory import DoesNotFit, usable_memory
from modproof.timing.numbers import NUMBER, UNIT, Notation, Printed, nanoseconds_in
from modproof.timing.samples import Sample, csv_rows, delimiter_of

_TIME_COLUMN = re.compile(rf"(total time|duration)\s*(?:[(:]\s*({UNIT})\)?)?")
_NAME_COLUMNS = ("name", "kernel name", "operation")
_FRACTION_COLUMNS = ("time", "avg", "average", "med", "stddev")
_BYTES_FOR_A_ROW = 2048  # The memory that one parsed row needs.


@dataclass(frozen=True)
class _Row:
    """A row of a table, with its cells by lower-case column name."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class _Reading:
    """A kernel's launches and total time, still as printed."""

    kernel: str
    launches: Printed
    total: Printed
    scale: float  # How many nanoseconds one unit of `total` has.


def read_nsys(text: str, source: object, mark: str | None = None) -> list[Sample]:
    """Returns the samples in an export of `nsys stats`. `mark` is the decimal mark, if the user gave one."""
    rows = _kernel_rows(text, source)
    if not rows:
        raise InputError(
            f"{source}: no kernel time from nsys in it; save 'nsys stats --report cuda_gpu_kern_sum'"
        )
    readings = [_reading(row) for row in rows]
    numbers = []
    for reading in readings:
        numbers += [reading.launches, reading.total]
    for row in rows:
        numbers += _fractions_in(row)
    notation = Notation(numbers, source, mark)
    samples = []
    for reading in readings:
        launches = notation.value(reading.launches)
        total_ns = notation.value(reading.total) * reading.scale
        samples.append(Sample(reading.kernel, launches, total_ns))
    return samples


def _kernel_rows(text: str, source: object) -> list[_Row]:
    is_text_table = re.search(r"(?m)^\s*-{3,}\s+-{3,}", text)
    delimiter = None if is_text_table else delimiter_of(text, "Total Time|Duration")
    rows = _from_csv(text, delimiter, source) if delimiter else _from_text(text)
    most = usable_memory() // 2 // _BYTES_FOR_A_ROW
    kernel_rows = list(islice(filter(_is_kernel, rows), most + 1))
    if len(kernel_rows) > most:
        raise InputError(f"{source}: {DoesNotFit()}, or save only 'nsys stats --report cuda_gpu_kern_sum'")
    # A file with both the summary and the trace holds each launch twice.
    summary_rows = [row for row in kernel_rows if "instances" in row.cells]
    return summary_rows or kernel_rows


def _is_kernel(row: _Row) -> bool:
    name = _name(row)
    if not name or name.startswith("[CUDA "):  # Memory copies are named in brackets.
        return False
    # The rows of API calls have neither instances nor a grid, and those of NVTX ranges have no name.
    is_launch = "instances" in row.cells or bool(row.cells.get("grdx"))
    return is_launch and any(_TIME_COLUMN.fullmatch(column) for column in row.cells)


def _name(row: _Row) -> str:
    for column in _NAME_COLUMNS:
        if column in row.cells:
            return row.cells[column]
    return ""


def _reading(row: _Row) -> _Reading:
    time_columns = [found for column in row.cells if (found := _TIME_COLUMN.fullmatch(column))]
    column, unit = time_columns[0].group(0, 2)
    scale = nanoseconds_in(unit or "ns") or 1  # Old versions name no unit, and mean nanoseconds.
    launches = Printed(row.cells.get("instances", "1"), row.line, whole=True)
    total = Printed(row.cells[column], row.line, whole=scale == 1)
    return _Reading(_name(row), launches, total, scale)


def _fractions_in(row: _Row) -> list[Printed]:
    """Returns the row's percentages and averages. They help to find the file's decimal mark."""
    numbers = []
    for column, cell in row.cells.items():
        if column.startswith(_FRACTION_COLUMNS) and re.fullmatch(NUMBER, cell):
            numbers.append(Printed(cell, row.line))
    return numbers


def _from_csv(text: str, delimiter: str, source: object) -> Iterator[_Row]:
    header: list[str] = []
    for number, cells in csv_rows(text, delimiter):
        if any(_TIME_COLUMN.fullmatch(cell.lower()) for cell in cells):
            header = [cell.lower() for cell in cells]
        elif len(cells) == len(header) and any(cell[:1].isdigit() for cell in cells):
            yield _Row(number, dict(zip(header, cells)))
        elif header and cells[0][:1].isdigit() and len(cells) > 2:
            raise InputError(
                f"{source}:{number}: the row does not fit its header; is it cut off, or unquoted?"
            )


def _from_text(text: str) -> Iterator[_Row]:
    """Yields the rows of a text table.

    The dashes under the header show where the columns are, since cells may contain spaces.
    """
    lines = text.expandtabs().split("\n")
    starts: list[int] = []
    header: list[str] = []
    for index, line in enumerate(lines):
        if index > 0 and re.fullmatch(r"\s*-+(\s+-+)+\s*", line):
            starts = [dashes.start() - 1 for dashes in re.finditer(r"-+", line)]
            header = [cell.lower() for cell in _split_columns(lines[index - 1], starts)]
        elif header:
            cells = _split_columns(line, starts)
            if all(re.fullmatch(r"[0-9][^A-Za-z]*", cell) for cell in cells[:2]):
                yield _Row(index + 1, dict(zip(header, cells)))


def _split_columns(line: str, starts: list[int]) -> list[str]:
    """Cuts a line where each column starts. The first and last columns reach the ends of the line."""
    edges = [0, *starts[1:], len(line)]
    return [line[start:end].strip() for start, end in zip(edges, edges[1:])]
