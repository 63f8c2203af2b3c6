"""Works out which folders each loaded module adds, and has those looked at on disk."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.observe.installs.install import Footprint, Install, inspect
from modproof.observe.installs.linking import Linker
from modproof.observe.installs.programs import UNREADABLE_SCRIPT, scripts_among
from modproof.observe.modules.load import Load
from modproof.observe.modules.load_environment import LEADS
from modproof.observe.modules.session import Session, is_per_user
from modproof.observe.search_path import folders
from modproof.results.gpu_code import Component
from modproof.survey.context import Context
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.packed_logs import with_paths_from_packed_logs
from modproof.survey.stack import Stack
from modproof.survey.store_cache import StoreCache
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class _KeptGpuCode:
    by_stamp: dict[str, tuple[Component, ...]] = field(default_factory=dict)


def with_installs(context: Context, stack: Stack, *, has_driver: bool, may_use_store: bool = False) -> Stack:
    """The same stack, with the install of each wanted module that loads."""
    session = context.session
    cache = StoreCache.for_these_trees(context, "gpu-code", _KeptGpuCode) if may_use_store else None
    kept = cache.read() if cache and context.plan.options.quick else _KeptGpuCode()
    if kept is None:  # The store hangs.
        cache, kept, may_use_store = None, _KeptGpuCode(), False

    def look_at(module: ModuleFacts, load: Load) -> Install:
        footprint = footprint_of(module, load, stack, session)
        return inspect(
            module.package, footprint, Linker(load.env, has_driver, session.timeout), kept.by_stamp
        )

    jobs = {}
    for module in stack.wanted:
        if module.loaded:
            jobs[module] = context.job(Install, partial(look_at, module, module.loaded), 2)
    installs = context.run_by_key("looking at installs", jobs)
    seen = {module: install for module, install in installs.items() if isinstance(install, Install)}
    seen.update(_with_unreadable_scripts(context, seen))
    installs.update(seen)
    may_use_store = may_use_store and not _may_have_lost_the_store(context, seen.values())
    installs.update(with_paths_from_packed_logs(context, seen, may_use_store=may_use_store))
    software = [install.gpu_software for install in seen.values()]
    if (
        cache
        and may_use_store
        and any(found.components for found in software)
        and not context.plan.options.patterns
    ):
        cache.write(lambda: _KeptGpuCode({found.stamp: found.components for found in software}), kept)
    modules = (replace(module, install=installs.get(module, module.install)) for module in stack.modules)
    return replace(stack, modules=tuple(modules))


def _may_have_lost_the_store(context: Context, installs: Iterable[Install]) -> bool:
    """It may lie below a filesystem that is gone."""
    store = context.plan.options.store
    gaps = [install.root_gap for install in installs if install.root_gap]
    return bool(store and any(store.is_relative_to(gap.point) for gap in gaps))


def _with_unreadable_scripts(
    context: Context, seen: Mapping[ModuleFacts, Install]
) -> dict[ModuleFacts, Install]:
    """Only root can tell an unreadable script, which cannot start, from an unreadable binary, which can."""
    unreadable = tuple(path for install in seen.values() for path in install.unreadable_programs)
    scripts = context.privileged(tuple[str, ...], partial(scripts_among, unreadable)) if unreadable else ()
    if isinstance(scripts, Unknown) or not scripts:
        return {}
    changed = {}
    for module, install in seen.items():
        paths = [path for path in install.unreadable_programs if path in scripts]
        troubles = [replace(UNREADABLE_SCRIPT, program=path) for path in paths]
        changed[module] = replace(install, file_troubles=(*install.file_troubles, *troubles))
    return changed


def footprint_of(module: ModuleFacts, load: Load, stack: Stack, session: Session) -> Footprint:
    """The folders that the module itself adds."""

    def is_shared(folder: str) -> bool:
        return not is_per_user(folder, session.env, by_name=load.is_personal)

    root = load.root if load.root and is_shared(load.root) else module.settings.root
    environments_without_it = [session.login_env if load.after_login else session.env]
    covered: set[str] = set()  # A dependency's load holds the folders of all that it loads.
    for dependency in reversed(stack.dependencies_of(module)):
        theirs = None if dependency.name in covered else dependency.loaded
        # In a cycle, the dependency's load holds this module's folders too.
        if theirs and module.name not in theirs.loaded:
            environments_without_it.append(theirs.env)
            covered.update(theirs.loaded)

    def own_folders(variable: str) -> tuple[str, ...]:
        inherited: set[str] = set()
        for env in environments_without_it:
            inherited.update(env.get(variable, "").split(":"))
        if root:
            inherited.discard(f"{root}/bin")
        entries = load.env.get(variable, "").split(":")
        added = [entry for entry in entries if entry.startswith("/") and entry not in inherited]
        return tuple(filter(is_shared, folders({variable: ":".join(added)}, variable)))

    leads = tuple(folder for variable in LEADS for folder in own_folders(variable))
    return Footprint(
        root, own_folders("PATH"), own_folders("LD_LIBRARY_PATH"), leads, own_folders("PYTHONPATH")
    )
