"""Tells a whole tree of software that is gone, as after a lost mount, from single removed packages."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.observe.installs.install import Gap, GapKind
from modproof.survey.module_facts import ModuleFacts, ModuleId


@dataclass(frozen=True)
class LostTrees:
    """The folders where a tree of software should be, and the modules whose software lay there."""

    folders: tuple[str, ...] = ()
    modules: frozenset[ModuleId] = frozenset()


def find_lost_trees(modules: Sequence[ModuleFacts]) -> LostTrees:
    """Groups modules by where the path to their install breaks off, and keeps the likely mounts."""
    behind: dict[str, list[ModuleFacts]] = defaultdict(list)
    gaps: dict[str, Gap] = {}
    for module in modules:
        gap = module.main_gap
        if gap and _is_above_one_package(gap):
            behind[gap.point].append(module)
            gaps[gap.point] = gap
    loaded = sum(1 for module in modules if module.loaded)
    lost_folders = []
    lost_modules: set[ModuleId] = set()
    for point, affected in behind.items():
        if _is_a_tree(gaps[point], affected, loaded):
            lost_folders.append(point)
            lost_modules.update(module.id for module in affected)
    return LostTrees(tuple(sorted(lost_folders)), frozenset(lost_modules))


def _is_above_one_package(gap: Gap) -> bool:
    if gap.kind is GapKind.UNREADABLE:
        return True
    # A tree holds NAME/VERSION, so at least two steps of the path are gone with it.
    return gap.kind is GapKind.MISSING and "/" in os.path.relpath(gap.folder, gap.point)


def _is_a_tree(gap: Gap, affected: Sequence[ModuleFacts], loaded: int) -> bool:
    packages = {module.package.lower() for module in affected}
    if len(packages) == 1 and not gap.mount:
        # While other software works, this is more likely a removed package than a mount.
        is_the_packages_folder = os.path.basename(gap.point).lower() in packages.pop().split("/")
        if is_the_packages_folder or len(affected) < loaded:
            return False
    half_the_stack_is_gone = len(affected) > 1 and 2 * len(affected) >= loaded
    return gap.may_be_a_mount or half_the_stack_is_gone
