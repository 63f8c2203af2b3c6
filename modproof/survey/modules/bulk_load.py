"""Loads many modules, by the fast path if a sample shows that it gives the right results.

A plain load starts the module system again for each command, as a user's shell does. The fast path starts
Lmod once, as a server, and forks it for each module.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from modproof.observe.modules.inputs import Inputs
from modproof.observe.modules.lmod_server import LmodServers, PlainLoadNeeded
from modproof.observe.modules.load import Load
from modproof.observe.modules.load_orders import Order, VersionsOf
from modproof.observe.modules.loader import Loader, load
from modproof.observe.modules.replay import Replayer
from modproof.results.module_id import ModuleId
from modproof.survey.context import Context
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.workers import Job, Unknown

_MIN_MODULES_FOR_SERVER = 20
_SAMPLE_OF_EACH_FAILURE = 2
_IDEAL_SAMPLE_DEPTH = 25
Loads = dict[ModuleId, "Load | Unknown"]
_FastLoads = Mapping[ModuleFacts, Load]


def plain_load_job(context: Context, names: Sequence[str], *, whole_env: bool = False) -> Job[Load]:
    """Returns a job that loads these modules plainly, as a user's shell does."""
    return context.job(Load, partial(load, context.session, names, whole_env=whole_env), 2)


def load_jobs(context: Context, orders: Iterable[Order], *, fast: bool) -> dict[Order, Job[Load]]:
    """Returns a job for each load order. Pass `fast` only if the fast path was verified on this stack."""
    work = order_loader(context, fast=fast)
    return {order: context.job(Load, partial(work, order), 2) for order in orders}


def order_loader(context: Context, *, fast: bool, whole_env: bool = False) -> Callable[[Order], Load]:
    """Returns a function that loads modules in the given order. Call that function in a worker."""
    session = context.session
    if not (fast and session.is_lmod):
        return partial(load, session, whole_env=whole_env)
    loader = Loader(session, LmodServers(session).run)

    def work(order: Order) -> Load:
        try:
            return loader.load(order, whole_env=whole_env)
        except PlainLoadNeeded:
            return load(session, order, whole_env=whole_env)

    return work


