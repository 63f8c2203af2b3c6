"""Finds software trees that are gone completely, as after a lost mount, unlike single removed packages."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from modproof.observe.gaps import Gap, GapKind
from modproof.observe.modules.modulefile import short_name
from modproof.results.module_id import ModuleId
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class LostTrees:
    """The missing software trees, and the modules whose software was in them."""

    gaps: tuple[Gap, ...] = ()  # One for each tree.
    modules: frozenset[ModuleId] = frozenset()
    # Only for a sample: why it could not be taken, and the failed mounts that modules may still need.
    sample_failure: Unknown | None = None
    not_ruled_out: tuple[str, ...] = ()

    @property
    def folders(self) -> list[str]:
        """The first unusable folder in the path of each tree."""
        return [gap.point for gap in self.gaps]


def find_lost_trees(modules: Sequence[ModuleFacts]) -> LostTrees:
    """Returns the lost trees among these modules' installs."""
    gaps = {module.id: module.main_gap for module in modules if module.main_gap}
    return group_gaps(gaps, inspected=sum(1 for module in modules if module.loaded))


def group_gaps(gaps: Mapping[ModuleId, Gap], inspected: int) -> LostTrees:
    """Groups modules by the first unusable folder in their install's path, and returns the likely mounts.

    `inspected` is the number of all modules that were inspected, with or without a gap.
    """
    by_point: dict[str, list[ModuleId]] = defaultdict(list)
    for module, gap in gaps.items():
        if _is_above_one_package(gap):
            by_point[gap.point].append(module)
    trees = []
    lost_modules: set[ModuleId] = set()
    for _, affected in sorted(by_point.items()):
        gap = gaps[affected[0]]
        if _is_a_tree(gap, affected, inspected):
            trees.append(replace(gap, holds_little=_is_a_small_part(affected, inspected)))
            lost_modules.update(affected)
    return LostTrees(tuple(trees), frozenset(lost_modules))


def _is_a_small_part(affected: Sequence[ModuleId], inspected: int) -> bool:
    """Returns whether these modules are under a quarter of the stack, or only one of its packages."""
    is_one_package = len({short_name(module.name) for module in affected}) == 1
    return 4 * len(affected) < inspected or (is_one_package and len(affected) < inspected)


def _is_above_one_package(gap: Gap) -> bool:
    if gap.mount:
        return True
    # A tree holds NAME/VERSION, so at least two parts of the path are missing with it.
    return gap.kind is GapKind.MISSING and "/" in os.path.relpath(gap.folder, gap.point)


def _is_a_tree(gap: Gap, affected: Sequence[ModuleId], inspected: int) -> bool:
    """Returns whether the gap is a lost tree, and not only some removed packages.

    If the folder is not a known mount and held less than half of the stack, it was more likely emptied.
    """
    if gap.mount:
        return True
    packages = {short_name(module.name).lower() for module in affected}
    if len(packages) == 1:
        is_the_package_folder = os.path.basename(gap.point).lower() in packages.pop().split("/")
        if is_the_package_folder or len(affected) < inspected:
            return False
    return 2 * len(affected) >= inspected and (gap.hollow or len(affected) > 1)
