"""Reports a load that replaces a version which a loaded module still needs.

The software of that module then runs with other libraries than those that it was built with.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from modproof.engine.outcome import Problems
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import Session
from modproof.observe.modules.swaps import Swap
from modproof.observe.search_path import folders
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack, nearest


def report_version_swaps(
    module: ModuleFacts, load: Load, stack: Stack, session: Session, problems: Problems
) -> None:
    """Reports a failure for each replaced version that the module or one of its dependencies needs."""
    dependencies = stack.dependencies_of(module)
    askers = {each.name: each for each in (*dependencies, module)}
    reported = set()
    for swap in (*load.swaps, *_swaps_outside_the_record(askers.values(), load, session)):
        asker = askers.get(swap.asker)
        # The module itself is the version that the user asked for.
        if swap.needed in reported or swap.replacement == module.name:
            continue
        if asker and asker is not module and _only_sets_defaults(asker, load, stack, session):
            continue
        if _are_the_same_install(swap.needed, swap.replacement, load, stack):
            continue
        reported.add(swap.needed)
        who = "it" if asker is module else swap.asker
        message = f"{swap.replacement} replaces {swap.needed}, which {who} needs"
        because = [each.key(Check.LOAD) for each in dependencies if each.loaded and swap in each.loaded.swaps]
        problems.fail(Cause.VERSION_SWAP, message, because, parts=[swap.needed])


def _swaps_outside_the_record(askers: Iterable[ModuleFacts], load: Load, session: Session) -> Iterator[Swap]:
    """Yields the swaps that the record of this load cannot show.

    There are two kinds. A module also needs the parents that put its folder on MODULEPATH. And a module that
    the login loaded asked for its dependencies before this load began.
    """
    at_the_start = session.start(after_login=load.after_login).loaded
    for asker in askers:
        needs = list(asker.loaded.pinned) if asker.loaded and asker.name in at_the_start else []
        if not set(asker.parents).issubset(load.loaded) and not is_on_modulepath(asker, load):
            needs += asker.parents
        for needed in needs:
            if needed in load.loaded:
                continue
            for name in load.loaded:
                if short_name(name) == short_name(needed):
                    yield Swap(asker.name, needed, name)


def is_on_modulepath(module: ModuleFacts, load: Load) -> bool:
    """Returns whether the module's folder is still on MODULEPATH after the load."""
    return module.file.path.startswith(tuple(f"{folder}/" for folder in folders(load.env, "MODULEPATH")))


def _only_sets_defaults(asker: ModuleFacts, load: Load, stack: Stack, session: Session) -> bool:
    """Returns whether `asker` was loaded before the module, and has no software that a swap could break."""
    was_there = asker.name in (*load.asked, *session.start(after_login=load.after_login).loaded)
    if not was_there or (asker.loaded and asker.loaded.root):
        return False
    # If it loads modules from the level that it opens, we cannot tell their programs from its own.
    loads_its_children = any(asker.name in other.parents for other in stack.dependencies_of(asker))
    return loads_its_children or not asker.seen_install.programs


def _are_the_same_install(one: str, other: str, load: Load, stack: Stack) -> bool:
    """Returns whether two module names lead to the same install, as a hidden and a visible one often do."""
    roots = []
    for name in (one, other):
        module = nearest(stack.named(name), load.loaded)
        if module and module.loaded:
            roots.append(module.seen_install.real_root or module.loaded.root)
    if len(roots) == 2 and all(roots):
        return roots[0] == roots[1]
    return one.replace("/.", "/") == other.replace("/.", "/")
