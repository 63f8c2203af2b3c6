"""Benchmark figures, and the references that they are held against. None is built in."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from modproof.base.records import RecordError, from_data
from modproof.results.evidence import Evidence
from modproof.results.model import NodeReport, Result, Status

MIN_PEERS = 3


@dataclass(frozen=True)
class Figure:
    name: str
    cell: str  # Which GPU, pair, size or scope.
    value: float
    unit: str

    @property
    def more_is_better(self) -> bool:
        return self.unit.endswith("/s")

    def misses(self, limit: float) -> bool:
        return self.value < limit if self.more_is_better else self.value > limit

    def limit_around(self, usual: float, tolerance_percent: float) -> float:
        share = 1 - tolerance_percent / 100
        return usual * share if self.more_is_better else usual / share


@dataclass(frozen=True)
class Reference:
    """What one cell usually measures on one kind of node."""

    hardware: str
    name: str
    cell: str
    value: float
    source: str


def figures_of(results: Iterable[Result]) -> Iterator[Figure]:
    for result in results:
        if result.is_benchmark and Evidence.FIGURES in result.evidence:
            with suppress(RecordError):
                yield from from_data(tuple[Figure, ...], result.evidence[Evidence.FIGURES])


def worst_by_name(figures: Iterable[Figure]) -> dict[str, float]:
    worst: dict[str, float] = {}
    for figure in figures:
        if figure.name not in worst or figure.misses(worst[figure.name]):
            worst[figure.name] = figure.value
    return worst


def hardware_of(models: Iterable[str]) -> str:
    return ", ".join(f"{count} x {model}" for model, count in sorted(Counter(models).items()))


def references_from(nodes: Sequence[NodeReport], source: str, *, least: int = 1) -> list[Reference]:
    """Medians of the figures that passed, where at least so many like nodes have one."""
    values: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for node in nodes:
        hardware = hardware_of(gpu.model for gpu in node.gpus)
        for figure in figures_of(each for each in node.own if each.status is Status.PASS):
            values[hardware, figure.name, figure.cell].append(figure.value)
    return [
        Reference(*key, statistics.median(each), source) for key, each in values.items() if len(each) >= least
    ]


def slower_than_peers(
    nodes: Sequence[NodeReport], tolerance_percent: float
) -> tuple[list[str], list[Reference]]:
    """The nodes to measure again, and what to hold them against."""
    references = references_from(nodes, "like nodes", least=MIN_PEERS)
    usual = {(each.hardware, each.name, each.cell): each.value for each in references}
    slow = []
    for node in nodes:
        hardware = hardware_of(gpu.model for gpu in node.gpus)
        for figure in figures_of(each for each in node.own if each.status is Status.PASS):
            value = usual.get((hardware, figure.name, figure.cell))
            if value is not None and figure.misses(figure.limit_around(value, tolerance_percent)):
                slow.append(node.node)
                break
    return slow, references
