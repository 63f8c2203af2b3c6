"""Finds the modules that the command line selects: by name, by file, or through --dependents."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.patterns import common_suffix_length, pattern_matches_module
from modproof.config.plan import Plan
from modproof.observe.modules.given_files import RULE_FILES
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.preview import Preview
from modproof.survey.modules.dependencies import DependencyGraph
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack

_FILE_SUFFIXES = (".lua", ".eb", ".patch", ".md", ".rst", ".txt", ".yml", ".yaml", ".json", ".sh", ".py")


def modules_for_pattern(pattern: str, modules: Sequence[ModuleFacts], preview: Preview) -> list[ModuleFacts]:
    """Returns the modules that a pattern means: by file if it is a modulefile's path, or else by name."""
    if paths := preview.paths_for(pattern):
        return [module for path in paths for module in _modules_at(path, modules)]
    if os.path.isabs(pattern):
        return []  # The path belongs in no tree, and a module with that name would be another file.
    return [module for module in modules if pattern_matches_module(pattern, module.name)]


def _modules_at(path: str, modules: Sequence[ModuleFacts]) -> list[ModuleFacts]:
    """Returns the module with exactly this file or, for an rc file, all modules below its folder."""
    folder, leaf = os.path.split(path)
    if leaf in RULE_FILES:
        return [module for module in modules if module.file.path.startswith(f"{folder}/")]
    return [module for module in modules if module.file.path in (path, f"{path}.lua")]


def _closest_versions(package_folder: str, modules: Sequence[ModuleFacts]) -> list[ModuleFacts]:
    """Returns the versions of the package at this path, from the folders whose paths are most like it."""
    likeness = {}
    for module in modules:
        if _ends_with(package_folder, module.package):
            level = module.file.path.removesuffix(".lua").removesuffix(module.name)
            likeness[module] = common_suffix_length(package_folder, level + module.package)
    best = max(likeness.values(), default=0)
    return [module for module, steps in likeness.items() if steps == best]


def _ends_with(path: str, name: str) -> bool:
    return f"/{path}".endswith(f"/{name}")


def with_only_dependents(stack: Stack, plan: Plan, preview: Preview) -> Stack:
    """Returns the stack with only the patterns' modules, and all modules that need them, selected.

    All modules of the stack must have been loaded and inspected before.
    """
    chosen, unmatched, ignored = [], [], []
    for pattern in plan.options.patterns:
        found = modules_for_pattern(pattern, stack.modules, preview)
        if not found and _names_an_unchecked_modulefile(pattern, stack, preview):
            unmatched.append(pattern)
            continue
        if not found:
            for path in preview.paths_for(pattern) or [pattern]:
                found += _affected_by_removal(path, stack)
        chosen += [module.id for module in found]
        if not found and _is_a_file_with_no_module(pattern, stack):
            ignored.append(pattern)
        elif not found:
            unmatched.append(pattern)
    selected = DependencyGraph(stack).dependents(chosen)
    return replace(
        stack,
        modules=tuple(replace(module, selected=module.id in selected) for module in stack.modules),
        unmatched=tuple(unmatched if selected else plan.options.patterns),
        ignored_files=tuple(ignored),
    )


def _names_an_unchecked_modulefile(pattern: str, stack: Stack, preview: Preview) -> bool:
    """Returns whether a pattern that matches no module was meant for a modulefile, and not for a removal."""
    if preview.paths_for(pattern):
        return preview.has_a_file_for(pattern)  # The file exists, but no load reaches it.
    if set(pattern) & set("*?["):
        return True
    if pattern not in preview.mistyped_paths:
        return False
    if pattern.endswith(_FILE_SUFFIXES):
        return pattern.endswith(".lua")
    return pattern.count("/") > 1 and not stack.versions_of(short_name(pattern))


def _affected_by_removal(pattern: str, stack: Stack) -> list[ModuleFacts]:
    """Returns the modules that still ask for a removed module or use its files, and its other versions."""
    path = os.path.normpath(pattern).removesuffix(".lua")
    name = "/".join(path.split("/")[-2:])
    # A mistyped version must not pass because other versions work. So only the path of a file also selects
    # the other versions of its package.
    is_a_file = pattern.endswith(".lua") or path != name
    spellings = (path, short_name(path)) if is_a_file else (path,)
    found = []
    for module in stack.modules:
        needs = module.load.needs if isinstance(module.load, Load) else module.file.hints.mentions
        asks_for_it = any(_ends_with(spelling, needed) for spelling in spellings for needed in needs)
        if asks_for_it or any(f"/{name}/" in f"{folder}/" for folder in module.seen_install.borrowed):
            found.append(module)
    if is_a_file:
        found += _closest_versions(short_name(path), stack.modules)
    return found


def _is_a_file_with_no_module(pattern: str, stack: Stack) -> bool:
    """Returns whether the pattern is a file to ignore, such as a README or a removed, unneeded module."""
    if stack.versions_of(short_name(pattern)) and not pattern.endswith(".lua"):
        return False
    return pattern.startswith(("/", ".")) or pattern.count("/") > 1 or pattern.endswith(_FILE_SUFFIXES)
