"""Decides whether GPU code can run on a given GPU and driver, by NVIDIA's rules of compatibility."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from modproof.base.text import some
from modproof.base.versions import above, below, release
from modproof.config import inventory
from modproof.config.support import min_driver_of
from modproof.results.gpu_code import Component, GpuCode

_TARGET = re.compile(r"(?:sm|compute)_([0-9]{2,4})([af]?)(?:/([0-9]{1,5}\.[0-9]{1,5}))?")


class Runs(str, Enum):
    """How GPU code runs on a GPU. The members are in order from best to worst."""

    NATIVELY = "native"
    BY_JIT = "jit"
    NOT_JUDGED = "not-judged"
    NOT_AT_ALL = "does-not-run"


_BEST_FIRST = list(Runs)


@dataclass(frozen=True)
class Fit:
    """How GPU code runs on a GPU, and why it does not run in a better way."""

    runs: Runs
    reason: str = ""  # This continues a sentence that starts with the component's name.
    needs_driver: str | None = None  # This is set if a newer driver would let the code run.


def fit_of(component: Component, sm: int, driver: str | None) -> Fit:
    """Returns how the best variant of a component runs on a GPU. An unknown driver counts as new enough."""
    fits = [_fit_of_code(code, sm, driver) for code in component.variants]
    best = min(fits, key=lambda fit: (_BEST_FIRST.index(fit.runs), not fit.needs_driver))
    if best.runs is Runs.NOT_AT_ALL and not best.reason:
        return Fit(best.runs, f"holds code only for {some(component.targets, 8)}")
    return best


def worst_fit(components: Iterable[Component], sm: int, driver: str | None) -> Fit:
    """Returns how the worst component of a module runs, with that component's name in the reason.

    A component that could not be judged counts only if no component could be judged.
    """
    named = [(component.name, fit_of(component, sm, driver)) for component in components]
    judged = [pair for pair in named if pair[1].runs is not Runs.NOT_JUDGED]
    name, fit = max(judged or named, key=lambda pair: _BEST_FIRST.index(pair[1].runs))
    return Fit(fit.runs, fit.reason and f"{name} {fit.reason}", fit.needs_driver)


def is_stale_compat(compat: str | None, driver: str | None) -> bool:
    """Returns whether a module's cuda-compat is older than the driver. CUDA then refuses to start."""
    return bool(compat and driver and below(compat, driver))


def driver_in_effect(compat: str | None, driver: str | None) -> str | None:
    """Returns the driver version that a module uses: its cuda-compat if that is newer, or else the node's."""
    return compat if compat and driver and above(compat, driver) else driver


def driver_for_ptx_of(cuda: str) -> str | None:
    """Returns the oldest driver that can compile this toolkit's PTX, or None if that is not known."""
    if above(cuda, _newest_ptx().cuda):
        return None
    written = [ptx.driver for ptx in inventory.ptx_versions().values() if not above(ptx.cuda, cuda)]
    return written[-1] if written and release(cuda) else None


def missing_driver_for_ptx(cuda: str, driver: str | None) -> str | None:
    """Returns the driver that this toolkit's PTX needs, if the given driver is known to be too old for it.

    For a toolkit that is newer than the inventory, the answer is only a lower limit, such as "at least 620".
    """
    if not driver:
        return None
    newest = _newest_ptx()
    if above(cuda, newest.cuda):
        return f"at least {newest.driver}" if below(driver, newest.driver) else None
    needed = driver_for_ptx_of(cuda)
    return needed if needed and below(driver, needed) else None


def _newest_ptx() -> inventory.PtxVersion:
    return list(inventory.ptx_versions().values())[-1]


def _fit_of_code(code: GpuCode, sm: int, driver: str | None) -> Fit:
    """Returns how one variant of a component runs: from a cubin, from PTX, or not at all."""
    is_native = any(_target_runs_on(cubin, sm) for cubin in code.cubins)
    ptx_versions = [entry.partition("/")[2] for entry in code.ptx if _target_runs_on(entry, sm)]
    if not (is_native or ptx_versions):
        return Fit(Runs.NOT_JUDGED, code.not_judged) if code.not_judged else Fit(Runs.NOT_AT_ALL)
    needed = min_driver_of(str(code.cuda)) if code.cuda else None
    if driver and needed and below(driver, needed):
        reason = f"is built with CUDA {code.cuda}, which needs driver {needed}, and this one is {driver}"
        return Fit(Runs.NOT_AT_ALL, reason, needed)
    if is_native:
        return Fit(Runs.NATIVELY)
    fit = _fit_of_ptx(min(ptx_versions, key=release), driver)
    if code.not_judged and fit.runs is not Runs.BY_JIT:
        return Fit(Runs.NOT_JUDGED, code.not_judged)
    return fit


def _fit_of_ptx(version: str, driver: str | None) -> Fit:
    """Returns whether the driver can compile this version of PTX, as a `Fit`."""
    known = inventory.ptx_versions()
    reached = [ptx.driver for name, ptx in known.items() if release(name) <= release(version)]
    if not (driver and reached):
        return Fit(Runs.BY_JIT)
    is_newer = release(version) > release(list(known)[-1])
    if is_newer and above(driver, reached[-1]):
        return Fit(Runs.NOT_JUDGED, f"has PTX {version}, which is newer than the inventory")
    if is_newer or below(driver, reached[-1]):
        needed = f"newer than {reached[-1]}" if is_newer else reached[-1]
        reason = f"fits only as PTX {version}, which needs driver {needed}, and this one is {driver}"
        return Fit(Runs.NOT_AT_ALL, reason, needed)
    return Fit(Runs.BY_JIT)


def _target_runs_on(target: str, sm: int) -> bool:
    """Returns whether code for a target such as sm_80, sm_90a or compute_75 can run on a GPU with this sm."""
    found = _TARGET.fullmatch(target)
    if not found:
        return False
    built_for, suffix = int(found[1]), found[2]
    if suffix == "a":
        return sm == built_for
    if suffix == "f" or target.startswith("sm_"):
        return sm // 10 == built_for // 10 and sm >= built_for
    return sm >= built_for
