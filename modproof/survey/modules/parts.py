"""Finds the files in a module tree that are only parts of other modules, such as a shared template.

A part is not checked alone. It is checked with the module that uses it, which is called its owner.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from modproof.observe.modules.failure import FailureKind
from modproof.observe.modules.load import Load
from modproof.results.module_id import ModuleId
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack

_MAX_TRIED = 8  # The most owners to try for each file, among the modules that were not selected.


def may_be_a_part(module: ModuleFacts, stack: Stack) -> bool:
    """Returns whether the file may be a part of another module.

    That is so if it is hidden and has no version, or if it fails for lack of something that another module
    may provide.
    """
    if not isinstance(module.load, Load) or module.file.cause or module.load.timed_out:
        return False
    failure = module.load.failure
    if failure is None:
        return _is_a_template(module)
    if failure.kind is FailureKind.MISSING:
        return all(stack.named(name) or stack.versions_of(name) for name in failure.names)
    if failure.is_a_crash and not module.hidden and _has_a_version(module):
        return False  # Users see it in the listing, and nothing tells them what to load first.
    return failure.kind in (FailureKind.ERROR, FailureKind.STOPPED, FailureKind.PREREQUISITE)


def _is_a_template(module: ModuleFacts) -> bool:
    """Returns whether the file has no version, and either has a hidden name or does not load."""
    is_hidden_by_name = os.path.basename(module.name).startswith(".")
    return not _has_a_version(module) and (is_hidden_by_name or not module.loaded)


def _has_a_version(module: ModuleFacts) -> bool:
    return any(map(str.isdigit, os.path.basename(module.name)))


def likely_owners(part: ModuleFacts, modules: Iterable[ModuleFacts]) -> list[ModuleId]:
    """Returns the modules that mention this file or link to it.

    A run that checks only some modules must also load these, to find the file's owner.
    """
    file_name = os.path.basename(part.file.path)
    found = []
    for module in modules:
        words = module.file.hints.mentions
        mentions_the_part = (
            part.name in words or part.package in words or file_name in map(os.path.basename, words)
        )
        if (mentions_the_part or module.name == part.file.linked_from) and not module.why_skipped:
            found.append(module.id)
    return found[:_MAX_TRIED]


def owner_of(part: ModuleFacts, stack: Stack) -> ModuleFacts | None:
    """Returns a module that loads and uses this file, or None.

    The owner is a link to the file, or runs its code, or loads it though it fails alone.
    """
    path = part.file.path
    for module in stack.modules:
        load = module.loaded
        if load is None or module.file.path == path:
            continue
        is_a_link = module.name == part.file.linked_from and _is_a_template(part)
        if is_a_link or path in load.includes or (path in load.files and not part.loaded):
            return module
    return None
