"""Compares each module with its record in the store, and updates that record."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.base import clock
from modproof.base.records import RecordError, from_data, to_data
from modproof.history.accepted_losses import accepted_losses
from modproof.history.files import Damaged, StoreFiles
from modproof.observe import host
from modproof.observe.installs.contents.module_memory import (
    ModulefileSettings,
    ModuleMemory,
    current_memory,
    is_unchanged,
    updated_memory,
)
from modproof.observe.modules.inputs import READ
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.module_id import ModuleId
from modproof.survey.context import Context
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.survey.store_access import run_on_store, store_file_for_installs
from modproof.system.workers import Unknown

# One modulefile may lead to another install on each type of node.
_MAX_INSTALLS_OF_A_MODULE = 8
# The keys are `ModuleFacts.store_key`. The newest record of each module comes first.
_Records = dict[str, tuple[ModuleMemory, ...]]


@dataclass(frozen=True)
class ModuleHistory:
    """What each module provided in earlier runs, and what it has lost. It is empty without a store."""

    by_module: dict[ModuleId, ModuleMemory | Unknown] = field(default_factory=dict)
    accepted: frozenset[str] = frozenset()  # The marks of the losses that were retired.
    why_not_compared: str = ""  # Why modules could not be compared with their records.
    damage: str = ""  # What is wrong with the store's file. Its records are then lost.
    os: str = ""  # The operating system of this node.

    def of(self, module: ModuleFacts) -> ModuleMemory:
        """Returns the module's record, or an empty one."""
        memory = self.by_module.get(module.id)
        return memory if isinstance(memory, ModuleMemory) else ModuleMemory()

    def has_something_to_report(self, module: ModuleFacts) -> bool:
        """Returns whether the module has lost something, or could not be compared."""
        is_unknown = isinstance(self.by_module.get(module.id), Unknown)
        return bool(self.why_not_compared or self.damage or is_unknown or self.of(module).losses)


@dataclass(frozen=True)
class _Stored:
    """The records and the accepted losses, as read from the store."""

    shared: dict[str, tuple[ModuleMemory, ...]] = field(default_factory=dict)
    # The records of installs on this node's own disks.
    local: dict[str, tuple[ModuleMemory, ...]] = field(default_factory=dict)
    accepted: tuple[str, ...] = ()
    damage: str = ""
    may_recover: bool = False


def survey_module_history(context: Context, stack: Stack) -> ModuleHistory:
    """Reads the records from the store, compares each module with its record, and saves the changes."""
    plan = context.plan
    modules = [module for module in stack.wanted if module.is_present]
    if not (plan.options.store and modules) or plan.options.node_only or plan.options.bench_only:
        return ModuleHistory()
    if not stack.may_use_store:
        return ModuleHistory(why_not_compared="the store could not be reached")
    files = StoreFiles(plan.options.store, plan.site)
    names = [store_file_for_installs(context, "modules", is_local=is_local) for is_local in (False, True)]
    stored = run_on_store(context, _Stored, partial(_read, files, names))
    if isinstance(stored, Unknown):
        return ModuleHistory(why_not_compared=f"{files.top}: {stored.message}")

    records = _all_records(stored)
    by_module = _compare_all(context, modules, records)
    if not (context.preview.root or stored.may_recover):
        updated = _with_current_records(_without_removed_modules(records, stack), modules, by_module)
        _write_changes(context, files, names, stored, updated)
    return ModuleHistory(
        by_module,
        frozenset([*stored.accepted, *plan.options.accepted_losses]),
        damage=stored.damage,
        os=host.os_name() or "",
    )


def _read(files: StoreFiles, names: Sequence[str]) -> _Stored:
    """Reads the shared and the local file of records. A missing or damaged file counts as empty."""
    parts: list[_Records] = []
    stored = _Stored(accepted=accepted_losses(files))
    for name in names:
        try:
            parts.append(from_data(_Records, files.read(name)) if files.exists(name) else {})
        except (Damaged, RecordError) as damage:
            parts.append({})
            # If either file may be intact, neither is written again, or its records would be lost.
            may_recover = stored.may_recover or getattr(damage, "may_recover", False)
            stored = replace(stored, damage=str(damage), may_recover=may_recover)
    return replace(stored, shared=parts[0], local=parts[1])


def _all_records(stored: _Stored) -> _Records:
    """Returns the shared records and the node's local records together."""
    keys = {**stored.shared, **stored.local}
    return {key: stored.shared.get(key, ()) + stored.local.get(key, ()) for key in keys}


