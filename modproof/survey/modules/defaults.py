"""Finds out which module an alias, or a name without a version, really loads.

Only a load can show this, because several mechanisms compete to choose the default.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass

from modproof.observe.modules.given_files import RULE_FILES
from modproof.observe.modules.load import Load
from modproof.results.module_id import ModuleId
from modproof.survey.context import Context
from modproof.survey.gpus.toolkit_facts import is_toolkit
from modproof.survey.modules.bulk_load import load_jobs
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class Default:
    """What `module load NAME` did, where the name is an alias or has no version."""

    name: str
    load: Load | Unknown
    target: ModuleFacts | None  # The module that it loaded.


def resolve_defaults(context: Context, stack: Stack, also: Iterable[ModuleFacts] = ()) -> tuple[Default, ...]:
    """Loads aliases and names without a version, and returns what each one loaded.

    The names without a version are those of the toolkits, of the packages that have both working and broken
    versions, and of the modules in `also`.
    """
    names = sorted(_names_to_resolve(context, stack, also), key=lambda asked: (asked.parents, asked.name))
    orders = [(*asked.parents, asked.name) for asked in names]
    is_proven = bool(stack.fast_loads) or any(module.reused for module in stack.modules)
    jobs = load_jobs(context, orders, fast=is_proven and not stack.plain_loads_because)
    preloaded = context.session.env.get("LOADEDMODULES", "").split(":")
    defaults = []
    for order, load in context.run_by_key("resolving defaults", jobs).items():
        asked = ModuleId(order[-1], order[:-1])
        defaults.append(Default(asked.name, load, _target(asked, load, stack, preloaded)))
    return tuple(defaults)


def _names_to_resolve(context: Context, stack: Stack, also: Iterable[ModuleFacts]) -> set[ModuleId]:
    toolkits = [module for module in stack.wanted if is_toolkit(module)]
    names = {ModuleId(module.package, module.parents) for module in (*also, *toolkits) if not module.hidden}
    options = context.plan.options
    names_an_rc_file = any(os.path.basename(pattern) in RULE_FILES for pattern in options.patterns)
    if names_an_rc_file or not (options.patterns or options.bench_only):
        names |= _aliases(stack) | _names_with_a_broken_version(stack)
    return {asked for asked in names if not _may_load_a_skipped_module(asked.name, stack)}


def _may_load_a_skipped_module(name: str, stack: Stack) -> bool:
    target = stack.aliases.get(name, name)
    defaults = [module for module in stack.versions_of(target) if module.default]
    candidates = stack.named(target) or defaults or stack.versions_of(target)
    return any(module.why_skipped for module in candidates)


def _aliases(stack: Stack) -> set[ModuleId]:
    aliases = set()
    for alias, target in stack.aliases.items():
        # In a hierarchy, the target may be found only after its parents are loaded.
        parent_choices = [module.parents for module in stack.named(target) or stack.versions_of(target)]
        aliases.add(ModuleId(alias, min(parent_choices, key=len, default=())))
    return aliases


def _names_with_a_broken_version(stack: Stack) -> set[ModuleId]:
    """Returns the packages that have both a broken version and a visible, working version."""
    working, broken = set(), set()
    for module in stack.wanted:
        bare_name = ModuleId(module.package, module.parents)
        if not module.works:
            broken.add(bare_name)
        elif not module.hidden:
            working.add(bare_name)
    return working & broken


def _target(asked: ModuleId, load: Load | Unknown, stack: Stack, preloaded: list[str]) -> ModuleFacts | None:
    """Returns the module that the name led to, or None if the load failed."""
    if isinstance(load, Unknown) or load.failure:
        return None
    loaded = [module for module in stack.loaded_by(load) if module.name not in asked.parents]
    candidates = [module for module in loaded if asked.name in (module.name, module.package)]
    if not candidates:
        candidates = [module for module in loaded if module.name not in preloaded]
    # The module system lists a module after all of its dependencies.
    return candidates[-1] if candidates else None
