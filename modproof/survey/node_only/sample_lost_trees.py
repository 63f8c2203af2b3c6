"""Finds lost software trees under --node-only, from a sample of the stack.

The text of the modulefiles only suggests where a tree may be lost. A real load must confirm the fault.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modproof.observe.gaps import Gap
from modproof.observe.modules.sample import evenly_spread
from modproof.survey.context import Context
from modproof.survey.installs.lost_trees import LostTrees, group_gaps
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.node_only.stack_sample import (
    Sampled,
    StackSample,
    load_modules,
    share_of_installs_by_gap,
)
from modproof.system.workers import Unknown

_LOADS_TO_CONFIRM = 3
_LOADS_WITHOUT_PATHS = 8


def find_lost_trees_in_sample(sample: StackSample, context: Context) -> LostTrees:
    """Returns the lost trees, and the failed mounts that may matter though no sampled module needs them."""
    with_paths = [sampled for sampled in sample.modules if sampled.module.install]
    without_paths = [
        sampled for sampled in sample.modules if _has_unknown_install_path(sampled, sample.failed_mounts)
    ]
    most_paths_are_unknown = _weight_of(without_paths) > _weight_of(with_paths)
    lost = _confirm_by_loading(with_paths, context, shares_are_reliable=not most_paths_are_unknown)
    if not lost.gaps and not lost.sample_failure and (most_paths_are_unknown or sample.failed_mounts):
        lost = _find_by_loading(without_paths, context, shares_are_reliable=most_paths_are_unknown)
        if 4 * _weight_of(without_paths) < _weight_of(sample.modules):
            lost = _with_each_gap(lost, holds_little=True)
    if any(map(_opens_an_unknown_level, sample.modules)):
        # Levels that could not be read may hold most of the stack, so an empty folder proves little.
        lost = _with_each_gap(lost, hollow=False)
    if len(without_paths) > _LOADS_WITHOUT_PATHS:
        unexplained = [point for point in sample.failed_mounts if point not in lost.folders]
        lost = replace(lost, not_ruled_out=tuple(unexplained))
    return lost


def _with_each_gap(lost: LostTrees, **changes: Any) -> LostTrees:
    return replace(lost, gaps=tuple(replace(gap, **changes) for gap in lost.gaps))


def _opens_an_unknown_level(sampled: Sampled) -> bool:
    """Returns whether the modulefile extends MODULEPATH with a folder that its text does not show."""
    hints = sampled.module.file.hints
    return hints.extends_path and not hints.levels


def _has_unknown_install_path(sampled: Sampled, mounts: Sequence[str]) -> bool:
    """Returns whether the modulefile's text does not show where the software is.

    Either the modulefile computes its paths, or it names only a folder above one of these mounts.
    """
    install = sampled.module.install
    if install is None:
        return sampled.module.adds_paths
    return any(point.startswith(f"{install}/") for point in mounts)


def _weight_of(modules: Sequence[Sampled]) -> float:
    return sum(sampled.weight for sampled in modules)


def _confirm_by_loading(
    modules: Sequence[Sampled], context: Context, *, shares_are_reliable: bool
) -> LostTrees:
    """Returns the lost trees that the modulefiles' text suggests and a few real loads confirm.

    A missing folder is tried if it is a mount or, with `shares_are_reliable`, if it held at least half of the
    installs.
    """
    trees: list[Gap] = []
    for point, share in share_of_installs_by_gap(modules).items():
        affected = _with_a_gap_at(point, modules)
        is_a_mount = any(sampled.module.gap and sampled.module.gap.mount for sampled in affected)
        if not is_a_mount and not (shares_are_reliable and share >= 0.5):
            continue
        loaded = _load_the_quickest(affected, context)
        gaps = [module.main_gap for module in loaded if module.main_gap and module.main_gap.point == point]
        if gaps:
            gap_by_module = {sampled.facts(context).id: gaps[0] for sampled in affected}
            trees += group_gaps(gap_by_module, inspected=round(len(gap_by_module) / share)).gaps
        elif failure := _first_unknown(loaded):
            return LostTrees(sample_failure=failure)
    return LostTrees(tuple(trees))


def _with_a_gap_at(point: str, modules: Sequence[Sampled]) -> list[Sampled]:
    return [sampled for sampled in modules if sampled.module.gap and sampled.module.gap.point == point]


def _load_the_quickest(modules: Sequence[Sampled], context: Context) -> tuple[ModuleFacts, ...]:
    """Loads the few modules whose text mentions the fewest other modules."""
    quickest = sorted(modules, key=lambda sampled: len(sampled.module.file.hints.mentions))
    return load_modules([sampled.facts(context) for sampled in quickest[:_LOADS_TO_CONFIRM]], context)


def _find_by_loading(modules: Sequence[Sampled], context: Context, *, shares_are_reliable: bool) -> LostTrees:
    """Loads a few modules whose text does not show their install, and returns the lost trees among them.

    With so few loads, a tree that is not a listed mount counts as lost only if all their software is gone.
    """
    spread = evenly_spread(modules, _LOADS_WITHOUT_PATHS)
    tried = load_modules([sampled.facts(context) for sampled in spread], context)
    with_software = [module for module in tried if module.main_gap or module.seen_install.programs]
    gaps = {module.id: module.main_gap for module in tried if module.main_gap}
    all_are_gone = shares_are_reliable and len(gaps) == len(with_software)
    trees = [gap for gap in group_gaps(gaps, inspected=len(with_software)).gaps if gap.mount or all_are_gone]
    return LostTrees(tuple(trees), sample_failure=None if with_software else _first_unknown(tried))


def _first_unknown(modules: Sequence[ModuleFacts]) -> Unknown | None:
    """Returns the first load or inspection that gave no answer, or None."""
    for module in modules:
        step = module.install if module.loaded else module.load
        if isinstance(step, Unknown):
            return step
    return None
