"""Holds the facts about one module under one set of parents."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from modproof.config.site import ModuleSettings
from modproof.observe.gaps import Gap
from modproof.observe.installs.install import Install
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.tree import Modulefile
from modproof.results.module_id import ModuleId, Parents
from modproof.results.result import Key
from modproof.system.workers import NOT_STARTED, Unknown


@dataclass(frozen=True, eq=False, repr=False)
class ModuleFacts:
    """A module's file, its load and its install."""

    name: str
    file: Modulefile
    parents: Parents = ()  # The modules that must be loaded before the module system can find it.
    settings: ModuleSettings = field(default_factory=ModuleSettings)
    listed: bool = True  # `module avail` shows it. A badly broken file is found only by modproof's walk.
    omitted_by_avail: bool = False  # `module avail` omits it, though its file is intact.
    hidden: bool = False
    default: bool = False  # It is the default version of its package.
    selected: bool = True  # The patterns on the command line select it.
    # Why it is skipped. A skipped module is loaded only if it opens a level or another needs it.
    why_skipped: str = ""
    part_of: str = ""  # For a file that is only a part: the module with which it is checked.
    fails_under: tuple[Parents, ...] = ()  # Other parents that open its folder, under which it does not load.
    load: Load | Unknown = NOT_STARTED
    reused: bool = False  # The load comes from the store.
    not_reused_because: str = ""  # It is set only under --quick.
    install: Install | Unknown = NOT_STARTED
    # The modules that were loaded with it or, if it did not load, that it asked for.
    dependencies: tuple[ModuleId, ...] = ()

    @cached_property
    def id(self) -> ModuleId:
        """Its name and parents."""
        return ModuleId(self.name, self.parents)

    @cached_property
    def package(self) -> str:
        """Its name without the version."""
        return short_name(self.name)

    @property
    def store_key(self) -> str:
        """Its key in the store: its path and parents. The name is not enough, since two trees may have it."""
        return "\t".join((self.file.path, *self.parents))

    @property
    def load_order(self) -> tuple[str, ...]:
        """The names that a user gives to `module load`, ending with its own."""
        return (*self.parents, *self.settings.load_first, self.name)

    @property
    def working_order(self) -> tuple[str, ...]:
        """The load order, with any prerequisites that the load turned out to need."""
        return self.loaded.asked if self.loaded else self.load_order

    @cached_property
    def loaded(self) -> Load | None:
        """Its load, or None if the load did not succeed."""
        return self.load if isinstance(self.load, Load) and self.load.succeeded else None

    @cached_property
    def seen_install(self) -> Install:
        """Its install, or an empty one if the install was not inspected."""
        return self.install if isinstance(self.install, Install) else Install()

    @property
    def is_present(self) -> bool:
        """Whether it loads and its install folder is there."""
        return bool(self.loaded) and isinstance(self.install, Install) and not self.install.root_gap

    @property
    def works(self) -> bool:
        """Whether it is present and, if it has programs, at least one of them can start."""
        return self.is_present and not self.seen_install.all_programs_broken

    @property
    def main_gap(self) -> Gap | None:
        """The unusable folder that makes the whole module unusable, or None.

        This is its install folder or, if it has no programs left, a folder on its PATH.
        """
        install = self.seen_install
        if install.root_gap:
            return install.root_gap
        return install.path_gaps[0] if install.path_gaps and not install.programs else None

    def key(self, check: str, gpu: int | None = None) -> Key:
        """Returns the key of a check's result for this module."""
        return Key(check, self.name, gpu, self.parents)
