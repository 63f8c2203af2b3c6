"""The geometry of the HTML report's charts, which have a bar for each day. The template draws them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

from modproof.base import clock
from modproof.compliance.summary.overview import Overview
from modproof.history.memory import TREND_DAYS, Day
from modproof.render.plots import HEIGHT, Tick, axis_for
from modproof.results.result import FAULTS, Status

_MIN_PART_HEIGHT = 3.0  # One bad node in a thousand must still show.
_BOTTOM_UP = (*FAULTS, Status.NOT_APPLICABLE, Status.PASS)


@dataclass(frozen=True)
class Bar:
    """One day's count, stacked by status."""

    day: str
    parts: list[tuple[str, int, float, float]]  # Status, count, top, height.
    slot: int  # The bar's position on the axis. A day with no run leaves a gap.


@dataclass(frozen=True)
class Chart:
    """Bars, with their axis."""

    title: str
    unit: str
    bars: list[Bar]
    ticks: list[Tick]
    legend: list[str]


def by_verdict(overview: Overview) -> list[Bar]:
    """Returns a bar for each day that counts the nodes by verdict. Only a site's own template uses it."""
    tallies = _tallies(overview, lambda day: day.verdict)
    return _bars(tallies, _tallest(tallies))


def charts(overview: Overview) -> list[Chart]:
    """Returns two charts by day: the nodes' health, and the most broken modules that any node found."""
    nodes = _tallies(overview, lambda day: day.health)
    broken = {}
    for day, records in _recent_days(overview).items():
        if counts := [record.broken_modules for record in records if record.broken_modules is not None]:
            broken[day] = Counter({Status.NOT_APPLICABLE: max(counts)})  # Grey, since many may be waived.
    found = []
    for title, unit, tallies in (("Node health", "nodes", nodes), ("Broken modules", "modules", broken)):
        if tallies:
            top, ticks = axis_for(_tallest(tallies), smallest_step=1)
            shown = [status for status in _BOTTOM_UP if any(tally[status] for tally in tallies.values())]
            legend = [status.value for status in reversed(shown)] if tallies is nodes else []
            found.append(Chart(title, unit, _bars(tallies, top), ticks, legend))
    return found


def _recent_days(overview: Overview) -> dict[str, list[Day]]:
    today = clock.stamp(clock.now() + clock.MAX_CLOCK_SKEW)[:10]
    records = defaultdict(list)
    for memory in overview.memories.values():
        for day, record in memory.days.items():
            if day <= today:  # A node's clock may have been ahead.
                records[day].append(record)
    days = sorted(records)
    return {day: records[day] for day in days if _days_between(day, days[-1]) < TREND_DAYS}


def _days_between(first: str, last: str) -> int:
    return (date.fromisoformat(last) - date.fromisoformat(first)).days


def _tallies(overview: Overview, status_of: Callable[[Day], Status]) -> dict[str, Counter[Status]]:
    """Counts the nodes of each recent day by the status that `status_of` picks."""
    return {day: Counter(map(status_of, records)) for day, records in _recent_days(overview).items()}


def _tallest(tallies: Mapping[str, Counter[Status]]) -> int:
    return max((sum(tally.values()) for tally in tallies.values()), default=1)


def _bars(tallies: Mapping[str, Counter[Status]], top: float) -> list[Bar]:
    return [Bar(day, _parts(tally, top), _days_between(min(tallies), day)) for day, tally in tallies.items()]


def _parts(tally: Counter[Status], top: float) -> list[tuple[str, int, float, float]]:
    """Returns the status, count, top and height of each part of one bar, from the bottom up."""
    counts = {status: tally[status] for status in _BOTTOM_UP if tally[status]}
    heights = {status: max(_MIN_PART_HEIGHT, HEIGHT * count / top) for status, count in counts.items()}
    # The minimum height can make the bar too tall for the plot.
    scale = min(1.0, HEIGHT / sum(heights.values(), 0.001))
    parts = []
    edge = float(HEIGHT)
    for status, height in heights.items():
        edge -= height * scale
        parts.append((status.value, counts[status], round(edge, 1), round(height * scale, 1)))
    return parts
