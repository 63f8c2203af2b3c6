"""Works out what each module needs: the modules that it loads, and the modules whose files it uses."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.module_id import ModuleId
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack, nearest


@dataclass(frozen=True)
class Needs:
    """The modules that one module needs directly. Indirect needs follow from the needs of these modules."""

    pinned: tuple[ModuleId, ...]
    unpinned: tuple[ModuleId, ...]  # It loads these, but would accept another version.
    linked: tuple[ModuleId, ...]  # It uses their files, for example by RPATH, a #! line or a link.


def dependencies_of(module: ModuleFacts, stack: Stack) -> tuple[ModuleId, ...]:
    """Returns the modules that were loaded with this module or, if it did not load, that it asked for.

    For a failed load, the modulefile's text suggests the dependencies that the load did not reach. For a
    skipped module, the text suggests all of them.
    """
    load = module.load
    if module.loaded:
        found = stack.loaded_by(module.loaded)
    else:
        names = [*module.load_order]
        if isinstance(load, Load):
            names = [*load.asked, *load.needs]
            names += [*load.failure.chain, *load.failure.names] if load.failure else []
        names += module.file.hints.mentions
        others = [stack.aliases.get(name, name) for name in names if name != module.name]
        found = [meant for name in others for meant in _modules_for_name(name, names, stack)]
    return tuple([other.id for other in dict.fromkeys(found) if other.file.path != module.file.path])


def _modules_for_name(name: str, loaded: Sequence[str], stack: Stack) -> list[ModuleFacts]:
    """Returns the module that a name means while `loaded` are loaded, or else all that it could mean."""
    exact = nearest(stack.named(name), loaded) or nearest(stack.unreadable_folders_for(name), loaded)
    if exact:
        return [exact]
    return stack.named(name) or stack.versions_of(name)


class DependencyGraph:
    """The needs of a stack's modules. `sticky` names the modules that stay loaded after a purge."""

    def __init__(self, stack: Stack, sticky: Iterable[str] = ()) -> None:
        self._stack = stack
        self._sticky = set(sticky)
        self._owners: dict[str, list[ModuleId]] = defaultdict(list)
        self._by_real_file: dict[str, list[ModuleId]] = defaultdict(list)
        for module in stack.modules:
            install = module.seen_install
            for root in install.roots:
                self._owners[root].append(module.id)
            if not install.modulefile_is_a_link:
                self._by_real_file[install.real_modulefile].append(module.id)

    def needs_of(self, module: ModuleFacts) -> Needs:
        """Returns what the module needs directly."""
        named = module.loaded.pinned if module.loaded else module.file.hints.mentions
        exact = {*module.load_order, *(self._stack.aliases.get(name, name) for name in named)}
        direct = self._direct_dependencies(module)
        pinned = tuple(dependency for dependency in direct if dependency.name in exact)
        unpinned = tuple(dependency for dependency in direct if dependency.name not in exact)
        linked = tuple(provider for provider in self._providers_of_files(module) if provider not in pinned)
        return Needs(pinned, unpinned, linked)

    def _direct_dependencies(self, module: ModuleFacts) -> list[ModuleId]:
        """Returns the dependencies that the module asks for, and then any that those do not explain."""
        load = module.loaded
        asked = set(load.needs if load else (dependency.name for dependency in module.dependencies))
        asked.update(module.working_order)
        direct = [
            each for each in module.dependencies if each.name in asked or short_name(each.name) in asked
        ]
        unexplained = set(module.dependencies).difference(direct)
        for dependency in direct:
            unexplained.difference_update(self._stack.by_id[dependency].dependencies)
        for dependency in module.dependencies:
            if dependency in unexplained and dependency.name not in self._sticky:
                direct.append(dependency)
        return direct

    def dependents(self, of: Iterable[ModuleId]) -> set[ModuleId]:
        """Returns these modules, and all modules that need them directly or indirectly."""
        users = defaultdict(list)
        for module in self._stack.modules:
            for needed in (*module.dependencies, *self._providers_of_files(module)):
                users[needed].append(module.id)
        found = set(of)
        pending = list(found)
        while pending:
            for user in users[pending.pop()]:
                if user not in found:
                    found.add(user)
                    pending.append(user)
        return found

    def _providers_of_files(self, module: ModuleFacts) -> list[ModuleId]:
        """Returns the other modules whose files this module uses.

        This includes a module whose install contains this module's install, and a module whose modulefile is
        the target of this module's link.
        """
        install = module.seen_install
        providers = [owner for folder in install.borrowed for owner in self._owners_of(folder)]
        enclosing = [owner for root in install.roots for owner in self._owners_of(os.path.dirname(root))]
        # Ignore guessed roots. A guess from a PATH such as /apps/bin may contain every install.
        providers += [owner for owner in enclosing if self._stack.by_id[owner].seen_install.root]
        if install.modulefile_is_a_link:
            providers += self._by_real_file.get(install.real_modulefile, ())
        return [provider for provider in dict.fromkeys(providers) if provider != module.id]

    def _owners_of(self, folder: str) -> list[ModuleId]:
        """Returns the modules whose install is this folder, or the nearest install above it."""
        while folder not in ("/", "") and folder not in self._owners:
            folder = os.path.dirname(folder)
        return self._owners.get(folder, [])
