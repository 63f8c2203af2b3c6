"""Reads kernel times from ncu's CSV (details and raw pages) and its text, per launch or summarised."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from modproof.base.errors import InputError
from modproof.timing.numbers import NUMBER, UNIT, Notation, Printed, nanoseconds_in
from modproof.timing.samples import DURATION, Sample, csv_rows, delimiter_of

# "Duration" is the label of gpu__time_duration.sum in the default sections.
_METRIC = r"gpu__time_\w+\.\w+|Duration"
_VALUE_LINE = re.compile(rf"(?i)\s*({_METRIC})\s+({UNIT})\s+(\S.*?)\s*$")
_KERNEL_LINE = re.compile(
    r"\s*(\S.*?)(?:,? \(\d+, ?\d+, ?\d+\)x\(\d+, ?\d+, ?\d+\)|, Block Size \d|, \d{4}-\w{3}-\d\d [\d:]+)"
    r"(?:.*?(?:Invocations (\d{1,9})|(\d{1,9}) invocations))?"
)


@dataclass(frozen=True)
class _Reading:
    """One time metric of one kernel, with its value still as printed."""

    kernel: str
    metric: str
    unit: str
    mean: Printed
    launches: int = 1
    other_numbers: tuple[Printed, ...] = ()  # The minimum and maximum. They help find the decimal mark.
    is_summary: bool = False


def read_ncu(text: str, source: object, mark: str | None = None) -> list[Sample]:
    """Returns the samples in an ncu export. `mark` is the decimal mark, if the user gave one.

    All samples are of one metric: the duration, or else the first time metric in the export.
    """
    delimiter = delimiter_of(text, "Kernel Name")
    found = _from_csv(text, delimiter, source) if delimiter else _from_text(text)
    readings = [reading for reading in found if reading.mean.text.lower() not in ("n/a", "")]
    if not readings:
        raise InputError(f"{source}: no kernel time from ncu in it; profile with --metrics {DURATION}")
    metrics = [_metric_name(reading) for reading in readings]
    metric = DURATION if DURATION in metrics else metrics[0]
    notation = Notation(_numbers_in(readings), source, mark)
    samples = []
    for reading in readings:
        if _metric_name(reading) != metric:
            continue
        scale = nanoseconds_in(reading.unit)
        if scale is None:
            raise InputError(f"{source}:{reading.mean.line}: '{reading.unit}' is not a unit of time")
        total_ns = reading.launches * notation.value(reading.mean) * scale
        samples.append(Sample(reading.kernel, reading.launches, total_ns, metric))
    return samples


def _metric_name(reading: _Reading) -> str:
    name = reading.metric.lower()
    return DURATION if name == "duration" else name


def _numbers_in(readings: list[_Reading]) -> list[Printed]:
    """Returns every number that may show which decimal mark the file uses."""
    numbers = []
    for reading in readings:
        whole = nanoseconds_in(reading.unit) == 1 and not reading.is_summary
        numbers.append(Printed(reading.mean.text, reading.mean.line, whole))
    for reading in readings:
        numbers.extend(reading.other_numbers)
    return numbers


def _from_csv(text: str, delimiter: str, source: object) -> Iterator[_Reading]:
    header: list[str] = []
    units: dict[str, str] = {}
    for number, cells in csv_rows(text, delimiter):
        lowered = [cell.lower() for cell in cells]
        if "kernel name" in lowered:
            header, units = lowered, {}
            continue
        row = dict(zip(header, cells))
        if "kernel name" not in row:
            continue
        if "metric name" in header:  # The details page has a row for each metric.
            if re.fullmatch(_METRIC, row.get("metric name", ""), re.IGNORECASE):
                yield _details_row(row, number, len(cells) > len(header), source)
        elif not row["kernel name"]:  # The raw page has a row of units under its header.
            if any(row.values()):
                units = row
        elif len(cells) == len(header):  # The raw page has a column for each metric.
            for column in header:
                if re.fullmatch(_METRIC, column):
                    mean = Printed(row[column], number)
                    yield _Reading(row["kernel name"], column, units.get(column, ""), mean)


def _details_row(row: dict[str, str], line: int, overlong: bool, source: object) -> _Reading:
    """Reads one row of the details page. `overlong` means that the row has more cells than the header."""
    value = row.get("metric value", row.get("average"))
    launches = re.sub(r"\D", "", row.get("invocations", "1"))
    if value is None or overlong or not 0 < len(launches) < 10:
        raise InputError(
            f"{source}:{line}: the row does not fit its header; is it cut off, or a number unquoted?"
        )
    return _Reading(
        row["kernel name"],
        row["metric name"],
        row.get("metric unit", ""),
        Printed(value, line),
        int(launches),
        is_summary="average" in row,
    )


def _from_text(text: str) -> Iterator[_Reading]:
    kernel, launches, is_summary = None, 1, False
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("==") or len(line) > 20_000:
            continue
        value_line = _VALUE_LINE.match(line)
        if value_line and kernel:
            metric, unit, columns = value_line.groups()
            values = _values_in(columns, number, is_summary)
            if values:
                yield _Reading(kernel, metric, unit, values[-1], launches, tuple(values[:-1]), is_summary)
        elif heading := _KERNEL_LINE.match(line):
            invocations = heading[2] or heading[3]
            kernel = heading[1]
            launches = int(invocations or 1)
            is_summary = bool(invocations)


def _values_in(columns: str, line: int, is_summary: bool) -> list[Printed]:
    """Returns the numbers after a metric's unit. A summary has three: minimum, maximum and average."""
    texts = re.findall(NUMBER, columns)
    if is_summary and len(texts) != 3:  # A space between columns was taken for a thousands separator.
        texts = columns.split()
    return [Printed(text, line) for text in texts]
