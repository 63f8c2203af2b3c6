"""Loads many modules: by the fast path where a sample shows that it is right, and otherwise plainly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from modproof.observe.modules.lmod_server import LmodServer, Unserved
from modproof.observe.modules.load import Load, load
from modproof.survey.context import Context
from modproof.survey.module_facts import ModuleFacts, ModuleId
from modproof.system.workers import Job, Unknown

_MIN_MODULES_FOR_SERVER = 20


def plain_load_job(context: Context, names: Sequence[str], *, whole_env: bool = False) -> Job[Load]:
    """A job that loads these modules by starting the module system anew, as a user's shell does."""
    return context.job(Load, partial(load, context.session, names, whole_env=whole_env), 2)


class BulkLoader:
    """Loads batches of modules, and gives up the fast path for good once it differs from a plain load."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._loaded_fast: list[ModuleFacts] = []
        self.plain_because = ""  # Why the fast path is not in use; empty while it is.
        if context.plan.options.plain_loads:
            self.plain_because = "asked for"
        elif not context.session.is_lmod:
            self.plain_because = "not Lmod"

    @property
    def fast_loads(self) -> int:
        """How many of the loads so far came from the fast path."""
        return len(self._loaded_fast)

    def load(self, modules: Sequence[ModuleFacts]) -> dict[ModuleId, Load | Unknown]:
        """Each module's load. If the fast path is given up, its earlier loads are repeated and returned."""
        if self.plain_because or len(modules) < _MIN_MODULES_FOR_SERVER:
            return self._load_plainly("loading modules", modules)
        fast = self._clean_fast_loads(modules)
        sample = _sample(fast)
        not_clean = [module for module in modules if module not in fast]
        loads = self._load_plainly("confirming", [*sample, *not_clean])
        differing = [module.name for module in sample if loads[module.id] != fast[module]]
        if sample and not differing:
            self._loaded_fast += fast
            loads.update((module.id, fast_load) for module, fast_load in fast.items())
            return loads

        if differing:
            self.plain_because = f"the fast path differed on {differing[0]}"
        else:
            self.plain_because = "the fast path cannot serve this Lmod"
        unproven = [*self._loaded_fast, *(module for module in fast if module not in sample)]
        self._loaded_fast = []
        return {**loads, **self._load_plainly("loading modules plainly", unproven)}

    def _load_plainly(self, label: str, modules: Sequence[ModuleFacts]) -> dict[ModuleId, Load | Unknown]:
        jobs = {module.id: plain_load_job(self._context, module.load_order) for module in modules}
        return self._context.run_by_key(label, jobs)

    def _clean_fast_loads(self, modules: Sequence[ModuleFacts]) -> dict[ModuleFacts, Load]:
        context = self._context
        server = LmodServer(context.session)

        def load_fast(names: tuple[str, ...]) -> Load:
            try:
                return load(context.session, names, server.ask)
            except Unserved:
                return Load(names, status=1)

        jobs = {module: context.job(Load, partial(load_fast, module.load_order), 2) for module in modules}
        answers = context.run_by_key("loading modules", jobs)
        return {module: found for module, found in answers.items() if isinstance(found, Load) and found.clean}


def _sample(loads: Mapping[ModuleFacts, Load]) -> list[ModuleFacts]:
    """The loads most likely to show a difference: the deepest of each kind, the first and the last."""
    steady = [module for module in loads if not module.file.hints.asks_the_machine] or list(loads)
    deepest_by_kind = {}
    for module in sorted(steady, key=lambda module: len(loads[module].loaded)):
        is_lua = module.file.path.endswith(".lua")
        deepest_by_kind[is_lua, bool(module.parents), module.hidden, module.file.hints.extends_path] = module
    return list(dict.fromkeys([*deepest_by_kind.values(), *steady[:1], *steady[-1:]]))
