"""Versions that a load replaced, where that leaves some software with another library than its own."""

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
    """Fails for each version that the module or a dependency needs, and that another replaced."""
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
        if _are_twins(swap.needed, swap.replacement, load, stack):
            continue
        reported.add(swap.needed)
        who = "it" if asker is module else swap.asker
        message = f"{swap.replacement} replaces {swap.needed}, which {who} needs"
        because = [each.key(Check.LOAD) for each in dependencies if each.loaded and swap in each.loaded.swaps]
        problems.fail(Cause.VERSION_SWAP, message, because, parts=[swap.needed])


def _swaps_outside_the_record(askers: Iterable[ModuleFacts], load: Load, session: Session) -> Iterator[Swap]:
    """A module also needs the parents of its folder. One that a login loaded made its requests earlier."""
    at_the_start = session.start(after_login=load.after_login).loaded
    for asker in askers:
        needs = list(asker.loaded.pinned) if asker.loaded and asker.name in at_the_start else []
        if not set(asker.parents).issubset(load.loaded) and not is_on_modulepath(asker, load):
            needs += asker.parents
        for needed in needs:
            for name in () if needed in load.loaded else load.loaded:
                if short_name(name) == short_name(needed):
                    yield Swap(asker.name, needed, name)


def is_on_modulepath(module: ModuleFacts, load: Load) -> bool:
    """Whether the module's folder is still open after a load."""
    return module.file.path.startswith(tuple(f"{folder}/" for folder in folders(load.env, "MODULEPATH")))


def _only_sets_defaults(asker: ModuleFacts, load: Load, stack: Stack, session: Session) -> bool:
    """Whether it was there before the module, and has no software that a swap could harm."""
    was_there = asker.name in (*load.asked, *session.start(after_login=load.after_login).loaded)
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
