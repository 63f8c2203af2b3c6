"""Versions that a load replaced, where that leaves some software with another library than its own."""

from __future__ import annotations

from collections.abc import Sequence

from modproof.engine.outcome import Problems
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import Session
from modproof.observe.modules.shell import entries
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.model import Key
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.stack import Stack, nearest


def report_version_swaps(
    module: ModuleFacts, load: Load, stack: Stack, session: Session, problems: Problems
) -> None:
    """Fails for each version that the module or a dependency asks for, and that another replaced."""
    dependencies = stack.dependencies_of(module)
    loaded, reported = set(load.loaded), set()
    for asker in (*dependencies, module):
        if loaded >= asker.exact_needs:
            continue
        if asker is not module and _only_sets_defaults(asker, load, stack, session):
            continue
        for needed in (*asker.pinned, *asker.parents):
            if needed in loaded or needed in reported or not stack.named(needed):
                continue
            # A dependency that does not get that version when loaded alone does not really need it.
            if asker is not module and not (asker.loaded and needed in asker.loaded.loaded):
                continue
            replacement = next((name for name in load.loaded if short_name(name) == short_name(needed)), None)
            # The module itself is the version that the user asked for.
            if replacement in (None, module.name) or _are_twins(needed, str(replacement), load, stack):
                continue
            reported.add(needed)
            who = "it" if asker is module else asker.name
            because = _with_the_same_swap(dependencies, asker, str(replacement))
            message = f"{replacement} replaces {needed}, which {who} needs"
            problems.fail(Cause.VERSION_SWAP, message, because, parts=[needed])


def _only_sets_defaults(asker: ModuleFacts, load: Load, stack: Stack, session: Session) -> bool:
    """Whether it was there before the module, and has no software that a swap could harm."""
    before = session.login_env if load.after_login else session.env
    was_there = asker.name in (*load.asked, *entries(before, "LOADEDMODULES"))
    if not was_there or (asker.loaded and asker.loaded.root):
        return False
    # Where it loads modules of its own level, their programs cannot be told from its own.
    loads_its_children = any(asker.name in other.parents for other in stack.dependencies_of(asker))
    return loads_its_children or not asker.seen_install.programs


def _are_twins(one: str, other: str, load: Load, stack: Stack) -> bool:
    """Whether two names stand for one install, as a hidden and a visible one often do."""
    roots = []
    for name in (one, other):
        module = nearest(stack.named(name), load.loaded)
        roots.append(module and module.loaded and (module.seen_install.real_root or module.loaded.root))
    if all(roots):
        return roots[0] == roots[1]
    return one.replace("/.", "/") == other.replace("/.", "/")


def _with_the_same_swap(
    dependencies: Sequence[ModuleFacts], asker: ModuleFacts, replacement: str
) -> list[Key]:
    keys = []
    for dependency in dependencies:
        load = dependency.loaded
        if load and asker.id in dependency.dependencies and replacement in load.loaded:
            keys.append(dependency.key(Check.LOAD))
    return keys
