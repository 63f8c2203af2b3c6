"""Finds the versions that a load replaced while a loaded module still needs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.record import Record
from modproof.observe.modules.requests import Option


@dataclass(frozen=True)
class Swap:
    """A version that the module `asker` needs, and the module that replaced that version."""

    asker: str
    needed: str
    replacement: str


# A function that loads the replacement, and then the asker. It returns the record of that load, or None if
# the load failed.
LoadAfterReplacement = Callable[[Swap], "Record | None"]


def find_swaps(
    record: Record, loaded: Sequence[str], load_after_replacement: LoadAfterReplacement
) -> tuple[Swap, ...]:
    """Returns the swaps in the record of a complete order of commands. `loaded` is what they left loaded.

    A module that tests what is loaded may ask for its version only if no other version is loaded.
    `load_after_replacement` is used to find that out.
    """
    swaps = []
    requested = dict.fromkeys(_swaps_of_requested_modules(record, loaded))
    for swap in {**requested, **dict.fromkeys(_swaps_of_tested_modules(record, loaded))}:
        tested = {each.name.partition("/")[0] for each in record.loaded_tests if each.asker == swap.asker}
        retry = load_after_replacement(swap) if swap.needed.partition("/")[0] in tested else None
        is_needed = _still_requests_its_version(swap, retry) if retry else swap in requested
        if is_needed:
            swaps.append(swap)
    return tuple(swaps)


def _swaps_of_requested_modules(record: Record, loaded: Sequence[str]) -> Iterator[Swap]:
    """Yields a swap for each request that was met at first, and that the loaded modules no longer meet."""
    full_names = {*record.evaluated, *(each.met.met_by for each in record.requests if each.met)}
    by_package = {short_name(name): name for name in loaded}
    for request in record.requests:
        met = request.met
        if not met or request.asker not in loaded:
            continue
        needed = met.wanted if met.wanted in full_names else met.met_by
        if needed in loaded:
            continue
        other_version = by_package.get(short_name(met.met_by))
        replacement = other_version or _of_the_same_family(met.met_by, record, loaded)
        if replacement and not _is_met(request.options, loaded, full_names):
            yield Swap(request.asker, needed, replacement)


def _of_the_same_family(name: str, record: Record, loaded: Sequence[str]) -> str | None:
    families = record.actions[name].families
    return next((other for other in loaded if families & record.actions[other].families), None)


def _is_met(options: Sequence[Option], loaded: Sequence[str], full_names: set[str]) -> bool:
    return any(option.accepts(module, full_names) for option in options for module in loaded)


def _swaps_of_tested_modules(record: Record, loaded: Sequence[str]) -> Iterator[Swap]:
    """Yields a swap for each version that a module tested for and found loaded, and that was then replaced.

    Such a module makes no request, because it found its version loaded.
    """
    by_package = {short_name(name): name for name in loaded}
    for asker, name, met_by in record.loaded_tests:
        if name == met_by and name not in loaded and asker in loaded and short_name(name) in by_package:
            yield Swap(asker, name, by_package[short_name(name)])


def _still_requests_its_version(swap: Swap, retry: Record) -> bool:
    """Returns whether the asker still requests its version when the replacement is loaded already."""
    asked = [each.met for each in retry.requests if each.asker == swap.asker and each.met]
    return any(swap.needed in (option.wanted, option.met_by) for option in asked)
