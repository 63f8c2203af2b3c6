"""The geometry of the HTML report's benchmark plots, and of any plot's axis. The template draws them."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from modproof.compliance.summary.overview import Overview
from modproof.history.memory import TREND_DAYS, Memory
from modproof.history.names import identity
from modproof.results.figures import figures_of, hardware_of, worst_by_name
from modproof.results.result import Status

HEIGHT = 100
WIDTH = 300
_MAX_STEPS = 5


class Tick(NamedTuple):
    """A mark on a vertical axis."""

    label: str
    y: float


@dataclass(frozen=True)
class Trace:
    """One node in a plot: its latest value, and its line over time."""

    node: str
    value: float
    slow: bool
    x: float  # The node's position among the nodes of the same type, worst first.
    y: float
    over_time: str  # The points of an SVG polyline.


@dataclass(frozen=True)
class Plot:
    """One benchmark figure on one kind of hardware, with a trace for each node."""

    name: str
    hardware: str
    unit: str
    top: float
    median: float
    median_y: float
    days: list[str]
    traces: list[Trace]
    ticks: list[Tick]


@dataclass(frozen=True)
class _Point:
    """One node's value of a figure, now and on earlier days."""

    node: str
    value: float
    slow: bool
    history: dict[str, float]


def axis_for(largest: float, smallest_step: float = 0.0) -> tuple[float, list[Tick]]:
    """Returns the top and the round ticks of an axis that starts at zero and has room for `largest`."""
    largest = largest if 0 < largest < math.inf else 1.0
    magnitude = 10.0 ** math.floor(math.log10(largest / _MAX_STEPS))
    step = next(
        magnitude * factor for factor in (1, 2, 5, 10, 20) if magnitude * factor * _MAX_STEPS >= largest
    )
    step = max(step, smallest_step)
    steps = math.ceil(largest / step)
    top = steps * step
    return top, [Tick(f"{number * step:,.6g}", _y(number * step, top)) for number in range(steps + 1)]


def benchmarks(overview: Overview) -> list[Plot]:
    """Returns a plot for each figure on each kind of hardware. Each node shows its worst value."""
    points = defaultdict(list)
    for node in overview.report.nodes:
        memory = overview.memories.get(identity(node))
        for result in node.own:
            if not result.is_benchmark:
                continue
            hardware = hardware_of(gpu.model for gpu in node.gpus)
            figures = list(figures_of([result]))
            slow = result.status is not Status.PASS
            for name, value in worst_by_name(figures).items():
                unit = next(figure.unit for figure in figures if figure.name == name)
                points[name, hardware, unit].append(_Point(node.node, value, slow, _history(memory, name)))
    plots = []
    for name, hardware, unit in sorted(points):
        plots.append(_plot(name, hardware, unit, points[name, hardware, unit]))
    return plots


def _history(memory: Memory | None, figure: str) -> dict[str, float]:
    """Returns a node's values of one figure, by day."""
    if memory is None:
        return {}
    return {day: record.figures[figure] for day, record in memory.days.items() if figure in record.figures}


def _plot(name: str, hardware: str, unit: str, points: list[_Point]) -> Plot:
    is_bandwidth = unit.endswith("/s")
    worst_first = sorted(points, key=lambda point: point.value, reverse=not is_bandwidth)
    all_days: set[str] = set()
    all_values = []
    for point in worst_first:
        all_days.update(point.history)
        all_values += [point.value, *point.history.values()]
    days = sorted(all_days)[-TREND_DAYS:]
    top, ticks = axis_for(1.05 * max(all_values))
    traces = []
    for rank, point in enumerate(worst_first):
        x, y = _x(rank, len(points)), _y(point.value, top)
        traces.append(Trace(point.node, point.value, point.slow, x, y, _polyline(point.history, days, top)))
    median = statistics.median(point.value for point in worst_first)
    return Plot(name, hardware, unit, top, median, _y(median, top), days, traces, ticks)


def _polyline(history: dict[str, float], days: list[str], top: float) -> str:
    corners = []
    for position, day in enumerate(days):
        if day in history:
            corners.append(f"{_x(position, len(days)):.0f},{_y(history[day], top):.0f}")
    if len(corners) == 1:  # SVG draws nothing for a line of one point.
        corners.append(corners[0])
    return " ".join(corners)


def _x(position: int, count: int) -> float:
    return round(WIDTH * (position + 0.5) / count, 1)


def _y(value: float, top: float) -> float:
    return round(HEIGHT * (1 - value / top), 1)
