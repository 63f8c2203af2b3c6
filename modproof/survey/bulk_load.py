"""Loads many modules: by the fast path where it proves itself, and otherwise plainly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from modproof.observe.modules.lmod_server import LmodServer, Unserved
from modproof.observe.modules.load import Load, load
from modproof.survey.context import Context
from modproof.survey.module_facts import ModuleFacts
from modproof.system.workers import Job

_WORTH_A_SERVER = 20


class Loader:
    def __init__(self, context: Context) -> None:
        self.context = context
        # Why the fast path is not in use; empty while it is.
        self.plain_because = ""
        if context.plan.options.plain_loads:
            self.plain_because = "asked for"
        elif not context.session.is_lmod:
            self.plain_because = "not Lmod"
        self.fast_loads: list[ModuleFacts] = []

    def load(self, entries: Sequence[ModuleFacts]) -> None:
        if self.plain_because or len(entries) < _WORTH_A_SERVER:
            self._plainly("loading modules", entries)
            return
        ask = partial(self._ask, LmodServer(self.context.session))
        jobs = [self.context.job(Load, partial(ask, entry.load_order), 2) for entry in entries]
        self.context.run("loading modules", jobs)
        clean = {
            entry: job.answer
            for entry, job in zip(entries, jobs)
            if isinstance(job.answer, Load) and job.answer.clean
        }
        sample = _sample(clean)
        self._plainly("confirming", [*sample, *(entry for entry in entries if entry not in clean)])
        differing = [entry.name for entry in sample if entry.load != clean[entry]]
        if sample and not differing:
            for entry, answer in clean.items():
                entry.load = answer
            self.fast_loads += clean
            return
        self.plain_because = (
            f"the fast path differed on {differing[0]}"
            if differing
            else "the fast path cannot serve this Lmod"
        )
        unproven, self.fast_loads = [*self.fast_loads, *(entry for entry in clean if entry not in sample)], []
        self._plainly("loading modules plainly", unproven)

    def plain_job(self, names: Sequence[str], *, whole_env: bool = False) -> Job[Load]:
        return self.context.job(Load, partial(load, self.context.session, names, whole_env=whole_env), 2)

    def _plainly(self, label: str, entries: Sequence[ModuleFacts]) -> None:
        jobs = [self.plain_job(entry.load_order) for entry in entries]
        self.context.run(label, jobs)
        for entry, job in zip(entries, jobs):
            entry.load = job.answer

    def _ask(self, server: LmodServer, names: tuple[str, ...]) -> Load:
        try:
            return load(self.context.session, names, server.ask)
        except Unserved:
            return Load(names, status=1)


def _sample(clean: dict[ModuleFacts, Load]) -> list[ModuleFacts]:
    """The loads most likely to show a difference: the deepest of each kind, and both ends."""
    steady = [entry for entry in clean if not entry.file.hints.asks_the_machine] or list(clean)
    deepest = {
        (
            entry.file.path.endswith(".lua"),
            bool(entry.parents),
            entry.hidden,
            entry.file.hints.extends_path,
        ): entry
        for entry in sorted(steady, key=lambda entry: len(clean[entry].loaded))
    }
    return list(dict.fromkeys([*deepest.values(), *steady[:1], *steady[-1:]]))
