"""Finds out what bare names and aliases really load. Only a load can tell: several mechanisms compete."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.stack import Parents, Stack
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class Shorthand:
    name: str
    parents: Parents
    load: Load | Unknown
    target: ModuleFacts | None  # What it loaded.


def resolve_shorthands(stack: Stack, toolkits: Iterable[ModuleFacts]) -> dict[tuple[str, Parents], Shorthand]:
    """Aliases, toolkits, and names with both a working and a broken version."""
    asked = {(short_name(entry.name), entry.parents) for entry in toolkits if not entry.hidden}
    options = stack.context.plan.options
    if not (options.patterns or options.bench_only):
        for alias, target in stack.aliases.items():  # Its target may be in reach only in a hierarchy.
            places = (each.parents for each in stack.named.get(target) or stack.versions.get(target) or [])
            asked.add((alias, min(places, key=len, default=())))
        for name, entries in stack.versions.items():
            for parents in {entry.parents for entry in entries if not entry.works}:
                if any(each.works and each.parents == parents and not each.hidden for each in entries):
                    asked.add((name, parents))
    jobs = {(name, parents): stack.loader.plain_job((*parents, name)) for name, parents in sorted(asked)}
    stack.context.run("resolving defaults", list(jobs.values()))
    return {key: Shorthand(*key, job.answer, _target(stack, *key, job.answer)) for key, job in jobs.items()}


def _target(stack: Stack, name: str, parents: Parents, load: Load | Unknown) -> ModuleFacts | None:
    if isinstance(load, Unknown) or load.message:
        return None
    loaded = [entry for entry in stack.loaded_by(load) if entry.name not in parents]
    namesakes = [entry for entry in loaded if name in (entry.name, short_name(entry.name))]
    already = stack.context.session.env.get("LOADEDMODULES", "").split(":")
    # A module is recorded after all that it loads.
    return next(reversed(namesakes or [entry for entry in loaded if entry.name not in already]), None)
