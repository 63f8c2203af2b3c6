"""Holds benchmark figures against the best reference there is, and measures again before failing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Optional

from modproof.base.text import some
from modproof.config.inventory import model_matches
from modproof.engine.outcome import Outcome, fail
from modproof.results.figures import Figure, hardware_of
from modproof.results.model import Key, Status
from modproof.survey.survey import Survey

Limit = tuple[float, str]  # With where it comes from.
Floor = Callable[[Figure, Sequence[Figure]], Optional[Limit]]


def judge_figures(
    survey: Survey,
    measure: Callable[[], Sequence[Figure]],
    evidence: dict[str, Any],
    floor: Floor | None = None,
) -> None:
    """`floor` is what the hardware implies. It counts only where nothing else is known."""
    try:
        first = measure()
    except Outcome as outcome:
        if outcome.status is not Status.FAIL or outcome.cause != "bench-failed":
            raise
        first, evidence["repeated"] = measure(), True
    evidence["figures"] = first
    evidence["held_against"] = sorted(
        {source for each in first for _, source in _limits(survey, each, first, floor)}
    )
    if not (missed := _misses(survey, first, floor)):
        return
    second = measure()
    evidence.update(figures=second, repeated=True)
    if twice := [miss for cell, miss in _misses(survey, second, floor).items() if cell in missed]:
        on_the_link = first[0].name in ("host_to_device", "device_to_host")
        fail("bench-slow", some(twice, 2), because=[Key("bench_link")] * on_the_link)


def _misses(survey: Survey, figures: Sequence[Figure], floor: Floor | None) -> dict[tuple[str, str], str]:
    return {
        (each.name, each.cell): f"{each.name}, {each.cell}: {each.value:.4g} {each.unit}, "
        f"{'below' if each.more_is_better else 'above'} {limit:.4g} ({source})"
        for each in figures
        for limit, source in _limits(survey, each, figures, floor)
        if each.misses(limit)
    }


def _limits(survey: Survey, figure: Figure, figures: Sequence[Figure], floor: Floor | None) -> list[Limit]:
    settings, models = survey.plan.site.bench, [card.model or "unknown" for card in survey.gpus.cards]
    limits = [
        (named[figure.name], "the site's threshold")
        for model, named in settings.thresholds.items()
        if figure.name in named and (model == "*" or all(model_matches(model, each) for each in models))
    ]
    limits += [
        (figure.limit_around(each.value, settings.tolerance_percent), f"from {each.source}")
        for each in survey.plan.options.references
        if (each.hardware, each.name, each.cell) == (hardware_of(models), figure.name, figure.cell)
    ]
    return limits or list(filter(None, [floor(figure, figures) if floor else None]))