def _write_changes(
    context: Context, files: StoreFiles, names: Sequence[str], stored: _Stored, updated: _Records
) -> None:
    """Writes the shared and the local file, each only if it changes. If one was damaged, writes both."""
    for name, is_local, before in zip(names, (False, True), (stored.shared, stored.local)):
        part = _part_of(updated, is_local=is_local)
        if part != before or stored.damage:
            run_on_store(context, str, partial(_write, files, name, part))


def _write(files: StoreFiles, name: str, records: _Records) -> str:
    return files.write(name, to_data(records))


def _compare_all(
    context: Context, modules: Sequence[ModuleFacts], records: _Records
) -> dict[ModuleId, ModuleMemory | Unknown]:
    """Returns the new record of each module, with what it has lost since its last record."""
    now, os_name = clock.now().isoformat(), host.os_name() or ""
    by_module: dict[ModuleId, ModuleMemory | Unknown] = {}
    jobs = {}
    for module in modules:
        assert module.loaded
        install = module.seen_install
        current = current_memory(install, _settings_of(module, module.loaded), os_name, now)
        by_module[module.id] = current
        before = _record_of_the_same_install(records.get(module.store_key, ()), current)
        if before and not is_unchanged(before, current):
            jobs[module.id] = context.job(
                ModuleMemory, partial(updated_memory, before, current, install, os_name, now)
            )
    return {**by_module, **context.run_by_key("comparing with the store", jobs)}


def _record_of_the_same_install(
    entries: Sequence[ModuleMemory], current: ModuleMemory
) -> ModuleMemory | None:
    """Returns the earlier record to compare with, which is normally the one with the same install folder.

    If an edit of the modulefile has left no install or no program, it is the module's last record.
    """
    for memory in entries:
        if memory.roots == current.roots or set(memory.roots) & set(current.roots):
            return memory
    for memory in entries:
        was_edited = memory.settings.digest != current.settings.digest or memory.losses
        if was_edited and (not current.roots or memory.has_lost_all_programs(current)):
            return memory
    return None


def _without_removed_modules(records: _Records, stack: Stack) -> _Records:
    """Drops each module whose file is gone from a tree that was listed completely."""
    complete_trees = tuple(f"{folder}/" for folder, tree in stack.trees.items() if not tree.problem)
    files = [file for tree in stack.trees.values() for file in tree.files.values()]
    present = {file.path for file in files}
    unreadable = tuple(file.path for file in files if file.is_folder_placeholder)
    remaining = {}
    for key, entries in records.items():
        path = key.partition("\t")[0]
        if path in present or path.startswith(unreadable) or not path.startswith(complete_trees):
            remaining[key] = entries
    return remaining


def _with_current_records(
    records: _Records, modules: Sequence[ModuleFacts], by_module: dict[ModuleId, ModuleMemory | Unknown]
) -> _Records:
    """Adds each module's new record, in place of its earlier record of the same install."""
    updated = dict(records)
    for module in modules:
        if isinstance(memory := by_module[module.id], ModuleMemory):
            earlier = updated.get(module.store_key, ())
            replaced = _record_of_the_same_install(earlier, memory)
            others = [other for other in earlier if other is not replaced]
            # A fixed order keeps nodes of different types from rewriting the file in turn.
            latest = sorted([memory, *others], key=lambda each: (each.seen, each.roots), reverse=True)
            updated[module.store_key] = tuple(latest[:_MAX_INSTALLS_OF_A_MODULE])
    return updated


def _part_of(records: _Records, *, is_local: bool) -> _Records:
    """Returns only the records of local installs, or only those of shared installs."""
    parts = {
        key: tuple(each for each in entries if each.is_local == is_local) for key, entries in records.items()
    }
    return {key: entries for key, entries in parts.items() if entries}


def _settings_of(module: ModuleFacts, load: Load) -> ModulefileSettings:
    """Returns the variables, functions and packages that the modulefile gives its users."""
    states = [module.file.digest, *(load.inputs.files.get(READ + path, "") for path in load.includes)]
    digest = hashlib.sha256(os.fsencode("\0".join(states))).hexdigest()[:12]
    packages = tuple(dict.fromkeys(map(short_name, load.needs)))
    return ModulefileSettings(digest, {**load.settings, **load.additions}, tuple(load.functions), packages)
