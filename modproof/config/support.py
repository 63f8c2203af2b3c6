"""Whether a toolkit may be expected to profile on a GPU. What was measured is kept elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from modproof.base.versions import above, below, release
from modproof.config import inventory
from modproof.config.inventory import Rule


@dataclass(frozen=True)
class Objection:
    """Why a toolkit is not expected to work on a GPU."""

    cause: str
    reason: str
    needs: str | None = None  # The CUDA versions that a site's rule allows, such as "12.4 or older".


@dataclass(frozen=True)
class Abilities:
    """What a toolkit is, and what its own tools say they can do. Their word beats the inventory's."""

    cuda: str | None = None
    ncu: str | None = None
    nvcc_targets: tuple[int, ...] = ()
    ncu_chips: tuple[str, ...] = ()


def objection(
    toolkit: Abilities, sm: int | None, site_rules: Mapping[str, Rule], driver: str | None = None
) -> Objection | None:
    """Why the pair is unsupported, if it is. What is not known never objects."""
    return (
        (_architecture_objection(toolkit, sm) if sm else None)
        or rule_objection(toolkit, sm, site_rules)
        or (_driver_objection(toolkit, driver) if driver and release(driver) else None)
    )


def rule_objection(toolkit: Abilities, sm: int | None, site_rules: Mapping[str, Rule]) -> Objection | None:
    architecture, cuda = inventory.architecture_of(sm), toolkit.cuda or _shipped_with(toolkit.ncu)
    if not architecture or not cuda:
        return None
    for name, rule in inventory.rules(site_rules).items():
        if rule.architecture_named(name) != architecture:
            continue
        # Compared as far as the toolkit's version is known: 12.6 may be 12.6.3.
        if rule.min_cuda and above(rule.min_cuda, cuda):
            return _forbidden(architecture, rule.min_cuda)
        if rule.max_cuda and above(cuda, rule.max_cuda):
            return _forbidden(architecture, f"{rule.max_cuda} or older")
    return None


def _forbidden(architecture: str, needs: str) -> Objection:
    return Objection("rule-forbids", f"site rule: {architecture.title()} needs {needs}", needs)


def _shipped_with(ncu: str | None) -> str | None:
    """A stand-alone ncu is held to the rules as the newest toolkit that shipped its series or an older."""
    series = release(ncu or "")[:2]
    earlier = [
        name for name, each in inventory.releases().items() if each.ncu and release(each.ncu)[:2] <= series
    ]
    return max(earlier, key=release, default=None)


def _architecture_objection(toolkit: Abilities, sm: int) -> Objection | None:
    architecture = inventory.architecture_of(sm)
    spoken = f"{architecture.title()} (sm_{sm})" if architecture else f"sm_{sm}"
    if not _nvcc_targets(toolkit, sm):
        return Objection("architecture-unsupported", f"CUDA {toolkit.cuda} does not support {spoken}")
    if not _ncu_profiles(toolkit, sm, architecture):
        return Objection("architecture-unsupported", f"ncu {toolkit.ncu} does not support {spoken}")
    return None


def _nvcc_targets(toolkit: Abilities, sm: int) -> bool:
    if toolkit.nvcc_targets:
        return sm in toolkit.nvcc_targets
    known = inventory.releases_matching(toolkit.cuda or "").values()
    return not known or any((each.oldest_sm or sm) <= sm <= (each.newest_sm or sm) for each in known)


def _ncu_profiles(toolkit: Abilities, sm: int, architecture: str | None) -> bool:
    if toolkit.ncu_chips and architecture:
        prefix = inventory.architectures()[architecture].chip_prefix
        return any(chip.startswith(prefix) for chip in toolkit.ncu_chips)
    series = inventory.series_of(toolkit.ncu or "")
    return not series or (series.oldest_sm or sm) <= sm <= (series.newest_sm or sm)


def _driver_objection(toolkit: Abilities, driver: str) -> Objection | None:
    # A release newer than the inventory has the floor of its major version.
    cuda = toolkit.cuda or ""
    known = inventory.releases_matching(cuda) or inventory.releases_matching(cuda.partition(".")[0])
    series = inventory.series_of(toolkit.ncu or "")
    floors = {
        f"CUDA {cuda}": min(
            (each.min_driver for each in known.values() if each.min_driver), key=release, default=None
        ),
        f"ncu {toolkit.ncu}": series.min_driver if series else None,
    }
    for name, floor in floors.items():
        if floor and below(driver, floor):
            return Objection("driver-too-old", f"{name} needs driver {floor}, and this one is {driver}")
    return None
