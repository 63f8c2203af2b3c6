"""Predicts what would break if modules and their installs, or a library of the OS, were removed."""

from __future__ import annotations

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from modproof.base.patterns import pattern_matches_module
from modproof.base.text import some
from modproof.compliance.impact.prediction import Effect, Outlook, is_too_old
from modproof.compliance.impact.site_entries import effects_on_the_site_file
from modproof.config.site import Site
from modproof.results.module_id import ModuleId
from modproof.results.modules import (
    ModuleRecord,
    aliases_of,
    distinct_stacks,
    package_of,
    records_of,
    were_links_checked,
)
from modproof.results.report import NodeReport

_LIBRARY = re.compile(r"(/.*/)?[^/]+\.so([.*][\w.*]*)?")
_Outcome = tuple[Outlook, str]


def matches_module(pattern: str, module: str) -> bool:
    """Returns whether the pattern is the module's name, a glob that matches it, or the path of its file."""
    return pattern_matches_module(pattern, module) or f"/{pattern}".removesuffix(".lua").endswith(
        f"/{module}"
    )


def is_a_library(pattern: str) -> bool:
    """Returns whether the pattern names a shared library, such as libcrypto.so.3, and not a module."""
    return bool(_LIBRARY.fullmatch(pattern))


def is_this_library(pattern: str, name: str) -> bool:
    """Returns whether the pattern matches this library.

    The pattern may be a name, a path or a glob, with more or fewer version numbers. For example, libz.so and
    libz.so.1.3 both match libz.so.1.
    """
    wanted = os.path.basename(pattern)
    return fnmatchcase(name, wanted) or name.startswith(f"{wanted}.") or wanted.startswith(f"{name}.")


def unused_libraries(patterns: Sequence[str], nodes: Sequence[NodeReport]) -> dict[str, str | None]:
    """Returns the given libraries that no module uses from the OS, each with the closest name in use."""
    libraries = list(filter(is_a_library, patterns))
    if not libraries:
        return {}
    records = (record for stack in distinct_stacks(nodes) for record in records_of(stack).values())
    used = {name for record in records for name in record.system_libraries}
    unused: dict[str, str | None] = {}
    for library in libraries:
        if not any(is_this_library(library, name) for name in used):
            nearest = difflib.get_close_matches(os.path.basename(library), used, n=1, cutoff=0.8)
            unused[library] = nearest[0] if nearest else None
    return unused


def effects_of_removing(patterns: Sequence[str], site: Site, node: NodeReport) -> Iterator[Effect]:
    """Yields the removed modules, and each module, default, alias and site file entry that needs them."""
    records = records_of(node.stack)
    removed = [
        module_id
        for module_id in records
        if any(matches_module(pattern, module_id.name) for pattern in patterns)
    ]
    libraries = list(filter(is_a_library, patterns))
    if not (removed or libraries):
        return
    removal = _Removal(records, removed, libraries)
    aliases = aliases_of(node) or {}
    outlooks = {module_id: outlook for module_id, (outlook, _) in removal.outcomes.items()}
    yield from effects_on_the_site_file(site, records, outlooks, aliases)
    if is_too_old(node):
        return
    for module_id, record in records.items():
        outcome = removal.outcomes.get(module_id) or _if_not_judged(record, libraries, node)
        if outcome:
            yield from _effects_on_module(record, outcome, removal, node)
    yield from _effects_on_aliases(aliases, removal.outcomes)


def _if_not_judged(record: ModuleRecord, libraries: Sequence[str], node: NodeReport) -> _Outcome | None:
    """Returns `not-judged` if the run has too little data to show that the module is unaffected."""
    if record.was_skipped:
        return Outlook.NOT_JUDGED, "it was skipped, so only its modulefile was read"
    if not libraries or record.is_broken:
        return None
    if node.os and record.were_files_read and were_links_checked(node):
        return None
    return Outlook.NOT_JUDGED, "the run did not record its system libraries"


def _effects_on_module(
    record: ModuleRecord, outcome: _Outcome, removal: _Removal, node: NodeReport
) -> Iterator[Effect]:
    """Yields the effect on the module and, if it is the default version, on its name without a version."""
    outlook, reason = outcome
    if outlook in (Outlook.BREAKS, Outlook.MAY_BREAK) and record.is_broken:
        outlook = Outlook.ALREADY_BROKEN
    yield Effect(outlook, "module", record.name, reason, record.parents)
    if record.default and outlook in (Outlook.REMOVED, Outlook.BREAKS, Outlook.MAY_BREAK):
        yield removal.effect_on_default(record, node.module_system or "")


def _effects_on_aliases(
    aliases: Mapping[str, str], outcomes: Mapping[ModuleId, _Outcome]
) -> Iterator[Effect]:
    for alias, target in aliases.items():
        for (name, _), (outlook, _) in outcomes.items():
            if name == target:
                outlook = Outlook.BREAKS if outlook is Outlook.REMOVED else outlook
                yield Effect(outlook, "alias", alias, f"it leads to {target}")


