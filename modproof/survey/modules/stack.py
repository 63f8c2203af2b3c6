"""Holds the facts about a whole module stack, and finds modules in it."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from modproof.base.versions import natural_key
from modproof.observe.gaps import Gap
from modproof.observe.installs.library_folders import is_system_folder
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.setup import ModuleSetup
from modproof.observe.modules.tree import Tree
from modproof.results.module_id import ModuleId
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.workers import NOT_STARTED, Unknown


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """Every module that was found, and the trees that hold them."""

    modules: tuple[ModuleFacts, ...] = ()
    trees: dict[str, Tree] = field(default_factory=dict)  # By folder.
    gaps: tuple[Gap, ...] = ()  # The folders on MODULEPATH that cannot be used.
    # Each alias has its target, if the listing shows it.
    aliases: dict[str, str] = field(default_factory=dict)
    setup: ModuleSetup | Unknown = NOT_STARTED
    listing_problem: str = ""
    # Listings and walks that gave no answer, or were not run because of loops. Modules may be missing.
    missing_listings: tuple[Unknown, ...] = ()
    unreached: tuple[str, ...] = ()  # Folders of modules that a modulefile names, but that no load opened.
    # The names of the modules in those folders, with and without the version.
    unreached_modules: frozenset[str] = frozenset()
    unmatched: tuple[str, ...] = ()  # The patterns that mean no module.
    # Under --dependents: the given files that are not modules, and that no module needs.
    ignored_files: tuple[str, ...] = ()
    fast_loads: int = 0
    plain_loads_because: str = ""
    sampled: tuple[str, ...] = ()  # Under --node-only: the modules whose files were read, and not loaded.
    may_use_store: bool = False  # The run has a store, which answers and is not below a lost filesystem.

    @cached_property
    def wanted(self) -> tuple[ModuleFacts, ...]:
        """The modules to check: `needed`, without skipped modules and without parts of other modules."""
        return tuple(module for module in self.needed if not (module.why_skipped or module.part_of))

    @property
    def skipped(self) -> list[ModuleFacts]:
        """The selected modules that the site file or --exclude skips."""
        return [module for module in self.modules if module.selected and module.why_skipped]

    @property
    def parts(self) -> list[ModuleFacts]:
        """The files that are parts of other modules, and are checked only with those modules."""
        return [module for module in self.needed if module.part_of]

    @cached_property
    def needed(self) -> tuple[ModuleFacts, ...]:
        """The selected modules that are not skipped, and all their dependencies, sorted by name."""
        wanted = {module.id for module in self.modules if module.selected and not module.why_skipped}
        pending = list(wanted) if len(wanted) < len(self.modules) else []
        while pending:
            for dependency in self.by_id[pending.pop()].dependencies:
                if dependency not in wanted:
                    wanted.add(dependency)
                    pending.append(dependency)
        in_order = sorted(wanted, key=lambda found: (natural_key(found.name), found.parents))
        return tuple(self.by_id[found] for found in in_order)

    def named(self, name: str) -> list[ModuleFacts]:
        """Returns the modules with this full name, under any parents."""
        return self._by_name.get(name, [])

    def versions_of(self, package: str) -> list[ModuleFacts]:
        """Returns all modules of a package, such as GCC/12.3 and GCC/13.2 for GCC."""
        return self._by_package.get(package, [])

    def unreadable_folders_for(self, name: str) -> list[ModuleFacts]:
        """Returns the placeholders for folders that users cannot enter, and that would hold this module."""
        return [module for module in self.versions_of(short_name(name)) if module.file.is_folder_placeholder]

    def dependencies_of(self, module: ModuleFacts) -> list[ModuleFacts]:
        """Returns the facts about each of the module's dependencies."""
        return list(map(self.by_id.__getitem__, module.dependencies))

    def loaded_by(self, load: Load) -> list[ModuleFacts]:
        """Returns the modules that were loaded at the end of a load.

        They are found by file where possible, since one name can exist under several parents.
        """
        files = load.files if len(load.files) == len(load.loaded) else [""] * len(load.loaded)
        with suppress(KeyError):
            return list(map(self._by_path.__getitem__, files))
        modules = []
        for name, path in zip(load.loaded, files):
            if module := self._by_path.get(path) or nearest(self.named(name), load.loaded):
                modules.append(module)
        return modules

    def is_in_a_software_tree(self, folder: str) -> bool:
        """Returns whether a folder holds installs, or is inside a folder that does."""
        return f"{folder}/".startswith(self._software_trees)

    @cached_property
    def _software_trees(self) -> tuple[str, ...]:
        """Each install, and the folder above it or above its package's folder: /apps for /apps/zlib/1.3."""
        trees = set()
        for module in self.modules:
            if not module.is_present:
                continue
            for root in module.seen_install.roots:
                above = os.path.dirname(root)
                is_the_package_folder = (
                    os.path.basename(above).lower() == os.path.basename(module.package).lower()
                )
                trees.update([root, os.path.dirname(above) if is_the_package_folder else above])
        return tuple(f"{tree}/" for tree in trees if not is_system_folder(tree))

    @cached_property
    def by_id(self) -> dict[ModuleId, ModuleFacts]:
        """Every module, by its name and parents."""
        return {module.id: module for module in self.modules}

    @cached_property
    def _by_path(self) -> dict[str, ModuleFacts]:
        """The modules by the path of their file, without files that exist under several parents."""
        counts = Counter(module.file.path for module in self.modules)
        return {module.file.path: module for module in self.modules if counts[module.file.path] == 1}

    @cached_property
    def _by_name(self) -> dict[str, list[ModuleFacts]]:
        by_name = defaultdict(list)
        for module in self.modules:
            by_name[module.name].append(module)
        return dict(by_name)

    @cached_property
    def _by_package(self) -> dict[str, list[ModuleFacts]]:
        by_package = defaultdict(list)
        for module in self.modules:
            by_package[module.package].append(module)
        return dict(by_package)


def nearest(candidates: Iterable[ModuleFacts], loaded: Iterable[str]) -> ModuleFacts | None:
    """Returns the candidate that the module system would find while these modules are loaded.

    That is the candidate with the most parents, among those whose parents are all loaded.
    """
    loaded_names = set(loaded)
    reachable = [module for module in candidates if loaded_names.issuperset(module.parents)]
    return max(reachable, key=lambda module: len(module.parents), default=None)