class BulkLoader:
    """Loads batches of modules. Stops using the fast path if a clean load differs from a plain load."""

    def __init__(self, context: Context, versions_of: VersionsOf, *, is_for_reuse: bool) -> None:
        self._context = context
        self._versions_of = versions_of
        self._is_for_reuse = is_for_reuse
        self._replayer = Replayer(context.session)
        self._loaded_fast: list[ModuleFacts] = []
        self._confirmed: set[object] = set()  # The kinds of clean load on which both paths have agreed.
        self.plain_because = ""  # Why the fast path is not in use; empty while it is.
        if context.plan.options.plain_loads:
            self.plain_because = "asked for"
        elif not context.session.is_lmod:
            self.plain_because = "not Lmod"

    @property
    def fast_loads(self) -> int:
        """How many of the loads so far came from the fast path."""
        return len(self._loaded_fast)

    def load(self, modules: Sequence[ModuleFacts], *, is_proven: bool = False) -> Loads:
        """Returns the load of each module.

        If the fast path turns out to be wrong, its earlier loads are repeated plainly and returned too.
        `is_proven` means that this run has already compared earlier fast loads with plain ones.
        """
        # This order lets a worker keep its Lmod server.
        modules = sorted(modules, key=lambda module: module.parents)
        is_small = len(modules) < _MIN_MODULES_FOR_SERVER
        if self.plain_because or (is_small and not self._is_for_reuse):
            return self.load_plainly("loading modules", modules)
        fast, refusal = self._fast_loads(modules)
        if modules and not fast:
            self.plain_because = f"the fast path cannot serve this Lmod: {refusal}"
        sample = self._sample(fast)
        if is_proven and is_small:
            sample = [module for module in sample if not fast[module].clean]
        unserved = [module for module in modules if module not in fast]
        plain = self.load_plainly("confirming", [*sample, *unserved])
        return self._reconcile(fast, plain, sample)

    def _reconcile(self, fast: _FastLoads, plain: Loads, sample: Sequence[ModuleFacts]) -> Loads:
        """Compares the fast and the plain loads of the sample, and returns the loads that can be trusted."""
        differing = [module for module in sample if not _agree(fast[module], plain[module.id])]
        for module in differing:
            if fast[module].clean:
                self.plain_because = f"the fast path differed on {module.name}"
                return {**plain, **self._repeat_all_fast_loads(fast, sample)}
        if differing:
            # One failure differed, so no failure counts unless a plain load has it too.
            unproven = [module for module in fast if not fast[module].clean and module.id not in plain]
            plain = {**plain, **self.load_plainly("confirming", unproven)}
        loads = dict(plain)
        for module, result in fast.items():
            if _agree(result, plain.get(module.id, result)):
                self._loaded_fast.append(module)
                loads[module.id] = result
        return loads

    def _repeat_all_fast_loads(self, fast: _FastLoads, sample: Sequence[ModuleFacts]) -> Loads:
        """Repeats the fast loads of this batch and of all earlier ones plainly, except for the sample."""
        unproven = [*self._loaded_fast, *(module for module in fast if module not in sample)]
        self._loaded_fast = []
        return self.load_plainly("loading modules plainly", unproven)

    def load_plainly(self, label: str, modules: Sequence[ModuleFacts]) -> Loads:
        """Returns the load of each module. The module system starts again for each command."""
        loader = Loader(self._context.session, versions_of=self._versions_of)
        return self._context.run_by_key(label, {module.id: self._job(loader, module) for module in modules})

    def _job(self, loader: Loader, module: ModuleFacts) -> Job[Load]:
        """Returns a job that loads the module. If the fast path refuses, `asked` is empty in the result."""

        def work() -> Load:
            try:
                result = loader.examine(module.load_order)
            except PlainLoadNeeded as refusal:
                return Load((), said=str(refusal))
            if self._is_for_reuse:
                return replace(result, inputs=self._replayer.with_answers(result.inputs))
            varies = "" if result.inputs.is_deterministic else "it is not steady"
            return replace(result, inputs=Inputs(varies=varies))

        return self._context.job(Load, work, 2)

    def _fast_loads(self, modules: Sequence[ModuleFacts]) -> tuple[dict[ModuleFacts, Load], str]:
        """Returns the loads that the fast path finished, and the reason why it refused others."""
        session = self._context.session
        loader = Loader(session, LmodServers(session).run, self._versions_of)
        answers = self._context.run_by_key(
            "loading modules", {module: self._job(loader, module) for module in modules}
        )
        served, refusal = {}, "it gave no answer"
        for module, result in answers.items():
            if isinstance(result, Load) and not result.asked:
                refusal = result.said
            elif isinstance(result, Load) and not result.timed_out:
                served[module] = result
        return served, refusal

    def _sample(self, loads: _FastLoads) -> list[ModuleFacts]:
        """Chooses the fast loads to repeat plainly, as those most likely to show a difference.

        These are one deep load of each new kind of clean load, and a few of each kind of failure.
        """
        best, failures = {}, defaultdict(list)
        best_last = sorted(
            loads.items(),
            key=lambda pair: (pair[1].inputs.is_deterministic, -_distance_from_ideal_depth(pair[1])),
        )
        for module, result in best_last:
            if result.clean:
                is_lua = module.file.path.endswith(".lua")
                best[is_lua, len(result.asked) > 1, module.hidden, bool(result.opened)] = module
            else:
                failures[result.kind].append(module)
        sample = [module for kind, module in best.items() if kind not in self._confirmed]
        self._confirmed.update(best)
        for same_kind in failures.values():
            sample += same_kind[-_SAMPLE_OF_EACH_FAILURE:]
        return sample


def _distance_from_ideal_depth(result: Load) -> int:
    """Returns how far the number of loaded modules is from the best number for a sample.

    The time of a plain load is quadratic in its dependencies, and a load with a few dozen shows as much as a
    deeper one.
    """
    return abs(len(result.loaded) - _IDEAL_SAMPLE_DEPTH)


def _agree(fast: Load, plain: Load | Unknown) -> bool:
    return fast is plain or (isinstance(plain, Load) and fast.agrees_with(plain))
