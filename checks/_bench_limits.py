"""Compares benchmark figures with the best reference available, and measures again before it fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Optional

from modproof.base.text import some
from modproof.config.inventory import model_matches
from modproof.config.plan import Plan
from modproof.engine.outcome import CheckEnded, end_with_failure
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.figures import Figure, hardware_of
from modproof.results.result import Key
from modproof.survey.gpus.devices import NodeGpus

HOST_COPIES = ("host_to_device", "device_to_host")


@dataclass(frozen=True)
class Limit:
    """The lowest bandwidth or the highest latency that passes, and where that number comes from."""

    value: float
    source: str


# Computes a limit from the hardware. It gets one figure, and all figures of the same measurement.
HardwareLimit = Callable[[Figure, Sequence[Figure]], Optional[Limit]]


@dataclass(frozen=True)
class References:
    """What this node's figures are compared with. The hardware's limit is used only if there is no other."""

    plan: Plan
    gpus: NodeGpus
    hardware_limit: HardwareLimit | None = None

    def limits_for(self, figure: Figure, figures: Sequence[Figure]) -> list[Limit]:
        """Returns the limits that one figure must meet.

        These are the site's thresholds, and the usual value with the tolerance applied. The usual value comes
        from the baseline or from nodes of the same type.
        """
        settings = self.plan.site.bench
        models = [gpu.record().model for gpu in self.gpus.all]
        limits = []
        for wanted_model, thresholds in settings.thresholds.items():
            applies = wanted_model == "*" or all(model_matches(wanted_model, model) for model in models)
            if applies and figure.name in thresholds:
                limits.append(Limit(thresholds[figure.name], "the site's threshold"))
        for usual in self.plan.options.references:
            if (usual.hardware, usual.name, usual.cell) == (hardware_of(models), figure.name, figure.cell):
                value = figure.limit_around(usual.value, settings.tolerance_percent)
                limits.append(Limit(value, f"from {usual.source}"))
        if not limits and self.hardware_limit and (limit := self.hardware_limit(figure, figures)):
            limits.append(limit)
        return limits

    def misses(self, figures: Sequence[Figure]) -> dict[tuple[str, str], str]:
        """Returns a message for each figure that misses a limit, by the figure's name and cell."""
        misses = {}
        for figure in figures:
            side = "below" if figure.more_is_better else "above"
            for limit in self.limits_for(figure, figures):
                if figure.misses(limit.value):
                    measured = f"{figure.name}, {figure.cell}: {figure.value:.4g} {figure.unit}"
                    misses[figure.name, figure.cell] = (
                        f"{measured}, {side} {limit.value:.4g} ({limit.source})"
                    )
        return misses


def judge_figures(
    measure: Callable[[], Sequence[Figure]], references: References, evidence: dict[str, Any]
) -> None:
    """Measures, and ends the check with a failure if the same figure misses a limit twice in a row."""
    first = _measure_with_one_retry(measure, evidence)
    evidence[Evidence.FIGURES] = first
    sources: set[str] = set()
    for figure in first:
        sources.update(limit.source for limit in references.limits_for(figure, first))
    evidence[Evidence.COMPARED_WITH] = sorted(sources)
    first_misses = references.misses(first)
    if not first_misses:
        return

    second = measure()
    evidence[Evidence.FIGURES] = second
    evidence["repeated"] = True
    missed_twice = [message for cell, message in references.misses(second).items() if cell in first_misses]
    if missed_twice:
        # A later run may lack this reference. It must then meet these limits to end the fault.
        evidence[Evidence.MISSED_LIMITS] = [
            replace(figure, value=limit.value)
            for figure in second
            for limit in references.limits_for(figure, second)
            if figure.misses(limit.value) and (figure.name, figure.cell) in first_misses
        ]
        because = [Key(Check.BENCH_LINK)] if first[0].name in HOST_COPIES else []
        end_with_failure(Cause.BENCH_SLOW, some(missed_twice, 2), because)


def _measure_with_one_retry(
    measure: Callable[[], Sequence[Figure]], evidence: dict[str, Any]
) -> Sequence[Figure]:
    try:
        return measure()
    except CheckEnded as ended:
        if ended.problem.cause != Cause.BENCH_FAILED:
            raise
    evidence["repeated"] = True
    return measure()
