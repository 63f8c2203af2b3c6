"""Chooses a toolkit to profile with for each GPU architecture under --node-only, without a listing."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from modproof.base.versions import natural_key
from modproof.config.inventory import cuda_in_name
from modproof.config.support import Abilities, objection
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.toolkit_search import Candidate, Sign, candidates_by_content, candidates_by_name
from modproof.results.module_id import Parents
from modproof.survey.context import Context
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.probes import objection_to
from modproof.survey.gpus.toolkit_facts import ToolkitFacts, is_declared_a_toolkit, is_toolkit
from modproof.survey.gpus.toolkits import survey_toolkits
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.survey.node_only.stack_sample import Sampled, StackSample, levels_of, load_modules
from modproof.system.workers import Unknown

_MAX_TRIES = 4  # For each GPU architecture, in each search.
_SEARCH_SECONDS = 2.0  # The time for reading modulefiles, if no usual name leads to a toolkit.

_Candidates = dict[ModuleFacts, Sign]


def choose_toolkits(context: Context, sample: StackSample, gpus: NodeGpus) -> tuple[ToolkitFacts, ...]:
    """Returns the newest toolkit that may profile, for each GPU architecture.

    If no toolkit is allowed on a GPU, returns the first one found, so that the report can say why.
    """
    if not (gpus.usable and sample.modules):
        return ()
    toolkit_search = _ToolkitSearch(context, gpus)
    kinds = {gpu.sm: gpu for gpu in gpus.usable}.values()
    for candidates in _searches(context, sample):
        for gpu in kinds:
            toolkit_search.find_one_for(gpu, candidates)
        if all(map(toolkit_search.allowed_on, kinds)):
            break
    if not toolkit_search.found:
        return ()
    return tuple(dict.fromkeys(toolkit_search.allowed_on(gpu) or toolkit_search.found[0] for gpu in kinds))


class _ToolkitSearch:
    """Loads candidates one by one, and keeps those that turn out to supply a working ncu."""

    def __init__(self, context: Context, gpus: NodeGpus) -> None:
        self._context = context
        self._gpus = gpus
        self._tried: set[str] = set()  # The paths of their modulefiles.
        self.found: list[ToolkitFacts] = []

    def allowed_on(self, gpu: GpuFacts) -> ToolkitFacts | None:
        """Returns the first toolkit found that may profile on this GPU, or None."""
        for toolkit in self.found:
            if not objection_to(toolkit, gpu, self._gpus, self._context.plan):
                return toolkit
        return None

    def find_one_for(self, gpu: GpuFacts, candidates: _Candidates) -> None:
        """Tries the few most promising candidates, until one may profile on this GPU."""
        untried = [module for module in candidates if module.file.path not in self._tried]
        untried.sort(key=lambda module: self._rank(module, candidates[module], gpu), reverse=True)
        for module in untried[:_MAX_TRIES]:
            if self.allowed_on(gpu):
                return
            self._tried.add(module.file.path)
            if toolkit := _with_a_usable_ncu(module, self._context):
                self.found.append(toolkit)

    def _rank(self, module: ModuleFacts, sign: Sign, gpu: GpuFacts) -> tuple[object, ...]:
        """Returns a sort key that is highest for the most promising candidate."""
        settings, rules = module.settings, self._context.plan.site.rules
        cuda = settings.cuda or cuda_in_name(module.name)
        is_allowed = not objection(Abilities(cuda), gpu.sm, rules, self._gpus.driver_version)
        if is_declared_a_toolkit(settings):
            sign = Sign.FILES
        return (
            sign is not Sign.NONE,
            is_allowed,
            not settings.known_bad,
            sign is Sign.FILES,
            natural_key(cuda or "0"),
            natural_key(module.name),
        )


def _searches(context: Context, sample: StackSample) -> Iterator[_Candidates]:
    """Yields the candidates of wider and wider searches. Each search runs only when it is asked for."""
    top: dict[str, Parents] = dict.fromkeys(context.session.modulepath, ())
    levels = {folder: opener.load_order for folder, opener in levels_of(sample.modules).items()}
    declared = [
        short_name(name)
        for name, settings in context.plan.site.modules.items()
        if is_declared_a_toolkit(settings)
    ]
    lua = context.session.is_lmod
    by_name = partial(candidates_by_name, packages=list(dict.fromkeys(declared)), lua=lua)
    yield _candidates(context, top, by_name)
    yield _candidates(context, levels, by_name)
    by_content = partial(candidates_by_content, deadline=time.monotonic() + _SEARCH_SECONDS, lua=lua)
    all_levels = {**top, **{tree: levels[tree] for tree in levels if tree not in top}}
    yield _candidates(context, all_levels, by_content)


def _candidates(
    context: Context, trees: dict[str, Parents], search: Callable[[str], tuple[Candidate, ...]]
) -> _Candidates:
    """Runs one search in each tree. Returns the modules found, without skipped ones and repeated names."""
    jobs = {tree: context.job(tuple[Candidate, ...], partial(search, tree)) for tree in trees}
    candidates: _Candidates = {}
    seen = set()
    for tree, found in context.run_by_key("looking for toolkits", jobs).items():
        if isinstance(found, Unknown):
            continue
        for candidate in found:
            name = candidate.module.name
            if name not in seen and not context.plan.why_module_is_skipped(name):
                seen.add(name)
                candidates[Sampled(candidate.module, trees[tree]).facts(context)] = candidate.sign
    return candidates


def _with_a_usable_ncu(module: ModuleFacts, context: Context) -> ToolkitFacts | None:
    """Loads the module, and returns it as a toolkit if it has a usable ncu. Otherwise returns None."""
    contexts = [context]
    if not (module.parents or module.settings.load_first or module.file.hints.mentions):
        contexts.insert(0, _with_a_tree_of_only(module, context))
    for attempt in contexts:
        stack = Stack(load_modules([module], attempt))
        for toolkit in survey_toolkits(attempt, stack, (), sms=None):
            if toolkit.usable_ncu and toolkit.module.is_present:
                return toolkit
        if any(loaded.seen_install.programs and not is_toolkit(loaded) for loaded in stack.modules):
            break  # It works and is not a toolkit, so a load with the whole tree would show nothing more.
    return None


def _with_a_tree_of_only(module: ModuleFacts, context: Context) -> Context:
    """Returns a context whose MODULEPATH is a new tree with only this module.

    That makes the load fast, because Lmod walks all of MODULEPATH for any load.
    """
    tree = context.one(str, partial(_link_into_new_tree, module, context.session.scratch.tmp))
    if isinstance(tree, Unknown):
        return context
    return replace(context, session=replace(context.session, env={**context.session.env, "MODULEPATH": tree}))


def _link_into_new_tree(module: ModuleFacts, parent: str) -> str:
    tree = tempfile.mkdtemp(dir=parent)
    suffix = ".lua" if module.file.path.endswith(".lua") else ""
    os.makedirs(os.path.dirname(f"{tree}/{module.name}"), exist_ok=True)
    os.symlink(module.file.path, f"{tree}/{module.name}{suffix}")
    return tree
