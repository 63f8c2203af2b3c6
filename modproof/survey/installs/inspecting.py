"""Works out which folders each loaded module adds, and inspects them on disk."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.config import inventory
from modproof.observe import host
from modproof.observe.installs.easybuild.sanity_paths import SanityPath
from modproof.observe.installs.footprint import Footprint
from modproof.observe.installs.inspector import Inspector
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.programs import UNREADABLE_SCRIPT, scripts_among
from modproof.observe.modules.load import Load
from modproof.observe.modules.load_environment import INSTALL_HINT_VARIABLES
from modproof.observe.modules.session import Session, is_per_user
from modproof.observe.search_path import folders
from modproof.survey.context import Context
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.survey.store_access import StoreCache
from modproof.system.workers import Unknown

_LAYOUT = 1  # It goes into the file's name, so that inspections cached under older rules are never read.


@dataclass(frozen=True)
class _CachedInstalls:
    by_module: dict[str, Install] = field(default_factory=dict)


@dataclass(frozen=True)
class _CachedSanityPaths:
    by_stamp: dict[str, tuple[SanityPath, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Caches:
    """The store's cache of inspections and its cache of sanity paths, with what was read from each."""

    install_cache: StoreCache[_CachedInstalls]
    installs: _CachedInstalls
    log_cache: StoreCache[_CachedSanityPaths]
    logs: _CachedSanityPaths


def with_installs(context: Context, stack: Stack, *, has_driver: bool, may_use_store: bool = False) -> Stack:
    """Returns the stack with `install` set for each wanted module that loads."""
    options = context.plan.options
    caches = _read_caches(context, has_driver) if may_use_store else None
    inspection = Inspector(
        has_driver,
        context.session.timeout,
        inventory.toolkit_libraries(),
        wants_notes=context.plan.wants_notes,
        has_store=bool(caches),
        packed_logs=caches.logs.by_stamp if caches else {},
    )
    installs = _inspect_all(context, stack, inspection, caches.installs if caches else _CachedInstalls())
    inspected = {module: install for module, install in installs.items() if isinstance(install, Install)}
    may_use_store = bool(caches) and not _may_have_lost_the_store(context, inspected.values())
    if caches and may_use_store and not (options.patterns or options.bench_only):
        _write_caches(caches, inspected)
    installs.update(_with_unreadable_scripts(context, inspected))
    modules = (replace(module, install=installs.get(module, module.install)) for module in stack.modules)
    return replace(stack, modules=tuple(modules), may_use_store=may_use_store)


def _read_caches(context: Context, has_driver: bool) -> _Caches | None:
    """Reads the sanity paths and, under --quick, the inspections. Returns None if no store answers."""
    log_cache = StoreCache.for_this_modulepath(context, "logs", _CachedSanityPaths)
    logs = log_cache.read() if log_cache else None
    if log_cache is None or logs is None:
        return None
    cache = StoreCache.for_this_modulepath(context, _node_type_key(context, has_driver), _CachedInstalls)
    installs = cache.read() if cache and context.plan.options.quick else _CachedInstalls()
    if cache is None or installs is None:
        return None
    return _Caches(cache, installs, log_cache, logs)


def _write_caches(caches: _Caches, inspected: Mapping[ModuleFacts, Install]) -> None:
    caches.install_cache.write(partial(_to_cache, inspected), caches.installs)
    logs = [install.packed_log for install in inspected.values() if install.packed_log]
    if logs:
        paths = {log.stamp: log.paths for log in logs}
        caches.log_cache.write(partial(_CachedSanityPaths, paths), caches.logs)


def _inspect_all(
    context: Context, stack: Stack, inspection: Inspector, cached: _CachedInstalls
) -> dict[ModuleFacts, Install | Unknown]:
    """Inspects the install of each wanted module that loads. Uses a cached result if no file changed."""

    def inspect_module(module: ModuleFacts, load: Load) -> Install:
        footprint = footprint_of(module, load, stack, context.session)
        stamp = cached.by_module.get(module.store_key, Install()).stamp
        return inspection.inspect(module.package, footprint, _known_variables(module, load, stack), stamp)

    jobs = {}
    for module in stack.wanted:
        if module.loaded:
            jobs[module] = context.job(Install, partial(inspect_module, module, module.loaded), 2)
    installs = context.run_by_key("inspecting installs", jobs)
    for module, install in installs.items():
        if isinstance(install, Install) and install.reused:
            installs[module] = replace(cached.by_module[module.store_key], reused=True)
    return installs


