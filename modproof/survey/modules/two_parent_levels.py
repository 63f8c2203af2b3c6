"""Finds the levels of a hierarchy that open only after two parents, such as a compiler and a network."""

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
from modproof.system.workers import Unknown

_MAX_PAIRS = 200


@dataclass(frozen=True)
class TwoParentLevels:
    """The folders that a pair of modules opened, and the folders that modulefiles name but none opened."""

    opened: dict[str, Parents]
    unreached: tuple[str, ...]
    unreached_modules: frozenset[str]


def find_two_parent_levels(
    context: Context, modules: Sequence[ModuleFacts], known: Collection[str], *, fast: bool
) -> TwoParentLevels:
    """Loads pairs of modules that extend MODULEPATH, and returns the new levels that they open.

    A pair is tried only if one of the two may wait for another module. `known` has the folders that are
    already listed.
    """
    unopened = _unopened_levels(context, modules, known)
    orders = _pairs_to_try(modules, set(unopened))
    opened = _levels_opened_by_pairs(context, orders, known, fast=fast)
    unreached = sorted(unopened.keys() - opened.keys())
    names: list[str] = []
    for folder in unreached:
        tree = unopened[folder]
        if isinstance(tree, Tree):
            names += tree.files
    return TwoParentLevels(opened, tuple(unreached), frozenset([*names, *map(short_name, names)]))


def _unopened_levels(
    context: Context, modules: Sequence[ModuleFacts], known: Collection[str]
) -> dict[str, Tree | Unknown]:
    """Walks the folders that modulefiles name and no load has opened. Returns those that may hold modules."""
    named = {folder for module in modules for folder in module.file.hints.levels if folder not in known}
    lua = context.session.is_lmod
    walks = {folder: context.job(Tree, partial(walk, folder, lua=lua)) for folder in named}
    trees = context.run_by_key("listing modules", walks)
    return {folder: tree for folder, tree in trees.items() if isinstance(tree, Unknown) or tree.files}


def _pairs_to_try(modules: Sequence[ModuleFacts], unopened: set[str]) -> list[Parents]:
    """Returns a load order for each pair of modules that may open a level together."""
    openers = [
        each for each in modules if each.loaded and (each.loaded.opened or each.file.hints.extends_path)
    ]
    waiting = [module for module in openers if _may_wait_for_another(module, unopened)]
    orders = []
    # Two modules that both wait for another are the likeliest pair, so the limit drops those pairs last.
    for partners in (waiting, openers):
        for module in waiting:
            orders += [_one_after(other, module) for other in partners if other.package != module.package]
    return sorted(list(dict.fromkeys(orders))[:_MAX_PAIRS])


def _levels_opened_by_pairs(
    context: Context, orders: Sequence[Parents], known: Collection[str], *, fast: bool
) -> dict[str, Parents]:
    """Loads the pairs. Returns each new folder on MODULEPATH, with the first pair that opened it."""
    jobs = load_jobs(context, orders, fast=fast)
    opened: dict[str, Parents] = {}
    for load in context.run_by_key("trying pairs of parents", jobs).values():
        if isinstance(load, Load) and load.succeeded:
            for folder in folders(load.env, "MODULEPATH"):
                if folder.startswith("/") and folder not in known:
                    opened.setdefault(folder, load.asked)
    return opened


def _may_wait_for_another(module: ModuleFacts, unopened: set[str]) -> bool:
    """Returns whether the module may open a level only if another module is loaded too.

    Such a module tested what else is loaded. Then it opened no folder, or not every folder that its text
    names.
    """
    load, named = module.loaded, module.file.hints.levels
    if load is None or not load.reads_its_parents:
        return False
    return bool(unopened.intersection(named)) or not (module.parents or named or load.opened)


def _one_after(first: ModuleFacts, second: ModuleFacts) -> Parents:
    """Returns the load order for both modules, with no name twice."""
    return tuple(dict.fromkeys((*first.working_order, *second.working_order)))
