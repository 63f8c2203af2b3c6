"""Finds every module and loads it. Follows a hierarchy through the loads that extend MODULEPATH."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modproof.base.versions import natural_key
from modproof.observe.gaps import Gap, gaps_in
from modproof.observe.modules.listing import Listing, list_modules
from modproof.observe.modules.load import Load
from modproof.observe.modules.setup import ModuleSetup, observe_setup
from modproof.observe.modules.tree import Modulefile, Tree, walk
from modproof.results.causes import Cause
from modproof.results.module_id import ModuleId, Parents
from modproof.survey.context import Context
from modproof.survey.installs.inspecting import with_installs
from modproof.survey.installs.lost_trees import find_lost_trees
from modproof.survey.modules.bulk_load import BulkLoader
from modproof.survey.modules.default_versions import DefaultVersions
from modproof.survey.modules.dependencies import dependencies_of
from modproof.survey.modules.levels import levels_opened_by, under_other_parents, without_wrong_parents
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.parts import likely_owners, may_be_a_part, owner_of
from modproof.survey.modules.selection import modules_for_pattern, with_only_dependents
from modproof.survey.modules.stack import Stack
from modproof.survey.modules.two_parent_levels import TwoParentLevels, find_two_parent_levels
from modproof.survey.quick.load_cache import load_cache_of
from modproof.survey.quick.reuse import CachedLoads, Reuse, replay_commands, states_of
from modproof.system.workers import Answers, Job, Unknown

_FIRST_SAMPLE, _LATER_SAMPLES = 4, 2  # How many reused loads each round of --quick verifies.
_MAX_TWO_PARENT_DEPTH = 3
# This is taken off the deadline for each module, to judge the module and write its results.
_SECONDS_TO_JUDGE_A_MODULE = 0.003


def survey_stack(context: Context, *, has_driver: bool) -> Stack:
    """Lists all modules, loads those that are selected, needed or open a level, and inspects installs."""
    if not context.session.command:
        return Stack()
    try:
        return _Discovery(context).run(has_driver=has_driver)
    except _SampleDiffers as difference:
        return _Discovery(context).run(has_driver=has_driver, no_reuse_because=str(difference))


def survey_levels(context: Context) -> Stack:
    """Lists the modules of every level of a hierarchy, and loads only those that open a level."""
    discovery = _Discovery(context, selects_modules=False)
    discovery.list_level(dict.fromkeys(context.session.modulepath, ()))
    discovery.load_all(Reuse.disabled("only the levels are looked for"))
    return Stack(tuple(discovery.modules.values()), discovery.listed_trees())


def _is_below_a_lost_mount(store: Path | None, stack: Stack) -> bool:
    """Returns whether the store is below a missing folder that may be an unmounted filesystem."""
    if store is None:
        return False
    gaps = (*stack.gaps, *find_lost_trees(stack.wanted).gaps)
    return any(store.is_relative_to(gap.point) for gap in gaps if gap.may_be_a_mount)


class _SampleDiffers(Exception):
    """Raised if a cached load differs from a real one. Then no cached load can be trusted."""


class _Discovery:
    """The state of one search for modules. Listing and loading take turns until no new level opens."""

    def __init__(self, context: Context, *, selects_modules: bool = True) -> None:
        self.context = context
        self.selects_modules = selects_modules
        self.loader = BulkLoader(context, self.versions_of, is_for_reuse=bool(context.plan.options.store))
        self.modules: dict[ModuleId, ModuleFacts] = {}
        self.tried: set[ModuleId] = set()
        self.also_to_load: list[ModuleId] = []  # These are not selected, but may explain a module that is.
        self.levels: dict[str, list[Parents]] = {}  # For each folder, the sets of parents that open it.
        self.listed_folders: set[str] = set()
        self.trees: dict[str, Tree] = {}
        self.aliases: dict[str, str] = {}
        self.defaults: set[ModuleId] = set()
        self.listing_problem = ""
        self.missing_listings: list[Unknown] = []
        self.two_parent_levels = TwoParentLevels({}, (), frozenset())
        self.sample_size = _FIRST_SAMPLE
        self.any_may_open_a_level = context.session.hooks_may_open_levels

    def run(self, *, has_driver: bool, no_reuse_because: str = "") -> Stack:
        """Builds the stack, and updates the cache of loads. `no_reuse_because` turns reuse off."""
        context, options = self.context, self.context.plan.options
        modulepath = context.session.modulepath
        setup_job = context.job(ModuleSetup, partial(observe_setup, context.session), 2)
        gaps_job = context.job(tuple[Gap, ...], partial(gaps_in, modulepath))
        answers = self.list_level(dict.fromkeys(modulepath, ()), also=[setup_job, gaps_job])
        setup, gaps = answers[setup_job], answers[gaps_job]

        cache = load_cache_of(context, setup)
        cached = cache.read() if cache and options.quick else CachedLoads()
        reuse = self.choose_reuse(cached, no_reuse_because)
        self.load_all(reuse)
        unmatched = self.select_modules_for_patterns(reuse)
        self.find_parts(reuse)
        self.drop_wrong_parents()

        stack = Stack(
            modules=tuple(self.modules.values()),
            trees=self.listed_trees(),
            gaps=() if isinstance(gaps, Unknown) else gaps,
            aliases=self.aliases,
            setup=setup,
            listing_problem=self.listing_problem,
            missing_listings=tuple(self.missing_listings),
            unreached=self.two_parent_levels.unreached,
            unreached_modules=self.two_parent_levels.unreached_modules,
            unmatched=unmatched,
            fast_loads=self.loader.fast_loads,
            plain_loads_because=self.loader.plain_because,
        )
        stack = with_installs(
            context, stack, has_driver=has_driver, may_use_store=cached is not None and not stack.gaps
        )
        has_lost_the_store = _is_below_a_lost_mount(options.store, stack)
        if has_lost_the_store:
            stack = replace(stack, may_use_store=False)
        is_partial = self.is_partial()
        # `cached` is None if reading the store timed out. A write would time out too.
        if cache and cached is not None and not (is_partial or has_lost_the_store):
            cache.write(partial(CachedLoads.of, stack), cached)
        return with_only_dependents(stack, context.plan, context.preview) if options.dependents else stack

    def choose_reuse(self, cached: CachedLoads | None, no_reuse_because: str) -> Reuse:
        """Returns the cached loads that this run may reuse. Only --quick reuses any."""
        if self.context.plan.options.quick and cached is not None and not no_reuse_because:
            return self.reuse_of(cached)
        return Reuse.disabled(no_reuse_because or "the stored loads could not be read")

    def is_partial(self) -> bool:
        """Returns whether this run may have loaded only a part of the stack."""
        options, budget = self.context.plan.options, self.context.pool.budget
        return bool(options.patterns or options.bench_only or self.missing_listings or budget.stop_reason())

    def listed_trees(self) -> dict[str, Tree]:
        """Returns the trees that were listed, without those that have endless loops."""
        return {
            folder: tree
            for folder, tree in self.trees.items()
            if folder in self.listed_folders and not tree.endless_because
        }

    def select_modules_for_patterns(self, reuse: Reuse) -> tuple[str, ...]:
        """Selects and loads the modules that the patterns mean. Returns the patterns that mean no module.

        Call this after the first loads, because only then is every level of a hierarchy known.
        """
        modules, preview = list(self.modules.values()), self.context.preview
        by_pattern = {
            pattern: modules_for_pattern(pattern, modules, preview)
            for pattern in self.context.plan.options.patterns
        }
        if not all(by_pattern.values()) and not self.any_may_open_a_level:
            self.any_may_open_a_level = True  # A module may open a level though its text does not show it.
            self.load_all(reuse)
            return self.select_modules_for_patterns(reuse)
        newly_selected = [
            module for matches in by_pattern.values() for module in matches if not module.selected
        ]
        for module in newly_selected:
            self.update(module.id, selected=True)
        if newly_selected:
            self.load_all(reuse)
        return tuple(pattern for pattern, matches in by_pattern.items() if not matches)

    def find_parts(self, reuse: Reuse) -> None:
        """Marks each file that is only a part of another module, and selects that other module instead."""
        stack = Stack(tuple(self.modules.values()))
        candidates = [module for module in stack.wanted if may_be_a_part(module, stack)]
        if self.context.plan.options.patterns:
            for module in candidates:
                self.also_to_load += likely_owners(module, stack.modules)
            self.load_more(reuse)
            stack = Stack(tuple(self.modules.values()))
        for module in candidates:
            owner = owner_of(module, stack)
            if owner and not owner.why_skipped:
                self.update(module.id, part_of=owner.name)
                self.update(owner.id, selected=owner.selected or module.selected)
        self.load_more(reuse)

    def drop_wrong_parents(self) -> None:
        """Drops a module from the parents under which it does not belong, and updates the dependencies.

        Skipped modules get their likely dependencies here.
        """
        remaining = without_wrong_parents(self.modules.values())
        has_dropped_some = len(remaining) < len(self.modules)
        self.modules = {module.id: module for module in remaining}
        untried = [module.id for module in self.modules.values() if module.why_skipped]
        self.record_dependencies(list(self.modules) if has_dropped_some else untried)

    def record_dependencies(self, batch: Iterable[ModuleId]) -> None:
        stack = Stack(tuple(self.modules.values()))
        for module_id in batch:
            self.update(module_id, dependencies=dependencies_of(self.modules[module_id], stack))

    def versions_of(self, package: str) -> list[str]:
        """Returns the full names of the package's modules that are known so far, newest first."""
        names = {module.name for module in self.modules.values() if module.name.startswith(f"{package}/")}
        return sorted(names, key=natural_key, reverse=True)

    def reuse_of(self, cached: CachedLoads) -> Reuse:
        """Reads the current state of the trees and files that the cached loads depend on."""
        states_job = self.context.job(dict[str, str], partial(states_of, cached.uses()))
        unwalked = [folder for folder in cached.rules if folder not in self.trees]
        states = self.walk(unwalked, also=[states_job])[states_job]
        if isinstance(states, Unknown):
            return Reuse.disabled(f"the files that loads consult gave no answer: {states.message}")
        return Reuse(cached, self.trees, states, refusal="")

    def load_all(self, reuse: Reuse) -> None:
        """Loads all needed modules, and then looks for levels that open only after two parents."""
        for _ in range(_MAX_TWO_PARENT_DEPTH):
            self.load_more(reuse)
            modules, fast = list(self.modules.values()), bool(self.loader.fast_loads)
            self.two_parent_levels = find_two_parent_levels(
                self.context, modules, self.listed_folders, fast=fast
            )
            if not self.two_parent_levels.opened:
                return
            self.list_level(self.two_parent_levels.opened)

    def load_more(self, reuse: Reuse) -> None:
        """Loads modules in rounds until none is left. A round may find new levels or dependencies."""
        while batch := [module_id for module_id in self.modules_to_load() if module_id not in self.tried]:
            self.tried.update(batch)
            self.load(batch, reuse)
            loaded = [self.modules[module_id] for module_id in batch]
            for module in loaded:
                for copy in under_other_parents(module, self.levels):
                    self.modules.setdefault(copy.id, copy)
            if opened := levels_opened_by(loaded, self.listed_folders, self.context.session.env):
                self.levels.update(opened)
                self.list_level({folder: ways[0] for folder, ways in opened.items()})
            self.record_dependencies(batch)

    def modules_to_load(self) -> list[ModuleId]:
        """Returns the needed modules, the modules that may open a level, and `also_to_load`."""
        needed = Stack(tuple(self.modules.values())).needed
        openers = [
            module
            for module in self.modules.values()
            if module.file.hints.extends_path or (self.any_may_open_a_level and not module.why_skipped)
        ]
        return list(dict.fromkeys([*(module.id for module in (*needed, *openers)), *self.also_to_load]))

    def load(self, batch: Sequence[ModuleId], reuse: Reuse) -> None:
        """Sets the load of each module in the batch: a cached load if it is still valid, or a new one."""
        modules = [self.modules[module_id] for module_id in batch if self.modules[module_id].listed]
        earlier = {module: reuse.load_of(module) for module in modules}
        earlier.update(replay_commands(self.context, earlier))
        reused = {module: load for module, load in earlier.items() if isinstance(load, Load)}
        self.verify_a_sample(reused)
        for module, load in reused.items():
            self.update(module.id, load=load, reused=True)
        to_load = [module for module in modules if module not in reused]
        for module_id, fresh in self.loader.load(to_load, is_proven=bool(reused)).items():
            why = earlier.get(self.modules[module_id], "") if self.context.plan.options.quick else ""
            self.update(module_id, load=fresh, not_reused_because=why)

    def verify_a_sample(self, reused: Mapping[ModuleFacts, Load]) -> None:
        """Repeats a random few of the reused loads, and raises `_SampleDiffers` if one differs.

        A load may depend on something that its trace does not show.
        """
        # Lmod needs seconds for a deep load. So draw twice as many, and take the shallower half.
        drawn = random.sample(list(reused), min(len(reused), 2 * self.sample_size))
        sample = sorted(drawn, key=lambda module: len(reused[module].loaded))[: self.sample_size]
        if sample:
            self.sample_size = _LATER_SAMPLES
        real = self.loader.load_plainly("confirming", sample)
        for module in sample:
            now = real[module.id]
            if isinstance(now, Unknown) or not reused[module].agrees_with(now):
                raise _SampleDiffers(f"a real load of {module.name} differed from the stored one")

    def update(self, module_id: ModuleId, **facts: Any) -> None:
        self.modules[module_id] = replace(self.modules[module_id], **facts)

    def walk(self, unwalked: Sequence[str], also: Sequence[Job[Any]] = ()) -> Answers:
        """Walks the folders. Runs the jobs in `also` in parallel, and returns their answers."""
        lua = self.context.session.is_lmod
        walks = {folder: self.context.job(Tree, partial(walk, folder, lua=lua)) for folder in unwalked}
        answers = self.context.run("listing modules", [*also, *walks.values()])
        for folder, job in walks.items():
            tree = answers[job]
            if isinstance(tree, Unknown):
                self.missing_listings.append(Unknown(tree.cause, f"{folder}: {tree.message}"))
            else:
                self.trees[folder] = tree
        return answers

    def list_level(self, level: dict[str, Parents], also: Sequence[Job[Any]] = ()) -> Answers:
        """Adds the modules in these folders. `level` maps each folder to the parents that open it."""
        self.listed_folders.update(level)
        # The walk comes first, because it shows whether `module avail` would ever end.
        answers = self.walk([folder for folder in level if folder not in self.trees], also)
        if listable := self.without_endless_trees(level):
            self.list_folders(listable)
        return answers

    def without_endless_trees(self, level: dict[str, Parents]) -> dict[str, Parents]:
        """Leaves out each tree with endless loops, and the trees that are on MODULEPATH with it.

        Lmod reads all of MODULEPATH for any load, so loads from those other trees would hang too.
        """
        blocked: set[Parents] = set()
        for folder, parents in level.items():
            if folder in self.trees and (loops := self.trees[folder].endless_because):
                blocked.add(parents)
                message = f"{loops}. 'module avail' may never end in {folder}, so modules went unchecked"
                self.missing_listings.append(Unknown(Cause.MODULEFILE_INVALID, message))
        return {folder: parents for folder, parents in level.items() if parents not in blocked}

    def list_folders(self, level: dict[str, Parents]) -> None:
        """Runs `module avail` on these folders, and adds their modules, defaults and aliases."""
        ask = partial(list_modules, self.context.session, list(level))
        list_all = self.context.job(Listing, partial(ask, hidden=True))
        list_visible = self.context.job(Listing, partial(ask, hidden=False))
        versions = DefaultVersions(self.context, level, self.trees)
        answers = self.context.run("listing modules", [list_all, list_visible, *versions.jobs])
        everything = self.listing_or_empty(answers[list_all])
        visible = self.listing_or_empty(answers[list_visible])
        self.defaults |= versions.among(answers, visible)
        if not any(level.values()):
            for alias, target in everything.aliases.items():
                if not any(tree.is_behind_a_loop(alias) for tree in self.trees.values()):
                    self.aliases[alias] = target
        for folder, parents in level.items():
            self.add_folder(folder, parents, everything, visible)

    def listing_or_empty(self, answer: Listing | Unknown) -> Listing:
        """Returns the listing, or an empty one if there was no answer. Records any problem."""
        if isinstance(answer, Unknown):
            self.missing_listings.append(answer)
            return Listing()
        if answer.timed_out:
            self.missing_listings.append(Unknown(Cause.TIMEOUT, answer.problem))
            return Listing()
        self.listing_problem = self.listing_problem or answer.problem
        return answer

    def add_folder(self, folder: str, parents: Parents, everything: Listing, visible: Listing) -> None:
        """Adds the modules of one folder: those that were listed, and those that only the walk found."""
        tree = self.trees.get(folder, Tree(folder))
        files = tree.files
        broken_names = {name for name, file in files.items() if file.cause}
        listed_names = {
            name for name in everything.modules.get(folder, ()) if not tree.is_behind_a_loop(name)
        }
        visible_names = set(visible.modules.get(folder, ()))
        if everything.problem:
            listed_names = files.keys() - broken_names
            visible_names = set(listed_names)
        # An intact file that `module avail` omits is still tried, so that no module is silently missed.
        omitted_by_avail = set(everything.left_out(tree)) - listed_names if everything.modules else set()
        listed_names |= omitted_by_avail
        plan = self.context.plan
        for name in sorted(listed_names | broken_names):
            if ModuleId(name, parents) in self.modules:
                continue  # An earlier folder has a module with this name, so no user can load this one.
            listed = name in listed_names
            module = ModuleFacts(
                name,
                files.get(name) or Modulefile(f"{folder}/{name}"),
                parents,
                plan.site.module(name),
                listed=listed,
                omitted_by_avail=name in omitted_by_avail,
                hidden=name not in visible_names if listed else "/." in f"/{name}",
                default=ModuleId(name, parents) in self.defaults,
                # --dependents must check every module to find all that need the chosen ones.
                selected=self.selects_modules and (plan.options.dependents or plan.selects(name)),
                why_skipped=plan.why_module_is_skipped(name),
            )
            self.modules[module.id] = module
            if module.selected:
                self.context.pool.budget.deadline -= _SECONDS_TO_JUDGE_A_MODULE
