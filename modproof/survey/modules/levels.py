"""Chooses the parents under which to check a folder's modules, if several modules open that folder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from modproof.base.versions import natural_key
from modproof.observe.modules.load import Load
from modproof.observe.modules.session import is_per_user
from modproof.observe.search_path import folders
from modproof.results.module_id import Parents
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.workers import NOT_STARTED

_MAX_PARENTS = 8  # For one folder.


def levels_opened_by(
    modules: Iterable[ModuleFacts], known: Collection[str], env: Mapping[str, str]
) -> dict[str, list[Parents]]:
    """Returns the new folders that these modules put on MODULEPATH, each with the parents that open it.

    A folder gets one set of parents for each package that adds the folder itself. The set ends with the
    default version of that package, or else with the newest.
    """
    direct_openers: dict[str, list[ModuleFacts]] = defaultdict(list)
    indirect_openers: dict[str, list[ModuleFacts]] = defaultdict(list)
    for module in modules:
        load = module.loaded
        if load is None:
            continue
        for folder in folders(load.env, "MODULEPATH"):
            if folder in known or not folder.startswith("/"):
                continue
            if is_per_user(folder, env, by_name=load.is_personal):
                continue
            if folder in load.opened:
                direct_openers[folder].append(module)
            else:
                indirect_openers[folder].append(module)
    levels = {folder: [min(found, key=_depth).working_order] for folder, found in indirect_openers.items()}
    for folder, openers in direct_openers.items():
        levels[folder] = [module.working_order for module in _one_of_each_package(openers)[:_MAX_PARENTS]]
    return levels


def _depth(module: ModuleFacts) -> int:
    return len(module.loaded.loaded) if module.loaded else 0


def _one_of_each_package(openers: Sequence[ModuleFacts]) -> list[ModuleFacts]:
    """Returns the default or newest module of each package, those with the fewest dependencies first.

    A module that loads another of the openers, as a toolchain may, does not count as a separate way to open
    the folder.
    """
    names = {module.name for module in openers}
    independent = [
        each for each in openers if each.loaded and names.isdisjoint(set(each.loaded.loaded) - {each.name})
    ]
    ranked = sorted(
        independent or openers, key=lambda each: (each.default, not each.hidden, natural_key(each.name))
    )
    best_of_each_package = {module.package: module for module in ranked}  # The last one wins.
    return sorted(best_of_each_package.values(), key=lambda each: (_depth(each), each.name))


def under_other_parents(module: ModuleFacts, levels: Mapping[str, Sequence[Parents]]) -> list[ModuleFacts]:
    """Returns an unloaded copy of the module for each other set of parents that opens its folder.

    Returns none unless the parents may matter: the load failed, or it tested what else is loaded.
    """
    load = module.load
    if not isinstance(load, Load) or load.timed_out or (load.succeeded and not load.reads_its_parents):
        return []
    folder = module.file.path.removesuffix(".lua").removesuffix(f"/{module.name}")
    first, *others = levels.get(folder) or [()]
    unloaded = replace(module, load=NOT_STARTED, reused=False, not_reused_because="", dependencies=())
    return [replace(unloaded, parents=parents) for parents in others] if module.parents == first else []


def without_wrong_parents(modules: Iterable[ModuleFacts]) -> list[ModuleFacts]:
    """Returns the modules, without the copies that fail to load under their parents.

    A file that loads under only some parents belongs under those. Of a file that loads under none, one copy
    stays, so that it is one fault.
    """
    by_file: dict[tuple[str, str], list[ModuleFacts]] = defaultdict(list)
    for module in modules:
        by_file[module.name, module.file.path].append(module)
    remaining = []
    for copies in by_file.values():
        failing = [module for module in copies if isinstance(module.load, Load) and not module.loaded]
        kept = [module for module in copies if module not in failing] or failing[:1]
        failing_parents = tuple(module.parents for module in failing if module not in kept)
        remaining += [
            replace(module, fails_under=failing_parents) if failing_parents else module for module in kept
        ]
    return remaining
