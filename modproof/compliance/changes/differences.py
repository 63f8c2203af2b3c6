"""Finds what differs between two snapshots of each node, apart from faults.

A difference that several nodes have is listed once, with the names of those nodes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

from modproof.base.identity import ByIdentity
from modproof.base.versions import natural_key
from modproof.compliance.changes.snapshots import Chain, Snapshot, Software
from modproof.results.module_id import ModuleId, in_order
from modproof.results.modules import package_of

# If this many modules disappear at once, or this share of them, it is probably not a normal clean-up.
_MASS_COUNT, _MASS_SHARE = 10, 0.25


class Kind(str, Enum):
    """What has changed. Differences are reported in this order."""

    GONE = "gone"
    BLOCKED = "blocked"
    NODE_GONE = "node-gone"
    OS = "os"
    DRIVER = "driver"
    GPUS = "gpus"
    COUNTERS = "counters"
    MODULE_SYSTEM = "module-system"
    TOOLKIT = "toolkit"
    DEFAULT = "default"
    ALIAS = "alias"
    HIDDEN = "hidden"
    NEW = "new"
    NODE_NEW = "node-new"


@dataclass(frozen=True)
class Difference:
    """One change, the same on all of these nodes."""

    kind: Kind
    subject: str = ""  # The name, alias or tool whose value has changed.
    before: str | None = None
    after: str | None = None
    places: tuple[ModuleId, ...] = ()  # The modules that are new, gone, hidden or blocked.
    out_of: int = 0  # For modules that are gone, how many modules there were before.
    nodes: tuple[str, ...] = ()

    @property
    def is_mass_disappearance(self) -> bool:
        """Whether so many modules are gone that this must be reported first."""
        gone = len(self.places) if self.kind is Kind.GONE else 0
        return gone >= _MASS_COUNT or (gone > 1 and gone >= _MASS_SHARE * self.out_of)


@dataclass(frozen=True, eq=False)
class _SoftwareChanges:
    """The changes to one stack. Nodes of the same type share one object."""

    modules: dict[Kind, set[ModuleId]]
    others: list[Difference]
    out_of: int


def differences_between(pairs: Iterable[tuple[str, Snapshot, Snapshot]]) -> list[Difference]:
    """Returns the differences, given each node's name and its snapshots before and after.

    A value that one of the snapshots lacks is not compared.
    """
    nodes: dict[Difference, list[str]] = defaultdict(list)
    by_software: dict[_SoftwareChanges, list[str]] = defaultdict(list)
    for name, before, after in pairs:
        for difference in (*_hardware_differences(before, after), *_tool_differences(before, after)):
            nodes[difference].append(name)
        if before.software and after.software and are_comparable(before, after):
            by_software[_software_changes(ByIdentity(before.software), ByIdentity(after.software))].append(
                name
            )
    for changes, names in by_software.items():
        for difference in changes.others:
            nodes[difference] += names
    for kind in (Kind.GONE, Kind.HIDDEN, Kind.NEW):
        for difference, names in _module_differences(kind, by_software):
            nodes[difference] += names
    return in_display_order(on_nodes(difference, names) for difference, names in nodes.items())


def are_comparable(before: Snapshot, after: Snapshot) -> bool:
    """Returns whether both snapshots list the same part of the stack."""
    return bool(before.software and after.software and before.software.patterns == after.software.patterns)


def on_nodes(difference: Difference, names: Iterable[str]) -> Difference:
    """Returns the difference with these nodes filled in."""
    return replace(difference, nodes=tuple(sorted(names, key=natural_key)))


def in_display_order(differences: Iterable[Difference]) -> list[Difference]:
    """Sorts differences by kind. Within a kind, those with the most modules come first."""
    kinds = list(Kind)
    return sorted(
        differences,
        key=lambda found: (
            kinds.index(found.kind),
            -len(found.places),
            natural_key(found.subject),
            found.nodes,
        ),
    )


def _hardware_differences(before: Snapshot, after: Snapshot) -> Iterator[Difference]:
    if before.os and after.os and before.os != after.os:
        yield Difference(Kind.OS, before=before.os, after=after.os)
    if before.driver and after.driver and before.driver != after.driver:
        yield Difference(Kind.DRIVER, before=before.driver, after=after.driver)
    # With `profiling: pending`, closed counters are not a fault, but users can no longer profile there.
    if before.counters_are_open and after.counters_are_open is False:
        yield Difference(Kind.COUNTERS, before="open", after="closed")
    if before.gpus is None or after.gpus is None:
        return
    if before.gpus != after.gpus:
        yield Difference(Kind.GPUS, before=_counted(before.gpus), after=_counted(after.gpus))
    elif len(before.uuids) == len(after.uuids) and (new := set(after.uuids) - set(before.uuids)):
        yield Difference(Kind.GPUS, f"{len(new)} replaced", _counted(before.gpus), _counted(after.gpus))


def _counted(models: Iterable[str]) -> str:
    return ", ".join(f"{count} x {model}" for model, count in Counter(models).items()) or "none"


def _tool_differences(before: Snapshot, after: Snapshot) -> Iterator[Difference]:
    if before.module_system and after.module_system and before.module_system != after.module_system:
        yield Difference(Kind.MODULE_SYSTEM, before=before.module_system, after=after.module_system)
    for module, versions in before.tools.items():
        for tool, old, new in _changed_values(versions, after.tools.get(module, {})):
            yield Difference(Kind.TOOLKIT, f"{tool} of {module}", old, new)
    if before.aliases is None or after.aliases is None:
        return
    for alias in {**before.aliases, **after.aliases}:
        if before.aliases.get(alias) != after.aliases.get(alias):
            yield Difference(Kind.ALIAS, alias, before.aliases.get(alias), after.aliases.get(alias))


def _changed_values(before: dict[str, str], after: dict[str, str]) -> list[tuple[str, str, str]]:
    return [(name, old, after[name]) for name, old in before.items() if after.get(name, old) != old]


@lru_cache(maxsize=256)
def _software_changes(old: ByIdentity[Software], new: ByIdentity[Software]) -> _SoftwareChanges:
    before, after = old.value, new.value
    module_ids = {Kind.GONE: _only_in(before, after), Kind.NEW: _only_in(after, before), Kind.HIDDEN: set()}
    if before.hidden is not None and after.hidden is not None:
        visible = set(before.modules).difference(before.hidden)
        module_ids[Kind.HIDDEN] = {_module_of(chain) for chain in after.hidden if chain and chain in visible}
    moves = _changed_values(_defaults_of(before), _defaults_of(after))
    others = [*(Difference(Kind.DEFAULT, *move) for move in moves), *_newly_blocked(before, after)]
    return _SoftwareChanges(module_ids, others, len(before.modules))


def _newly_blocked(before: Software, after: Software) -> list[Difference]:
    """Returns the modules that now need a module that was already broken.

    They have no fault of their own, so nothing else would report them.
    """
    was_faulty = set(before.faulty)
    by_blocker: dict[str, list[ModuleId]] = defaultdict(list)
    for name, blocker in after.blocked.items():
        if blocker in was_faulty and name not in was_faulty:
            by_blocker[blocker].append(ModuleId(name))
    return [
        Difference(Kind.BLOCKED, blocker, places=tuple(in_order(module_ids)))
        for blocker, module_ids in by_blocker.items()
    ]


def _only_in(one: Software, other: Software) -> set[ModuleId]:
    """Returns the modules that `one` has and `other` is known not to have."""
    chains = set(one.modules).difference(other.modules)
    undecided = set(other.undecided)
    return {_module_of(chain) for chain in chains if chain and undecided.isdisjoint(chain)}


def _module_of(chain: Chain) -> ModuleId:
    return ModuleId(chain[-1], chain[:-1])


def _defaults_of(software: Software) -> dict[str, str]:
    module_ids = map(_module_of, filter(None, software.defaults))
    return {ModuleId(package_of(name), parents).label: name for name, parents in module_ids}


def _module_differences(
    kind: Kind, by_software: dict[_SoftwareChanges, list[str]]
) -> Iterator[tuple[Difference, list[str]]]:
    """Yields one difference of this kind for each group of modules that changed on the same nodes."""
    groups_of = defaultdict(list)
    for changes in by_software:
        for module_id in changes.modules[kind]:
            groups_of[module_id].append(changes)
    modules_of = defaultdict(list)
    for module_id, groups in groups_of.items():
        modules_of[tuple(groups)].append(module_id)
    for alike, module_ids in modules_of.items():
        out_of = max(changes.out_of for changes in alike) if kind is Kind.GONE else 0
        names = [name for changes in alike for name in by_software[changes]]
        yield Difference(kind, places=tuple(in_order(module_ids)), out_of=out_of), names
