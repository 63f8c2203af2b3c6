"""Reads a sample of the modulefiles under --node-only, large enough to show a lost software tree."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.observe.gaps import Gap, gaps_in, unusable_mounts
from modproof.observe.modules.sample import SampledModule, evenly_spread, sample_tree
from modproof.results.module_id import Parents
from modproof.survey.context import Context
from modproof.survey.installs.inspecting import with_installs
from modproof.survey.modules.bulk_load import plain_load_job
from modproof.survey.modules.bundled import is_bundled
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.workers import Job, Unknown

_SAMPLE_SIZE = 200  # For each tree. This is enough to estimate a share of the stack within a few percent.
_MAX_LEVELS = 8  # The most folders to sample at each depth of a hierarchy.
_MARGIN_AROUND_HALF = 0.15
_MOUNT_TIMEOUT = 3.0  # It is short, since a filesystem that hangs may have nothing to do with modules.


@dataclass(frozen=True)
class Sampled:
    """A modulefile that was read, and the parents that open its folder."""

    module: SampledModule
    parents: Parents = ()
    weight: float = 1.0  # How many modules of the stack it represents.

    @property
    def load_order(self) -> Parents:
        """Its parents, and then its own name."""
        return (*self.parents, self.module.name)

    def facts(self, context: Context) -> ModuleFacts:
        """Returns the module's facts, with no load yet."""
        name = self.module.name
        return ModuleFacts(name, self.module.file, self.parents, context.plan.site.module(name))


@dataclass(frozen=True)
class StackSample:
    """The modulefiles that were read, and the trees and mounts that could not be used."""

    gaps: tuple[Gap, ...] = ()
    modules: list[Sampled] = field(default_factory=list)
    read_failures: list[Unknown] = field(default_factory=list)
    failed_mounts: tuple[str, ...] = ()


def sample_stack(context: Context) -> StackSample:
    """Reads a sample of the modulefiles, or all of them if a sample could mislead."""
    session = context.session
    if not session.command:
        return StackSample()
    gaps_job = context.job(tuple[Gap, ...], partial(gaps_in, session.modulepath))
    mounts_job = Job(tuple[str, ...], unusable_mounts, _MOUNT_TIMEOUT)
    answers = context.run("checking mounts", [gaps_job, mounts_job], at_once=2)
    gaps, mounts = answers[gaps_job], answers[mounts_job]
    if isinstance(gaps, Unknown):
        return StackSample(read_failures=[gaps])
    if not mounts:
        sample = _read(context, StackSample(gaps), everything=False)
        shares = share_of_installs_by_gap(sample.modules).values()
        if not any(abs(share - 0.5) < _MARGIN_AROUND_HALF for share in shares):
            return sample
    # Any single module may be on a failed mount. And a share close to half must be counted exactly.
    failed = () if isinstance(mounts, Unknown) else mounts
    return _read(context, StackSample(gaps, failed_mounts=failed), everything=True)


def share_of_installs_by_gap(modules: Sequence[Sampled]) -> dict[str, float]:
    """Returns the share of the installs below each unusable folder, among those that modulefiles name."""
    total = sum(sampled.weight for sampled in modules if sampled.module.install)
    shares: dict[str, float] = defaultdict(float)
    for sampled in modules:
        if gap := sampled.module.gap:
            shares[gap.point] += sampled.weight / total
    return shares


def levels_of(modules: Sequence[Sampled]) -> dict[str, Sampled]:
    """Returns the folders that these modules open, each with the first module that opens it."""
    levels: dict[str, Sampled] = {}
    for sampled in modules:
        for folder in sampled.module.file.hints.levels:
            levels.setdefault(folder, sampled)
    return levels


def _read(context: Context, sample: StackSample, *, everything: bool) -> StackSample:
    """Reads modulefiles level by level, and adds them to the sample."""
    seen = {gap.folder for gap in sample.gaps}
    levels = {folder: _Level() for folder in context.session.modulepath if folder not in seen}
    size = sys.maxsize if everything else _SAMPLE_SIZE
    while levels:
        found = _read_folders(context, levels, size, sample.read_failures)
        sample.modules.extend(found)
        seen.update(levels)
        opened = {folder: opener for folder, opener in levels_of(found).items() if folder not in seen}
        chosen = list(opened) if everything else evenly_spread(list(opened), _MAX_LEVELS)
        levels = {}
        for folder in chosen:
            opener = opened[folder]
            levels[folder] = _Level(opener.load_order, opener.weight * len(opened) / len(chosen))
        size = size if everything else _SAMPLE_SIZE // 4
    return sample


@dataclass(frozen=True)
class _Level:
    """The parents that open a sampled folder, and how many folders it represents."""

    parents: Parents = ()
    weight: float = 1.0


def _read_folders(
    context: Context, levels: dict[str, _Level], size: int, read_failures: list[Unknown]
) -> list[Sampled]:
    """Reads about `size` modulefiles of each folder. Adds to `read_failures` if one gives no answer."""
    read = partial(sample_tree, size=size, lua=context.session.is_lmod)
    jobs = {folder: context.job(tuple[SampledModule, ...], partial(read, folder)) for folder in levels}
    found = []
    for folder, modules in context.run_by_key("sampling modules", jobs).items():
        level = levels[folder]
        if isinstance(modules, Unknown):
            read_failures.append(Unknown(modules.cause, f"{folder}: {modules.message}"))
        else:
            for module in modules:
                if not (is_bundled(module.name) or context.plan.why_module_is_skipped(module.name)):
                    found.append(Sampled(module, level.parents, level.weight * module.weight))
    return found


def load_modules(modules: Sequence[ModuleFacts], context: Context) -> tuple[ModuleFacts, ...]:
    """Loads the modules plainly, inspects their installs, and returns them with both results."""
    jobs = {module: plain_load_job(context, module.load_order) for module in modules}
    loads = context.run_by_key("loading modules", jobs)
    stack = Stack(tuple(replace(module, load=load) for module, load in loads.items()))
    return with_installs(context, stack, has_driver=False).modules
