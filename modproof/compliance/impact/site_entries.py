"""Predicts what a removal would do to the entries of the site file that name a module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from modproof.base.patterns import matches
from modproof.compliance.impact.prediction import Effect, Outlook
from modproof.config.site import Site
from modproof.results.module_id import ModuleId
from modproof.results.modules import ModuleRecord

_KIND = "site-entry"
_BEST_FIRST = (None, Outlook.MAY_BREAK, Outlook.BREAKS, Outlook.REMOVED)
_WORDS = {
    Outlook.REMOVED: "would be removed",
    Outlook.BREAKS: "would break",
    Outlook.MAY_BREAK: "may break",
}


@dataclass(frozen=True)
class _Entry:
    key: str  # Where it is in the site file, such as `bench: nccl: module`.
    module: str  # A full name, an alias, or a name without a version.
    is_required: bool = False  # A key of `modules` requires that exact name.


def effects_on_the_site_file(
    site: Site,
    records: Mapping[ModuleId, ModuleRecord],
    outlooks: Mapping[ModuleId, Outlook],
    aliases: Mapping[str, str],
) -> Iterator[Effect]:
    """Yields each entry whose module would be removed or break. `outlooks` has the affected modules."""
    ids_by_name = defaultdict(list)
    for module_id, record in records.items():
        ids_by_name[record.name].append(module_id)
        ids_by_name[record.package].append(module_id)
    staying = {module_id.name for module_id in records if outlooks.get(module_id) is not Outlook.REMOVED}
    for entry in _entries(site, sorted(staying)):
        name = entry.module if entry.is_required else aliases.get(entry.module, entry.module)
        found = [outlooks.get(module_id) for module_id in ids_by_name.get(name, ())]
        # The entry stays valid as long as one of the modules that it can mean still works.
        if outlook := min(found, key=_BEST_FIRST.index, default=None):
            verb = "requires" if entry.is_required else "names"
            reason = f"it {verb} {entry.module}, which {_WORDS[outlook]}; change the entry first"
            yield Effect(Outlook.BREAKS if outlook is Outlook.REMOVED else outlook, _KIND, entry.key, reason)


def _entries(site: Site, staying: Sequence[str]) -> Iterator[_Entry]:
    """Yields the entries that name a module. `staying` has the names of the modules that are not removed."""
    for name in site.required_modules():
        yield _Entry(f"modules: {name}", name, is_required=True)
    for key, settings in site.modules.items():
        if settings.load_first and _applies_to_one(key, staying, site):
            for name in settings.load_first:
                yield _Entry(f"modules: {key}: load_first", name)
    tools = {"nvbandwidth": site.bench.nvbandwidth, "nccl": site.bench.nccl, "nvshmem": site.bench.nvshmem}
    for key, tool in tools.items():
        if tool.module:
            yield _Entry(f"bench: {key}: module", tool.module)
    for cluster, docs in site.docs.clusters.items():
        if site.cluster is None or cluster.lower() == site.cluster.lower():
            for name in docs.modules:
                yield _Entry(f"docs: clusters: {cluster}: modules", name)


def _applies_to_one(key: str, modules: Sequence[str], site: Site) -> bool:
    """Returns whether a key of `modules` matches one of these modules that is not skipped."""
    return any(matches(name, key) and not site.module(name).skip for name in modules)
