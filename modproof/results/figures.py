"""Benchmark figures, and the references that they are compared with. No reference is built in."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from modproof.base.records import RecordError, from_data
from modproof.results.evidence import Evidence
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status

MIN_PEERS = 3


@dataclass(frozen=True)
class Figure:
    """One number that a benchmark measured."""

    name: str
    cell: str  # What was measured: a GPU, a pair of GPUs, a size or a scope.
    value: float
    unit: str

    @property
    def more_is_better(self) -> bool:
        """Whether the figure is a rate, and not a time."""
        return self.unit.endswith("/s")

    def misses(self, limit: float) -> bool:
        """Returns whether the figure is worse than this limit."""
        if self.more_is_better:
            return self.value < limit
        return self.value > limit

    def limit_around(self, usual: float, tolerance_percent: float) -> float:
        """Returns the worst value that is still within the tolerance of the usual value."""
        share = 1 - tolerance_percent / 100
        if self.more_is_better:
            return usual * share
        return usual / share


@dataclass(frozen=True)
class Reference:
    """The usual value of one figure and cell on one type of node."""

    hardware: str
    name: str
    cell: str
    value: float
    source: str


def figures_of(results: Iterable[Result]) -> Iterator[Figure]:
    """Yields the figures in the evidence of benchmark results. Damaged evidence is ignored."""
    for result in results:
        if result.is_benchmark and Evidence.FIGURES in result.evidence:
            with suppress(RecordError):
                yield from from_data(tuple[Figure, ...], result.evidence[Evidence.FIGURES])


def missed_limits_of(result: Result) -> tuple[Figure, ...]:
    """Returns the limits that a slow benchmark missed, each in the form of a figure."""
    try:
        return from_data(tuple[Figure, ...], result.evidence.get(Evidence.MISSED_LIMITS, []))
    except RecordError:
        return ()


def worst_by_name(figures: Iterable[Figure]) -> dict[str, float]:
    """Returns the worst value of each figure, over all its cells."""
    worst: dict[str, float] = {}
    for figure in figures:
        if figure.name not in worst or figure.misses(worst[figure.name]):
            worst[figure.name] = figure.value
    return worst


def hardware_of(models: Iterable[str]) -> str:
    """Returns the name of a type of node, such as '4 x NVIDIA H100', from the model of each of its GPUs."""
    counts = Counter(models)
    return ", ".join(f"{counts[model]} x {model}" for model in sorted(counts))


def references_from(nodes: Sequence[NodeReport], source: str, *, least: int = 1) -> list[Reference]:
    """Returns the median of each figure that passed on at least `least` nodes with the same hardware."""
    measured: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for node in nodes:
        hardware = hardware_of(gpu.model for gpu in node.gpus)
        for figure in _passed_figures(node):
            measured[hardware, figure.name, figure.cell].append(figure.value)
    references = []
    for (hardware, name, cell), values in measured.items():
        if len(values) >= least:
            median = statistics.median(values)
            references.append(Reference(hardware=hardware, name=name, cell=cell, value=median, source=source))
    return references


def _passed_figures(node: NodeReport) -> Iterator[Figure]:
    return figures_of(result for result in node.own if result.status is Status.PASS)


def slower_than_peers(
    nodes: Sequence[NodeReport], tolerance_percent: float
) -> tuple[list[str], list[Reference]]:
    """Returns the nodes that are slower than other nodes of the same type, and the references used.

    The slow nodes must measure again, and are then compared with these references.
    """
    # The name of this source is a released value of the evidence `held_against`.
    references = references_from(nodes, "nodes with the same hardware", least=MIN_PEERS)
    usual = {}
    for reference in references:
        usual[reference.hardware, reference.name, reference.cell] = reference.value
    slow = []
    for node in nodes:
        hardware = hardware_of(gpu.model for gpu in node.gpus)
        for figure in _passed_figures(node):
            value = usual.get((hardware, figure.name, figure.cell))
            if value is not None and figure.misses(figure.limit_around(value, tolerance_percent)):
                slow.append(node.node)
                break
    return slow, references
