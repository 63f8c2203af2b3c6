"""Predicts from the inventory and the site's rules whether a toolkit can profile on a GPU.

Nothing here depends on what a run has measured.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from modproof.base.versions import above, below, release
from modproof.config import inventory
from modproof.config.inventory import NcuSeries, Release, Rule
from modproof.results.causes import Cause


@dataclass(frozen=True)
class Objection:
    """Why a toolkit is not expected to work on a GPU."""

    cause: Cause
    reason: str
    needs: str | None = None  # The CUDA versions that a site's rule allows, such as "12.4 or older".


@dataclass(frozen=True)
class Abilities:
    """A toolkit's versions, and the GPUs that its own tools list. Those lists override the inventory."""

    cuda: str | None = None
    ncu: str | None = None
    nvcc_targets: tuple[int, ...] = ()
    ncu_chips: tuple[str, ...] = ()


def objection(
    toolkit: Abilities, sm: int | None, site_rules: Mapping[str, Rule], driver: str | None = None
) -> Objection | None:
    """Returns why the toolkit is not expected to work with this GPU and driver, or None.

    An unknown version or architecture gives no objection.
    """
    if sm and (found := _architecture_objection(toolkit, sm)):
        return found
    if found := rule_objection(toolkit, sm, site_rules):
        return found
    if driver and release(driver):
        return driver_objection(toolkit, driver)
    return None


def may_run_a_kernel(toolkit: Abilities, sm: int | None, driver: str | None) -> bool:
    """Returns whether the toolkit's compiler and runtime suit this GPU and driver.

    The site's rules and the limits of its ncu are about profiling, so they do not count here.
    """
    if not toolkit.cuda or (sm and not nvcc_may_target(toolkit, sm)):
        return False
    return not (driver and release(driver) and driver_objection(Abilities(toolkit.cuda), driver))


def is_known_to_support(toolkit: Abilities, sm: int) -> bool:
    """Returns whether the inventory says that NVIDIA supports this toolkit on this sm.

    This is stricter than `objection`, which also accepts a toolkit whose limits are unknown.
    """
    if toolkit.cuda:
        releases = inventory.releases_matching(toolkit.cuda).values()
        if not releases or _is_older_than_architecture(toolkit.cuda, sm):
            return False
        return all(_is_surely_in_range(sm, facts) for facts in releases)
    series = inventory.series_of(toolkit.ncu or "")
    if series is None:
        return False
    if series.chips:
        return any(chip in series.chips for chip in inventory.chips_of(sm))
    return _is_surely_in_range(sm, series)


def _is_older_than_architecture(cuda: str | None, sm: int) -> bool:
    """Returns whether this CUDA version is known to be older than the architecture of this sm."""
    architecture = inventory.architecture_of(sm)
    return architecture is not None and inventory.architectures()[architecture].is_newer_than(cuda)


def _is_surely_in_range(sm: int, facts: Release | NcuSeries) -> bool:
    return bool(facts.oldest_sm and facts.newest_sm and facts.oldest_sm <= sm <= facts.newest_sm)


def rule_objection(toolkit: Abilities, sm: int | None, site_rules: Mapping[str, Rule]) -> Objection | None:
    """Returns the objection of the first rule that forbids this toolkit on this GPU, or None."""
    architecture = inventory.architecture_of(sm)
    cuda = toolkit.cuda or _shipped_with(toolkit.ncu)
    if not architecture or not cuda:
        return None
    for name, rule in inventory.rules(site_rules).items():
        if rule.architecture_named(name) != architecture:
            continue
        if found := objection_of_rule(rule, architecture, cuda):
            return found
    return None


def objection_of_rule(rule: Rule, architecture: str, cuda: str) -> Objection | None:
    """Returns an objection if this rule forbids the CUDA version on the architecture, or else None."""
    # Only the known parts of the toolkit's version are compared, because 12.6 may be 12.6.3.
    if rule.min_cuda and above(rule.min_cuda, cuda):
        return _forbidden(architecture, rule.min_cuda)
    if rule.max_cuda and above(cuda, rule.max_cuda):
        return _forbidden(architecture, f"{rule.max_cuda} or older")
    return None


def _forbidden(architecture: str, needs: str) -> Objection:
    return Objection(Cause.RULE_FORBIDS, f"site rule: {architecture.title()} needs {needs}", needs)


