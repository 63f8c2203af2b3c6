"""Levels of a hierarchy that open only after two parents, such as a compiler and a network."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.tree import Tree, walk
from modproof.observe.search_path import folders
from modproof.results.module_id import Parents
from modproof.survey.context import Context
from modproof.survey.modules.bulk_load import load_jobs
from modproof.survey.modules.module_facts import ModuleFacts

_MAX_PAIRS = 200


@dataclass(frozen=True)
class TwoParentLevels:
    """The folders that some pair of modules opened, and those that modulefiles name and none opened."""

    opened: dict[str, Parents]
    unreached: tuple[str, ...]
    unreached_modules: frozenset[str]


def find_two_parent_levels(
    context: Context, modules: Sequence[ModuleFacts], known: Collection[str], *, fast: bool
) -> TwoParentLevels:
    """Loads pairs of the modules that extend MODULEPATH, where one of them did not open all that it could."""
    openers = [
        each for each in modules if each.loaded and (each.loaded.opened or each.file.hints.extends_path)
    ]
    named = {folder for module in modules for folder in module.file.hints.levels if folder not in known}
    walks = {
        folder: context.job(Tree, partial(walk, folder, lua=context.session.is_lmod)) for folder in named
    }
    trees = context.run_by_key("listing modules", walks)
    unopened = {folder for folder, tree in trees.items() if not isinstance(tree, Tree) or tree.files}
    waiting = [module for module in openers if _may_wait_for_another(module, unopened)]

    orders = []
    # Two that each wait for something are the likeliest pair.
    for partners in (waiting, openers):
        for module in waiting:
            orders += [_one_after(other, module) for other in partners if other.package != module.package]
    jobs = load_jobs(context, sorted(list(dict.fromkeys(orders))[:_MAX_PAIRS]), fast=fast)
    opened: dict[str, Parents] = {}
    for load in context.run_by_key("trying pairs of parents", jobs).values():
        if isinstance(load, Load) and load.succeeded:
            for folder in folders(load.env, "MODULEPATH"):
                if folder.startswith("/") and folder not in known:
                    opened.setdefault(folder, load.asked)
    unreached = sorted(unopened - opened.keys())
    names = {name for folder in unreached if isinstance(tree := trees[folder], Tree) for name in tree.files}
    return TwoParentLevels(opened, tuple(unreached), frozenset([*names, *map(short_name, names)]))


def _may_wait_for_another(module: ModuleFacts, unopened: set[str]) -> bool:
    """Whether it looked at what else is loaded, and then opened no folder, or not all that it names."""
    load, named = module.loaded, module.file.hints.levels
    if load is None or not load.reads_its_parents:
        return False
    return bool(unopened.intersection(named)) or not (module.parents or named or load.opened)


def _one_after(first: ModuleFacts, second: ModuleFacts) -> Parents:
    return tuple(dict.fromkeys((*first.working_order, *second.working_order)))
