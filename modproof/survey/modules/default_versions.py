"""Finds the default version of each package, from the module system's own listing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from modproof.observe.modules.listing import Listing, list_defaults
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.tree import Tree
from modproof.results.module_id import ModuleId, Parents
from modproof.survey.context import Context
from modproof.system.workers import Answers, Job


class DefaultVersions:
    """The default versions in one level. The module system is asked only if a package has several."""

    def __init__(self, context: Context, level: Mapping[str, Parents], trees: Mapping[str, Tree]) -> None:
        self._folders: dict[Parents, list[str]] = defaultdict(list)
        for folder, parents in level.items():
            self._folders[parents].append(folder)
        self._jobs: dict[Parents, Job[Listing]] = {}
        for parents, folders in self._folders.items():
            packages = [
                short_name(name) for folder in folders for name in trees.get(folder, Tree(folder)).files
            ]
            if len(set(packages)) < len(packages):
                self._jobs[parents] = context.job(Listing, partial(list_defaults, context.session, folders))

    @property
    def jobs(self) -> Sequence[Job[Listing]]:
        """The jobs that list the defaults. Run them, and pass their answers to `among`."""
        return list(self._jobs.values())

    def among(self, answers: Answers, visible: Listing) -> set[ModuleId]:
        """Returns the default modules. If a listing gave no answer, its folders have no defaults."""
        defaults: dict[ModuleId, ModuleId] = {}
        for parents, folders in self._folders.items():
            listing = answers[self._jobs[parents]] if parents in self._jobs else visible
            if not isinstance(listing, Listing):
                continue
            for folder in folders:
                # Environment Modules lists a default in each folder, and loads the first one.
                for name in listing.modules.get(folder, ()):
                    defaults.setdefault(ModuleId(short_name(name), parents), ModuleId(name, parents))
        return set(defaults.values())
