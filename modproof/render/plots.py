"""The geometry of the HTML report's plots. The template draws them."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

from modproof.compliance.changes import identity
from modproof.compliance.standing import Overview
from modproof.history.memory import TREND_DAYS
from modproof.results.figures import figures_of, hardware_of, worst_by_name
from modproof.results.model import FAULTS, Status

HEIGHT = 100
WIDTH = 300


@dataclass(frozen=True)
class Bar:
    day: str
    parts: list[tuple[str, int, float, float]]  # Verdict, nodes, top, height.


@dataclass(frozen=True)
class Trace:
    node: str
    value: float
    slow: bool
    x: float  # Among its peers, worst first.
    y: float
    over_time: str


@dataclass(frozen=True)
class Plot:
    name: str
    hardware: str
    unit: str
    top: float
    median: float
    median_y: float
    days: list[str]
    traces: list[Trace]


def trend(overview: Overview) -> list[Bar]:
    tallies: dict[str, Counter[Status]] = defaultdict(Counter)
    for memory in overview.memories.values():
        for day, record in memory.days.items():
            tallies[day][record.verdict] += 1
    tallest = max((sum(tally.values()) for tally in tallies.values()), default=1)
    bars = []
    for day in sorted(tallies)[-TREND_DAYS:]:
        parts, top = [], float(HEIGHT)
        counts = {status: tallies[day][status] for status in (*FAULTS, Status.PASS) if tallies[day][status]}
        # One bad node in a thousand must still show.
        heights = {status: max(3.0, HEIGHT * count / tallest) for status, count in counts.items()}
        squeeze = min(1.0, HEIGHT / sum(heights.values(), 0.001))
        for status, count in counts.items():
            top -= heights[status] * squeeze
            parts.append((status.value, count, round(top, 1), round(heights[status] * squeeze, 1)))
        bars.append(Bar(day, parts))
    return bars


def benchmarks(overview: Overview) -> list[Plot]:
    """One plot for each figure on each kind of node. A node shows its worst cell."""
    points = defaultdict(list)
    for node in overview.report.nodes:
        memory = overview.memories.get(identity(node))
        for result in (each for each in node.own if each.is_benchmark):
            figures = list(figures_of([result]))
            for name, value in worst_by_name(figures).items():
                past = {
                    day: each.figures[name]
                    for day, each in (memory.days if memory else {}).items()
                    if name in each.figures
                }
                unit = next(each.unit for each in figures if each.name == name)
                points[name, hardware_of(gpu.model for gpu in node.gpus), unit].append(
                    (value, node.node, result.status is not Status.PASS, past)
                )
    return [_plot(*key, each) for key, each in sorted(points.items())]


def _plot(
    name: str, hardware: str, unit: str, points: list[tuple[float, str, bool, dict[str, float]]]
) -> Plot:
    points.sort(key=lambda point: point[0], reverse=not unit.endswith("/s"))
    days = sorted({day for *_, past in points for day in past})[-TREND_DAYS:]
    top = 1.1 * max(value for now, _, _, past in points for value in (now, *past.values())) or 1.0

    def height(value: float) -> float:
        return round(HEIGHT * (1 - value / top), 1)

    def across(position: int, count: int) -> float:
        return round(WIDTH * (position + 0.5) / count, 1)

    traces = []
    for rank, (value, node, slow, past) in enumerate(points):
        line = [
            f"{across(step, len(days)):.0f},{height(past[day]):.0f}"
            for step, day in enumerate(days)
            if day in past
        ]
        traces.append(
            Trace(
                node,
                value,
                slow,
                across(rank, len(points)),
                height(value),
                " ".join(line * (1 + (len(line) == 1))),
            )
        )
    median = statistics.median(point[0] for point in points)
    return Plot(name, hardware, unit, top, median, height(median), days, traces)
