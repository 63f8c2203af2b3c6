"""Compares each module with what the store remembers of it, and keeps what it is now."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.base import clock
from modproof.base.records import RecordError, from_data, to_data
from modproof.history.accepted import accepted_losses
from modproof.history.files import Damaged, StoreFiles
from modproof.observe import host
from modproof.observe.installs.module_memory import (
    ModuleMemory,
    Settings,
    compared,
    first_memory,
    is_unchanged,
)
from modproof.observe.modules.inputs import READ
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.module_id import ModuleId
from modproof.survey.context import Context
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.survey.store_cache import in_the_store, name_for_installs
from modproof.system.workers import Unknown

# One modulefile may lead to another install on each type of node.
_MAX_INSTALLS_OF_A_MODULE = 8
_Kept = dict[str, tuple[ModuleMemory, ...]]  # By `ModuleFacts.store_key`, the last seen first.


@dataclass(frozen=True)
class Memories:
    """It is empty without a store."""

    by_module: dict[ModuleId, ModuleMemory | Unknown] = field(default_factory=dict)
    accepted: frozenset[str] = frozenset()  # The marks of the losses that were retired.
    unread: str = ""  # Why modules could not be compared with their past.
    damage: str = ""  # What is wrong with the store's file. What it held is then forgotten.
    os: str = ""  # This node's.

    def of(self, module: ModuleFacts) -> ModuleMemory:
        """The module's memory, or an empty one."""
        memory = self.by_module.get(module.id)
        return memory if isinstance(memory, ModuleMemory) else ModuleMemory()

    def has_news_of(self, module: ModuleFacts) -> bool:
        """Whether the module has lost something, or could not be compared."""
        is_unknown = isinstance(self.by_module.get(module.id), Unknown)
        return bool(self.unread or self.damage or is_unknown or self.of(module).losses)


@dataclass(frozen=True)
class _Stored:
    shared: dict[str, tuple[ModuleMemory, ...]] = field(default_factory=dict)
    local: dict[str, tuple[ModuleMemory, ...]] = field(default_factory=dict)  # Of this node's own disks.
    accepted: tuple[str, ...] = ()
    damage: str = ""
    may_recover: bool = False


def survey_memories(context: Context, stack: Stack) -> Memories:
    """Reads the store, compares, and writes what has changed."""
    plan = context.plan
    modules = [module for module in stack.wanted if module.is_present]
    if not (plan.options.store and modules) or plan.options.node_only or plan.options.bench_only:
        return Memories()
    if not stack.may_use_store:
        return Memories(unread="the store could not be reached")
    files = StoreFiles(plan.options.store, plan.site)
    names = [name_for_installs(context, "modules", is_local=is_local) for is_local in (False, True)]
    stored = in_the_store(context, _Stored, partial(_read, files, names))
    if isinstance(stored, Unknown):
        return Memories(unread=f"{files.top}: {stored.message}")

    kept = {
        key: stored.shared.get(key, ()) + stored.local.get(key, ())
        for key in {**stored.shared, **stored.local}
    }
    by_module = _compared(context, modules, kept)
    if not (context.preview.root or stored.may_recover):
        now = _with_these(kept, modules, by_module, stack)
        for name, is_local, before in zip(names, (False, True), (stored.shared, stored.local)):
            if (part := _part_of(now, is_local=is_local)) != before or stored.damage:
                in_the_store(context, str, partial(_write, files, name, part))
    return Memories(
        by_module,
        frozenset([*stored.accepted, *plan.options.accepted_losses]),
        damage=stored.damage,
        os=host.os_name() or "",
    )


def _read(files: StoreFiles, names: Sequence[str]) -> _Stored:
    parts: list[_Kept] = []
    stored = _Stored(accepted=accepted_losses(files))
    for name in names:
        try:
            parts.append(from_data(_Kept, files.read(name)) if files.exists(name) else {})
        except (Damaged, RecordError) as damage:
            parts.append({})
            stored = replace(stored, damage=str(damage), may_recover=getattr(damage, "may_recover", False))
    return replace(stored, shared=parts[0], local=parts[1])


def _write(files: StoreFiles, name: str, kept: _Kept) -> str:
    return files.write(name, to_data(kept))


def _compared(
    context: Context, modules: Sequence[ModuleFacts], kept: _Kept
) -> dict[ModuleId, ModuleMemory | Unknown]:
    now, os_name = clock.now().isoformat(), host.os_name() or ""
    memories: dict[ModuleId, ModuleMemory | Unknown] = {}
    jobs = {}
    for module in modules:
        assert module.loaded
        install = module.seen_install
        fresh = first_memory(install, _settings_of(module, module.loaded), os_name, now)
        memories[module.id] = fresh
        before = _of_the_same_install(kept.get(module.store_key, ()), fresh)
        if before and not is_unchanged(before, fresh):
            jobs[module.id] = context.job(
                ModuleMemory, partial(compared, before, fresh, install, os_name, now)
            )
    return {**memories, **context.run_by_key("comparing with the store", jobs)}


def _of_the_same_install(memories: Sequence[ModuleMemory], fresh: ModuleMemory) -> ModuleMemory | None:
    """A module that an edit has left with no install, or with no program, is compared with its last one."""
    for memory in memories:
        if memory.roots == fresh.roots or set(memory.roots) & set(fresh.roots):
            return memory
    for memory in memories:
        was_edited = memory.settings.digest != fresh.settings.digest or memory.losses
        if was_edited and (not fresh.roots or memory.has_lost_all_programs(fresh)):
            return memory
    return None


def _with_these(
    kept: _Kept,
    modules: Sequence[ModuleFacts],
    memories: dict[ModuleId, ModuleMemory | Unknown],
    stack: Stack,
) -> _Kept:
    """Also forgets each module whose file has left a tree that was listed whole."""
    whole_trees = tuple(f"{folder}/" for folder, tree in stack.trees.items() if not tree.problem)
    files = [file for tree in stack.trees.values() for file in tree.files.values()]
    present = {file.path for file in files}
    closed = tuple(file.path for file in files if file.is_closed_folder)
    now = {}
    for key, of_the_module in kept.items():
        path = key.partition("\t")[0]
        if path in present or path.startswith(closed) or not path.startswith(whole_trees):
            now[key] = of_the_module
    for module in modules:
        if isinstance(memory := memories[module.id], ModuleMemory):
            earlier = now.get(module.store_key, ())
            replaced = _of_the_same_install(earlier, memory)
            others = [other for other in earlier if other is not replaced]
            # A fixed order keeps nodes of different types from rewriting the file in turn.
            latest = sorted([memory, *others], key=lambda each: (each.seen, each.roots), reverse=True)
            now[module.store_key] = tuple(latest[:_MAX_INSTALLS_OF_A_MODULE])
    return now


def _part_of(kept: _Kept, *, is_local: bool) -> _Kept:
    parts = {
        key: tuple(each for each in memories if each.is_local == is_local) for key, memories in kept.items()
    }
    return {key: memories for key, memories in parts.items() if memories}


def _settings_of(module: ModuleFacts, load: Load) -> Settings:
    states = [module.file.digest, *(load.inputs.files.get(READ + path, "") for path in load.includes)]
    digest = hashlib.sha256(os.fsencode("\0".join(states))).hexdigest()[:12]
    packages = tuple(dict.fromkeys(map(short_name, load.needs)))
    return Settings(digest, {**load.settings, **load.additions}, tuple(load.functions), packages)
