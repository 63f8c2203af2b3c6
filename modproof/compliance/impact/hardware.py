"""Predicts what a new GPU model, or another driver, would do to toolkits and applications."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from modproof.base.versions import above, release
from modproof.compliance.impact.prediction import Effect, Outlook, is_too_old
from modproof.config import inventory
from modproof.config.gpu_fit import Fit, Runs, driver_for_ptx_of, driver_in_effect, is_stale_compat, worst_fit
from modproof.config.inventory import Rule, short_model
from modproof.config.support import (
    Abilities,
    is_known_to_support,
    min_driver_of,
    nvcc_may_target,
    objection,
)
from modproof.results.check_ids import Check
from modproof.results.modules import ModuleRecord, records_of
from modproof.results.report import NodeReport, Toolkit

_OUTLOOKS = {
    Runs.NATIVELY: Outlook.WORKS,
    Runs.BY_JIT: Outlook.BY_JIT,
    Runs.NOT_JUDGED: Outlook.NOT_JUDGED,
    Runs.NOT_AT_ALL: Outlook.BREAKS,
}
_BEYOND_THE_INVENTORY = "the inventory does not know its limits"


def effects_of_gpu(sm: int, rules: Mapping[str, Rule], node: NodeReport) -> Iterator[Effect]:
    """Yields whether each toolkit and application would work on a GPU with this compute capability.

    The driver is assumed to be new enough, since a new GPU comes with one.
    """
    for toolkit in node.toolkits:
        if toolkit.cuda:
            yield _effect_on_toolkit(toolkit, "toolkit", *_outlook_for_building(toolkit.cuda, sm))
        if toolkit.ncu:
            yield _effect_on_toolkit(toolkit, "profiler", *_outlook_for_profiling(toolkit, sm, rules))
    for record in _applications(node):
        fit = worst_fit(record.gpu_code.components, sm, None)
        yield Effect(_OUTLOOKS[fit.runs], "application", record.name, fit.reason, record.parents)
    yield from _unread_modules(node)


def effects_of_driver(driver: str, node: NodeReport) -> Iterator[Effect]:
    """Yields what would differ from today with this driver.

    If the driver does not support a GPU, only the GPU is listed, since all software on it would break.
    """
    sms = {short_model(gpu.model): inventory.sm_of(gpu.compute_capability or "") for gpu in node.gpus}
    kept = {}
    for model, sm in sms.items():
        if sm is None or not release(node.driver or ""):
            yield Effect(Outlook.NOT_JUDGED, "gpu", model, "the run could not ask its driver")
        elif why := _why_dropped(sm, driver):
            yield Effect(Outlook.BREAKS, "gpu", model, why)
        else:
            kept[model] = sm
            if _is_beyond_the_inventory(driver):
                yield Effect(Outlook.NOT_JUDGED, "gpu", model, f"driver {driver} is newer than the inventory")
    if not (kept and node.driver):
        return
    for toolkit in node.toolkits:
        yield from _driver_effects_on_toolkit(toolkit, node.driver, driver)
    for record in _applications(node):
        for model, sm in kept.items():
            yield from _driver_effects_on_application(record, model, sm, node.driver, driver)
    yield from _unread_modules(node)


def _applications(node: NodeReport) -> list[ModuleRecord]:
    toolkits = {toolkit.module_id for toolkit in node.toolkits}
    records = records_of(node.stack).values()
    return [record for record in records if record.gpu_code.components and record.module_id not in toolkits]


def _unread_modules(node: NodeReport) -> Iterator[Effect]:
    """Yields `not-judged` for each module whose files were not read, since it may have GPU code too."""
    if is_too_old(node):
        return
    is_skipped = node.looked_at is not None and Check.GPU_CODE in node.looked_at.skipped_checks
    for record in records_of(node.stack).values():
        if is_skipped or not (record.were_files_read or record.is_broken):
            yield Effect(Outlook.NOT_JUDGED, "module", record.name, "its files were not read", record.parents)


def _effect_on_toolkit(toolkit: Toolkit, kind: str, outlook: Outlook, reason: str) -> Effect:
    return Effect(outlook, kind, toolkit.module, reason, toolkit.parents)


def _outlook_for_building(cuda: str, sm: int) -> tuple[Outlook, str]:
    abilities = Abilities(cuda)
    if is_known_to_support(abilities, sm):
        return Outlook.WORKS, ""
    if nvcc_may_target(abilities, sm):
        return Outlook.NOT_JUDGED, _BEYOND_THE_INVENTORY
    is_older = any(nvcc_may_target(Abilities(cuda), older) for older in _sms_below(sm))
    if is_older:
        return Outlook.BY_JIT, f"it has no sm_{sm}, so only its PTX would run"
    return Outlook.BREAKS, f"it has dropped sm_{sm}"


def _sms_below(sm: int) -> list[int]:
    return [older for facts in inventory.architectures().values() for older in facts.sm if older < sm]


def _outlook_for_profiling(toolkit: Toolkit, sm: int, rules: Mapping[str, Rule]) -> tuple[Outlook, str]:
    abilities = Abilities(toolkit.cuda, toolkit.ncu)
    if found := objection(abilities, sm, rules):
        return Outlook.BREAKS, found.reason
    if is_known_to_support(abilities, sm):
        return Outlook.WORKS, ""
    return Outlook.NOT_JUDGED, _BEYOND_THE_INVENTORY


def _why_dropped(sm: int, driver: str) -> str:
    """Returns why the driver does not support this compute capability. Empty if no reason is known."""
    name = inventory.architecture_of(sm)
    last = inventory.architectures()[name].last_driver if name else None
    if name and last and above(driver, last):
        return f"{last} is the last driver for {name.title()}"
    first = inventory.first_driver_of(sm)
    return f"it needs driver {first}" if first and above(first, driver) else ""


def _is_beyond_the_inventory(driver: str) -> bool:
    branches = [release(facts.bundled_driver or "")[:1] for facts in inventory.releases().values()]
    return release(driver)[:1] > max(branches)


def _newest_of(driver: str) -> str:
    """Returns a version above every release of a branch, such as 590. A full version is returned as it is."""
    return f"{driver}.999.999" if len(release(driver)) == 1 else driver


def _driver_effects_on_toolkit(toolkit: Toolkit, today: str, driver: str) -> Iterator[Effect]:
    cuda = toolkit.cuda or ""
    series = inventory.series_of(toolkit.ncu or "")
    needs = [
        ("toolkit", min_driver_of(cuda) if cuda else None, "it", Outlook.BREAKS),
        ("toolkit", driver_for_ptx_of(cuda), "its PTX", Outlook.MAY_BREAK),
        ("profiler", series.min_driver if series else None, "its ncu", Outlook.BREAKS),
    ]
    reported_kinds = set()
    for kind, needed, what, loss in needs:
        if needed is None or kind in reported_kinds or above(needed, today) == above(needed, driver):
            continue
        reported_kinds.add(kind)
        outlook = loss if above(needed, driver) else Outlook.GAINS
        yield _effect_on_toolkit(toolkit, kind, outlook, f"{what} needs driver {needed}")


def _driver_effects_on_application(
    record: ModuleRecord, model: str, sm: int, today: str, driver: str
) -> Iterator[Effect]:
    before, after = _fit_under(record, sm, today), _fit_under(record, sm, driver)
    if before.runs is after.runs:
        return
    if after.runs is Runs.NOT_JUDGED:
        outlook, reason = Outlook.NOT_JUDGED, after.reason
    elif after.runs is Runs.NOT_AT_ALL:
        outlook = Outlook.BREAKS
        reason = f"it needs driver {after.needs_driver}" if after.needs_driver else after.reason
    elif after.runs is Runs.BY_JIT:
        outlook, reason = Outlook.GAINS, "it would run by JIT"
    else:
        outlook, reason = Outlook.GAINS, "it would run"
    yield Effect(outlook, "application", record.name, f"on the {model}, {reason}", record.parents)


def _fit_under(record: ModuleRecord, sm: int, driver: str) -> Fit:
    compat = record.gpu_code.compat_driver if release(record.gpu_code.compat_driver or "") else None
    if is_stale_compat(compat, driver):
        return Fit(Runs.NOT_AT_ALL, f"its cuda-compat {compat} is older than the driver")
    return worst_fit(record.gpu_code.components, sm, driver_in_effect(compat, _newest_of(driver)))