class _Removal:
    """Follows a removal through a stack. `outcomes` has each module that is affected."""

    def __init__(
        self, records: Mapping[ModuleId, ModuleRecord], removed: Sequence[ModuleId], libraries: Sequence[str]
    ) -> None:
        self._records = records
        self._users: dict[ModuleId, list[ModuleRecord]] = defaultdict(list)
        self._versions: dict[str, list[ModuleRecord]] = defaultdict(list)
        for record in records.values():
            self._versions[record.package].append(record)
            for needed in record.dependencies or ():
                self._users[needed].append(record)
        self.outcomes: dict[ModuleId, _Outcome] = dict.fromkeys(removed, (Outlook.REMOVED, ""))
        self._spread([*removed, *self._users_of_the_files(removed)])
        self._note_users_of_the_os(libraries)

    def effect_on_default(self, default: ModuleRecord, module_system: str) -> Effect:
        """Returns what would happen to the name without a version, whose default version is affected."""
        outlook = self.outcomes[default.module_id][0]
        reason = f"its default version is {default.name}"
        if outlook is Outlook.REMOVED:
            others = [other.name for other in self._remaining_versions(default.module_id, default.parents)]
            outlook = Outlook.MOVES if others else Outlook.REMOVED
            reason = f"it would lead to another version: {some(others)}" if others else "no version is left"
            # If the version that is marked as the default is gone, only Lmod falls back to another version.
            if others and module_system.startswith("Environment Modules"):
                outlook, reason = (
                    Outlook.MAY_BREAK,
                    f"unless a file marks {default.name} as the default, {reason}",
                )
        return Effect(outlook, "default", default.package, reason, default.parents)

    def _users_of_the_files(self, removed: Sequence[ModuleId]) -> list[ModuleId]:
        """Notes and returns the modules that use files of a removed install.

        Only a removed module loses its files. A module that only breaks keeps them.
        """
        roots = {self._records[module_id].root: module_id.name for module_id in removed}
        found = []
        for module_id, record in self._records.items():
            providers = [provider.name for provider in record.linked if provider in removed]
            if module_id in self.outcomes:
                continue
            if providers:
                self.outcomes[module_id] = (Outlook.BREAKS, f"it uses files of {providers[0]}")
            elif record.root and record.root in roots:
                self.outcomes[module_id] = (
                    Outlook.MAY_BREAK,
                    f"it shares the install of {roots[record.root]}",
                )
            else:
                continue
            found.append(module_id)
        return found

    def _note_users_of_the_os(self, libraries: Sequence[str]) -> None:
        """Notes the modules that use one of these system libraries, and the modules that need those.

        A module that only loads such a module may never use the library, so its outlook is `may-break`.
        """
        reached = []
        for module_id, record in self._records.items():
            used = [
                name
                for name in record.system_libraries
                if any(is_this_library(each, name) for each in libraries)
            ]
            before = self.outcomes.get(module_id)
            if used and (before is None or before[0] is Outlook.MAY_BREAK):
                self.outcomes[module_id] = (Outlook.BREAKS, f"it takes {some(used)} from the OS")
                reached.append(module_id)
        for module_id in reached:  # The list grows during the loop.
            for user in self._users[module_id]:
                if user.module_id not in self.outcomes:
                    self.outcomes[user.module_id] = (Outlook.MAY_BREAK, f"it needs {module_id.name}")
                    reached.append(user.module_id)

    def _spread(self, reached: list[ModuleId]) -> None:
        """Notes the modules that need these modules, directly or through others."""
        # The list grows during the loop. The search is breadth-first, so the nearest cause is reported.
        for module_id in reached:
            for user in self._users[module_id]:
                outcome = self._outcome_for(user, module_id)
                before = self.outcomes.get(user.module_id)
                if before is None or (before[0], outcome[0]) == (Outlook.MAY_BREAK, Outlook.BREAKS):
                    self.outcomes[user.module_id] = outcome
                    reached.append(user.module_id)

    def _outcome_for(self, user: ModuleRecord, needed: ModuleId) -> _Outcome:
        name, outlook = needed[0], self.outcomes[needed][0]
        if outlook is not Outlook.REMOVED:
            return outlook, f"it needs {name}"
        if name in user.unpinned and self._remaining_versions(needed, user.parents):
            return Outlook.MAY_BREAK, f"it would load another {package_of(name)} than {name}"
        return Outlook.BREAKS, f"it needs {name}"

    def _remaining_versions(self, module_id: ModuleId, parents: tuple[str, ...]) -> list[ModuleRecord]:
        """Returns the versions that a user who has loaded these parents would still see."""
        others = []
        for other in self._versions[package_of(module_id.name)]:
            is_removed = (
                other.module_id in self.outcomes and self.outcomes[other.module_id][0] is Outlook.REMOVED
            )
            if not (is_removed or other.hidden) and set(other.parents) <= {*parents, *module_id.parents}:
                others.append(other)
        return others