def _shipped_with(ncu: str | None) -> str | None:
    """Returns the CUDA version under which the rules judge an ncu that is not part of a toolkit.

    That is the newest toolkit that shipped this series of ncu, or an older series.
    """
    series = release(ncu or "")[:2]
    candidates = []
    for name, toolkit in inventory.releases().items():
        if toolkit.ncu and release(toolkit.ncu)[:2] <= series:
            candidates.append(name)
    return max(candidates, key=release, default=None)


def _architecture_objection(toolkit: Abilities, sm: int) -> Objection | None:
    architecture = inventory.architecture_of(sm)
    gpu = f"{architecture.title()} (sm_{sm})" if architecture else f"sm_{sm}"
    if not nvcc_may_target(toolkit, sm):
        return Objection(Cause.ARCHITECTURE_UNSUPPORTED, f"CUDA {toolkit.cuda} does not support {gpu}")
    if not _ncu_may_support(toolkit, sm):
        return Objection(Cause.ARCHITECTURE_UNSUPPORTED, f"ncu {toolkit.ncu} does not support {gpu}")
    return None


def nvcc_may_target(toolkit: Abilities, sm: int) -> bool:
    """Returns False only if the toolkit is known to be unable to build machine code for this sm."""
    if toolkit.nvcc_targets:
        return sm in toolkit.nvcc_targets
    if sm < _oldest_sm(toolkit.cuda, inventory.releases()) or _is_older_than_architecture(toolkit.cuda, sm):
        return False
    known = inventory.releases_matching(toolkit.cuda or "").values()
    return not known or any(_in_range(sm, cuda.oldest_sm, cuda.newest_sm) for cuda in known)


def _ncu_may_support(toolkit: Abilities, sm: int) -> bool:
    """Returns False only if the toolkit's ncu is known not to support this sm."""
    series = inventory.series_of(toolkit.ncu or "")
    listed = set(toolkit.ncu_chips or (series.chips if series else ()))
    wanted = set(inventory.chips_of(sm))
    if listed & wanted:
        return True
    if listed and wanted:
        # If no ncu in the inventory lists the GPU's chip, this ncu may list it under a name that we do not
        # know. So the list rules the GPU out only if we know the chip's name, or all names in the list.
        known = inventory.listed_chips()
        if wanted & known or listed <= known:
            return False
    if sm < _oldest_sm(toolkit.ncu, inventory.ncu_series()):
        return False
    return not series or _in_range(sm, series.oldest_sm, series.newest_sm)


def _oldest_sm(version: str | None, known: Mapping[str, Release | NcuSeries]) -> int:
    """Returns the oldest sm that this version can support, or 0 if no limit is known.

    Earlier versions count too, because support for an architecture does not come back once it was dropped.
    """
    ours = release(version or "")[:2]
    return max(
        (facts.oldest_sm or 0 for name, facts in known.items() if release(name)[:2] <= ours), default=0
    )


def _in_range(sm: int, oldest: int | None, newest: int | None) -> bool:
    """Returns whether the sm is between `oldest` and `newest`. An unknown end sets no limit."""
    if oldest and sm < oldest:
        return False
    return not newest or sm <= newest


def driver_objection(toolkit: Abilities, driver: str) -> Objection | None:
    """Returns why the toolkit or its ncu cannot work with this driver, or None."""
    cuda = toolkit.cuda or ""
    needed = min_driver_of(cuda)
    if needed and below(driver, needed):
        return _too_old(driver, f"CUDA {cuda}", needed)
    series = inventory.series_of(toolkit.ncu or "")
    if series and series.min_driver and below(driver, series.min_driver):
        return _too_old(driver, f"ncu {toolkit.ncu}", series.min_driver)
    return None


def min_driver_of(cuda: str) -> str | None:
    """Returns the oldest driver for a CUDA version. For an unknown version, its major version decides."""
    major = cuda.partition(".")[0]
    known = inventory.releases_matching(cuda) or inventory.releases_matching(major)
    drivers = [toolkit.min_driver for toolkit in known.values() if toolkit.min_driver]
    return min(drivers, key=release, default=None)


def _too_old(driver: str, tool: str, needed: str) -> Objection:
    return Objection(Cause.DRIVER_TOO_OLD, f"{tool} needs driver {needed}, and this one is {driver}")
