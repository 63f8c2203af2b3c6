"""The facts about a whole module stack, and ways to look modules up in it."""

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
    aliases: dict[str, str] = field(default_factory=dict)  # With their targets, where those are listed.
    setup: ModuleSetup | Unknown = NOT_STARTED
    listing_problem: str = ""
    # Listings and walks that gave no answer, or that loops ruled out. Modules may then be missing.
    unseen: tuple[Unknown, ...] = ()
    unreached: tuple[str, ...] = ()  # Folders of modules that a modulefile names, and that no load opened.
    unreached_modules: frozenset[str] = frozenset()  # Their names, with and without the version.
    unmatched: tuple[str, ...] = ()  # The patterns that mean no module.
    passed_over: tuple[str, ...] = ()  # Under --dependents: files that are no module, and that none needs.
    fast_loads: int = 0
    plain_loads_because: str = ""
    sampled: tuple[str, ...] = ()  # Under --node-only: the modules whose files were read, and not loaded.
    may_use_store: bool = False  # There is one, it answers, and it is not below a filesystem that is gone.

    @cached_property
    def wanted(self) -> tuple[ModuleFacts, ...]:
        """The modules to check: those of `needed` that are not left alone, or parts of others."""
        return tuple(module for module in self.needed if not (module.left_alone_because or module.part_of))

    @property
    def left_alone(self) -> list[ModuleFacts]:
        """The selected modules that are not to be checked."""
        return [module for module in self.modules if module.selected and module.left_alone_because]

    @property
    def parts(self) -> list[ModuleFacts]:
        """The files that are checked only with the modules of which they are parts."""
        return [module for module in self.needed if module.part_of]

    @cached_property
    def needed(self) -> tuple[ModuleFacts, ...]:
        """The selected modules that are not left alone, and all that they need, in order of name."""
        wanted = {module.id for module in self.modules if module.selected and not module.left_alone_because}
        pending = list(wanted) if len(wanted) < len(self.modules) else []
        while pending:
            for dependency in self.by_id[pending.pop()].dependencies:
                if dependency not in wanted:
                    wanted.add(dependency)
                    pending.append(dependency)
        in_order = sorted(wanted, key=lambda found: (natural_key(found.name), found.parents))
        return tuple(self.by_id[found] for found in in_order)

    def named(self, name: str) -> list[ModuleFacts]:
        """The modules with this full name, under any parents."""
        return self._by_name.get(name, [])

    def versions_of(self, package: str) -> list[ModuleFacts]:
        """The modules whose name is this and a version."""
        return self._by_package.get(package, [])

    def closed_folders_over(self, name: str) -> list[ModuleFacts]:
        """The folders that users cannot enter, and that would hold this module."""
        return [module for module in self.versions_of(short_name(name)) if module.file.is_closed_folder]

    def dependencies_of(self, module: ModuleFacts) -> list[ModuleFacts]:
        """The facts about each of its dependencies."""
        return list(map(self.by_id.__getitem__, module.dependencies))

    def loaded_by(self, load: Load) -> list[ModuleFacts]:
        """The modules that a load left loaded. They are found by file, since a name can stand many times."""
        files = load.files if len(load.files) == len(load.loaded) else [""] * len(load.loaded)
        with suppress(KeyError):
            return list(map(self._by_path.__getitem__, files))
        modules = []
        for name, path in zip(load.loaded, files):
            if module := self._by_path.get(path) or nearest(self.named(name), load.loaded):
                modules.append(module)
        return modules

    def is_in_a_software_tree(self, folder: str) -> bool:
        """Whether a folder holds installs, or lies in one that does."""
        return f"{folder}/".startswith(self._software_trees)

    @cached_property
    def _software_trees(self) -> tuple[str, ...]:
        """The folder above each install, and above its package's folder, as /apps is for /apps/zlib/1.3."""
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
        """Without the files that stand under several parents."""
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
    """The candidate that the module system finds while these modules are loaded: the deepest in reach."""
    loaded_names = set(loaded)
    reachable = [module for module in candidates if loaded_names.issuperset(module.parents)]
    return max(reachable, key=lambda module: len(module.parents), default=None)
