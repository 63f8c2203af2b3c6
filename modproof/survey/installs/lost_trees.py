"""Tells a whole tree of software that is gone, as after a lost mount, from single removed packages."""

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
    """Where a tree of software should be, and the modules whose software lay there."""

    gaps: tuple[Gap, ...] = ()  # One for each tree.
    modules: frozenset[ModuleId] = frozenset()
    # For a sample only: why it could not be taken, and the missing mounts that modules may yet need.
    unseen: Unknown | None = None
    not_ruled_out: tuple[str, ...] = ()

    @property
    def folders(self) -> list[str]:
        """Where each tree breaks off."""
        return [gap.point for gap in self.gaps]


def find_lost_trees(modules: Sequence[ModuleFacts]) -> LostTrees:
    """The lost trees among these modules' installs."""
    gaps = {module.id: module.main_gap for module in modules if module.main_gap}
    return group_gaps(gaps, inspected=sum(1 for module in modules if module.loaded))


def group_gaps(gaps: Mapping[ModuleId, Gap], inspected: int) -> LostTrees:
    """Groups modules by where the path to their install breaks off, and keeps the likely mounts."""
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
    """Whether these are less than a quarter of the stack, or only one of its packages."""
    is_one_package = len({short_name(module.name) for module in affected}) == 1
    return 4 * len(affected) < inspected or (is_one_package and len(affected) < inspected)


def _is_above_one_package(gap: Gap) -> bool:
    if gap.mount:
        return True
    # A tree holds NAME/VERSION, so at least two steps of the path are gone with it.
    return gap.kind is GapKind.MISSING and "/" in os.path.relpath(gap.folder, gap.point)


def _is_a_tree(gap: Gap, affected: Sequence[ModuleId], inspected: int) -> bool:
    """With no word of a mount, a folder that held only a lesser part of the stack was more likely emptied."""
    if gap.mount:
        return True
    packages = {short_name(module.name).lower() for module in affected}
    if len(packages) == 1:
        is_the_package_folder = os.path.basename(gap.point).lower() in packages.pop().split("/")
        if is_the_package_folder or len(affected) < inspected:
            return False
    return 2 * len(affected) >= inspected and (gap.hollow or len(affected) > 1)