def _known_variables(module: ModuleFacts, load: Load, stack: Stack) -> dict[str, str]:
    """Returns the search paths after the load, and the paths in other variables.

    Wrapper scripts and shell functions use these variables.
    """
    loads = [*(other.loaded for other in stack.dependencies_of(module) if other.loaded), load]
    paths = {name: value for each in loads for name, value in each.settings.items() if value}
    return {**paths, **load.env}


def _node_type_key(context: Context, has_driver: bool) -> str:
    """Returns a key that is the same on all nodes that may reuse each other's inspections.

    The stamp of each install covers all other differences.
    """
    plan = context.plan
    node = [os.uname().machine, host.x86_level(), host.os_name(), has_driver]
    return ascii(["installs", _LAYOUT, node, plan.account.uid, plan.account.groups, plan.wants_notes])


def _to_cache(installs: Mapping[ModuleFacts, Install]) -> _CachedInstalls:
    """Returns the inspections that may be reused, in the form for the cache."""
    reusable = {module: install for module, install in installs.items() if install.stamp.digest}
    return _CachedInstalls(
        {module.store_key: replace(install, reused=False) for module, install in reusable.items()}
    )


def _may_have_lost_the_store(context: Context, installs: Iterable[Install]) -> bool:
    """Returns whether the store is below the same missing folder as an install, as after a lost mount."""
    store = context.plan.options.store
    gaps = [install.root_gap for install in installs if install.root_gap]
    return bool(store and any(store.is_relative_to(gap.point) for gap in gaps))


def _with_unreadable_scripts(
    context: Context, inspected: Mapping[ModuleFacts, Install]
) -> dict[ModuleFacts, Install]:
    """Returns the installs with a problem added for each script that users cannot read.

    An unreadable script cannot start, but an unreadable binary can. Only root can tell them apart.
    """
    unreadable = tuple(path for install in inspected.values() for path in install.unreadable_programs)
    scripts = context.privileged(tuple[str, ...], partial(scripts_among, unreadable)) if unreadable else ()
    if isinstance(scripts, Unknown) or not scripts:
        return {}
    changed = {}
    for module, install in inspected.items():
        paths = [path for path in install.unreadable_programs if path in scripts]
        problems = [replace(UNREADABLE_SCRIPT, program=path) for path in paths]
        changed[module] = replace(install, file_troubles=(*install.file_troubles, *problems))
    return changed


def footprint_of(module: ModuleFacts, load: Load, stack: Stack, session: Session) -> Footprint:
    """Returns the folders, variables and functions that the module adds itself, without its dependencies."""

    def is_shared(folder: str) -> bool:
        return not is_per_user(folder, session.env, by_name=load.is_personal)

    def shared_paths(variables: Mapping[str, str]) -> dict[str, str]:
        return {name: ":".join(filter(is_shared, value.split(":"))) for name, value in variables.items()}

    root = load.root if load.root and is_shared(load.root) else module.settings.root
    environments_without_it = [session.login_env if load.after_login else session.env]
    covered: set[str] = set()  # A dependency's load already has the folders of all modules that it loads.
    for dependency in reversed(stack.dependencies_of(module)):
        dependency_load = None if dependency.name in covered else dependency.loaded
        # In a cycle, the dependency's load holds this module's folders too.
        if dependency_load and module.name not in dependency_load.loaded:
            environments_without_it.append(dependency_load.env)
            covered.update(dependency_load.loaded)

    def own_entries(variable: str) -> list[str]:
        inherited: set[str] = set()
        for env in environments_without_it:
            inherited.update(env.get(variable, "").split(":"))
        if root:
            inherited.discard(f"{root}/bin")
        return [entry for entry in load.env.get(variable, "").split(":") if entry and entry not in inherited]

    def own_folders(variable: str) -> tuple[str, ...]:
        added = [entry for entry in own_entries(variable) if entry.startswith("/")]
        return tuple(filter(is_shared, folders({variable: ":".join(added)}, variable)))

    leads = tuple(folder for variable in INSTALL_HINT_VARIABLES for folder in own_folders(variable))
    return Footprint(
        root,
        own_folders("PATH"),
        own_folders("LD_LIBRARY_PATH"),
        leads,
        own_folders("PYTHONPATH"),
        preloaded=tuple(filter(is_shared, " ".join(own_entries("LD_PRELOAD")).split())),
        settings=shared_paths(load.settings),
        additions=shared_paths(load.additions),
        functions=load.functions,
        modulefile=module.file.path,
        includes=load.includes,
    )
