"""Finds every module and loads it. A hierarchy is followed through the loads that extend MODULEPATH."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from modproof.history.files import StoreFiles
from modproof.observe.installs.install import Gap, gap_at
from modproof.observe.modules.listing import Listing, list_modules
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import is_per_user
from modproof.observe.modules.setup import ModuleSetup, observe_setup
from modproof.observe.modules.tree import Modulefile, Tree, walk
from modproof.observe.search_path import folders
from modproof.survey.bulk_load import Loader
from modproof.survey.context import Context
from modproof.survey.load_cache import KeptLoads, LoadCache, fingerprint
from modproof.survey.module_facts import NOT_ASKED, ModuleFacts
from modproof.system.workers import Job, Unknown

Parents = tuple[str, ...]
_JUDGING_TIME = 0.003  # Kept back from a deadline for each module, to judge it and write it down.


class Stack:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.loader = Loader(context)
        self.entries: list[ModuleFacts] = []
        self.named: dict[str, list[ModuleFacts]] = defaultdict(list)
        self.versions: dict[str, list[ModuleFacts]] = defaultdict(list)  # By name without the version.
        self.at_path: dict[str, ModuleFacts] = {}
        self.parents_of: dict[str, Parents] = {}  # Of each folder.
        self.trees: dict[str, Tree] = {}
        self.gaps: tuple[Gap, ...] = ()  # In MODULEPATH itself.
        self.aliases: dict[str, str] = {}  # With their targets, where those are listed.
        self.setup: ModuleSetup | Unknown = NOT_ASKED
        self.listing_problem = ""
        self.unseen: list[Unknown] = []  # Each one means that modules may have been missed.

    @property
    def wanted(self) -> list[ModuleFacts]:
        """Those selected, and all that they need."""
        wanted = dict.fromkeys(entry for entry in self.entries if entry.selected)
        fresh = list(wanted)
        while fresh:
            fresh = list({need: None for entry in fresh for need in entry.dependencies if need not in wanted})
            wanted.update(dict.fromkeys(fresh))
        return list(wanted)

    def observe(self) -> None:
        context, plan = self.context, self.context.plan
        level: dict[str, Parents] = dict.fromkeys(context.session.modulepath, ())
        setup = context.job(ModuleSetup, partial(observe_setup, context.session), 2)
        gaps = context.job(tuple[Gap, ...], partial(_gaps, list(level)))
        self._list(level, also=[setup, gaps])
        self.setup, self.gaps = setup.answer, () if isinstance(gaps.answer, Unknown) else gaps.answer
        shelf, kept = None, KeptLoads()
        if plan.options.store and isinstance(self.setup, ModuleSetup) and not self.setup.hook_may_refuse:
            shelf = LoadCache(context, StoreFiles(plan.options.store, plan.site), self.setup)
            kept = shelf.read()
        reusable = kept if plan.options.quick and self._unchanged(kept) else KeptLoads()
        tried: set[ModuleFacts] = set()
        while batch := [entry for entry in self._due() if entry not in tried]:
            tried.update(batch)
            for entry in batch:
                if earlier := reusable.of(entry):
                    entry.load, entry.reused = earlier, True
            self.loader.load([entry for entry in batch if entry.listed and not entry.reused])
            self._list(self._opened_by(batch))
            for entry in batch:
                entry.dependencies = self._dependencies(entry)
        if shelf and not (
            plan.options.patterns or plan.options.bench_only or self.unseen or context.pool.budget.why_over()
        ):
            shelf.write(self.trees, self.entries, kept)

    def loaded_by(self, load: Load) -> list[ModuleFacts]:
        """By file, since a hierarchy can hold one name many times."""
        files = load.files if len(load.files) == len(load.loaded) else ("",) * len(load.loaded)
        found = (
            self.at_path.get(path) or self.nearest(name, load.loaded)
            for name, path in zip(load.loaded, files)
        )
        return list(filter(None, found))

    def nearest(self, name: str, beside: Iterable[str]) -> ModuleFacts | None:
        """The module of this name that is in reach while those are loaded."""
        loaded = set(beside)
        in_reach = (entry for entry in self.named.get(name, ()) if loaded.issuperset(entry.parents))
        return max(in_reach, key=lambda entry: len(entry.parents), default=None)

    def _due(self) -> list[ModuleFacts]:
        return list(
            dict.fromkeys([*self.wanted, *(each for each in self.entries if each.file.hints.extends_path)])
        )

    def _unchanged(self, kept: KeptLoads) -> bool:
        self._walk([folder for folder in kept.trees if folder not in self.trees])
        return all(
            folder in self.trees and fingerprint(self.trees[folder]) == mark
            for folder, mark in kept.trees.items()
        )

    def _walk(self, unwalked: Sequence[str], also: Sequence[Job[Any]] = ()) -> None:
        lua = self.context.session.is_lmod
        walks = [self.context.job(Tree, partial(walk, folder, lua=lua)) for folder in unwalked]
        self.context.run("listing modules", [*also, *walks])
        for folder, job in zip(unwalked, walks):
            if isinstance(job.answer, Tree):
                self.trees[folder] = job.answer
            else:
                self.unseen.append(Unknown(job.answer.cause, f"{folder}: {job.answer.message}"))

    def _list(self, level: dict[str, Parents], also: Sequence[Job[Any]] = ()) -> None:
        if not level:
            return
        self.parents_of.update(level)
        ask = partial(list_modules, self.context.session, list(level))
        jobs = [self.context.job(Listing, partial(ask, hidden=hidden)) for hidden in (True, False)]
        self._walk([folder for folder in level if folder not in self.trees], [*jobs, *also])
        self.unseen += [job.answer for job in jobs if isinstance(job.answer, Unknown)]
        every, shown = (job.answer if isinstance(job.answer, Listing) else Listing() for job in jobs)
        self.listing_problem = self.listing_problem or every.problem or shown.problem
        if not any(level.values()):
            self.aliases.update(every.aliases)
        for folder, parents in level.items():
            files = self.trees[folder].files if folder in self.trees else {}
            listed, visible = set(every.modules.get(folder, ())), set(shown.modules.get(folder, ()))
            if every.problem:
                listed = visible = {name for name, file in files.items() if not file.cause}
            for name in sorted(listed | {name for name, file in files.items() if file.cause}):
                file = files.get(name) or Modulefile(f"{folder}/{name}")
                hidden = name not in visible if name in listed else "/." in f"/{name}"
                self._add(name, parents, file, listed=name in listed, hidden=hidden)

    def _add(self, name: str, parents: Parents, file: Modulefile, *, listed: bool, hidden: bool) -> None:
        if any(entry.parents == parents for entry in self.named.get(name, ())):
            return  # An earlier folder has the name, so no user can load this one.
        plan = self.context.plan
        entry = ModuleFacts(name, parents, file, plan.site.module(name), listed, hidden, plan.selects(name))
        self.context.pool.budget.deadline -= _JUDGING_TIME * entry.selected
        self.entries.append(entry)
        self.named[name].append(entry)
        self.versions[short_name(name)].append(entry)
        self.at_path[file.path] = entry

    def _opened_by(self, batch: Sequence[ModuleFacts]) -> dict[str, Parents]:
        """A folder belongs to the smallest load that opens it, not to all that depend on that one."""
        opened: dict[str, Parents] = {}
        env = self.context.session.env
        loads = [(entry.loaded, entry.file.hints.asks_for_the_user) for entry in batch if entry.loaded]
        for load, by_name in sorted(loads, key=lambda each: len(each[0].loaded)):
            for folder in folders(load.env, "MODULEPATH"):
                shared = folder.startswith("/") and not is_per_user(folder, env, by_name=by_name)
                if shared and folder not in self.parents_of:
                    opened.setdefault(folder, load.asked)
        return opened

    def _dependencies(self, entry: ModuleFacts) -> list[ModuleFacts]:
        if entry.loaded:
            found = self.loaded_by(entry.loaded)
        else:
            message = entry.load.message if isinstance(entry.load, Load) else None
            names = [*entry.load_order[:-1], *entry.file.hints.needs, *(message.names if message else ())]
            found = [each for name in names for each in self._meant_by(name, names)]
        return [each for each in dict.fromkeys(found) if each is not entry]

    def _meant_by(self, name: str, beside: Sequence[str]) -> list[ModuleFacts]:
        exact = self.nearest(name, beside) or self.nearest(f"{short_name(name)}/*", beside)
        return [exact] if exact else self.named.get(name) or self.versions.get(name, [])


def _gaps(modulepath: Sequence[str]) -> tuple[Gap, ...]:
    return tuple(filter(None, (gap_at(folder, may_be_empty=False) for folder in modulepath)))
