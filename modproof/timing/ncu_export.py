"""Reads kernel times out of ncu's CSV (details and raw pages) and its text, summed up or not."""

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
    kernel: str
    metric: str
    unit: str
    mean: Printed
    launches: int = 1
    beside: tuple[Printed, ...] = ()
    summed_up: bool = False


def read_ncu(text: str, source: object, mark: str | None = None) -> list[Sample]:
    delimiter = delimiter_of(text, "Kernel Name")
    readings = list(_from_csv(text, delimiter, source) if delimiter else _from_text(text))
    readings = [each for each in readings if each.mean.text.lower() not in ("n/a", "")]
    if not readings:
        raise InputError(f"{source}: no kernel time from ncu in it; profile with --metrics {DURATION}")
    named = [DURATION if each.metric.lower() == "duration" else each.metric.lower() for each in readings]
    metric = DURATION if DURATION in named else named[0]
    printed = [
        Printed(each.mean.text, each.mean.line, nanoseconds_in(each.unit) == 1 and not each.summed_up)
        for each in readings
    ]
    notation = Notation([*printed, *(other for each in readings for other in each.beside)], source, mark)
    samples = []
    for each in (each for each, name in zip(readings, named) if name == metric):
        scale = nanoseconds_in(each.unit)
        if scale is None:
            raise InputError(f"{source}:{each.mean.line}: '{each.unit}' is not a unit of time")
        samples.append(
            Sample(each.kernel, each.launches, each.launches * notation.value(each.mean) * scale, metric)
        )
    return samples


def _from_csv(text: str, delimiter: str, source: object) -> Iterator[_Reading]:
    header: list[str] = []
    units: dict[str, str] = {}
    for number, cells in csv_rows(text, delimiter):
        if "kernel name" in map(str.lower, cells):
            header, units = [cell.lower() for cell in cells], {}
            continue
        row = dict(zip(header, cells))
        if "kernel name" not in row:
            continue
        if "metric name" in header:
            if re.fullmatch(_METRIC, row.get("metric name", ""), re.IGNORECASE):
                yield _detail(row, number, len(cells) > len(header), source)
        elif not row["kernel name"]:
            units = row if any(row.values()) else units
        elif len(cells) == len(header):
            for metric in (name for name in header if re.fullmatch(_METRIC, name)):
                yield _Reading(
                    row["kernel name"], metric, units.get(metric, ""), Printed(row[metric], number)
                )


def _detail(row: dict[str, str], line: int, overlong: bool, source: object) -> _Reading:
    value, launches = (
        row.get("metric value", row.get("average")),
        re.sub(r"\D", "", row.get("invocations", "1")),
    )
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
        summed_up="average" in row,
    )


def _from_text(text: str) -> Iterator[_Reading]:
    kernel, launches, summed_up = None, 1, False
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("==") or len(line) > 20_000:
            continue
        if (found := _VALUE_LINE.match(line)) and kernel:
            values = [Printed(each, number) for each in re.findall(NUMBER, found[3])]
            if summed_up and len(values) != 3:  # Spaces may part the columns as well as the thousands.
                values = [Printed(each, number) for each in found[3].split()]
            if values:
                yield _Reading(
                    kernel, found[1], found[2], values[-1], launches, tuple(values[:-1]), summed_up
                )
        elif heading := _KERNEL_LINE.match(line):
            count = heading[2] or heading[3]
            kernel, launches, summed_up = heading[1], int(count or 1), bool(count)
