"""One module at one place in the tree, with what has been seen of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from modproof.config.site import ModuleSettings
from modproof.observe.installs.install import Install
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.tree import Modulefile
from modproof.results.model import Key
from modproof.system.workers import Unknown

NOT_ASKED = Unknown("not-reached", "not started")


@dataclass(eq=False, repr=False)
class ModuleFacts:
    name: str
    parents: tuple[str, ...]
    file: Modulefile
    settings: ModuleSettings
    listed: bool
    hidden: bool
    selected: bool
    load: Load | Unknown = NOT_ASKED
    reused: bool = False
    install: Install | Unknown = NOT_ASKED
    # All that came with it if it loaded; otherwise those that its file names.
    dependencies: list[ModuleFacts] = field(default_factory=list)

    @property
    def load_order(self) -> tuple[str, ...]:
        return (*self.parents, *self.settings.load_first, self.name)

    @property
    def loaded(self) -> Load | None:
        return self.load if isinstance(self.load, Load) and self.load.succeeded else None

    @property
    def works(self) -> bool:
        """As far as can be said before any check has judged it."""
        install = self.install
        if not (self.loaded and isinstance(install, Install)) or install.root_gap:
            return False
        return not 0 < install.programs <= len(install.file_troubles) + len(install.start_troubles)

    @cached_property
    def pinned(self) -> tuple[str, ...]:
        """The full names that its file insists on. One that it picks among several is no demand."""
        hints = self.file.hints
        packages = [short_name(name) for name in hints.needs]
        return tuple(
            name
            for name, package in zip(hints.needs, packages)
            if name != package and packages.count(package) == 1 and package not in hints.guards
        )

    def key(self, check: str, gpu: int | None = None) -> Key:
        return Key(check, self.name, gpu, self.parents)
