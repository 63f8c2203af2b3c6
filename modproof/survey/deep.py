"""--deep: loads each module again, works out what to run, and runs that inside the fence."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from modproof.observe.installs.linking import Linker
from modproof.observe.running.agenda import Agenda, Software, agenda_for
from modproof.observe.running.runner import Runner
from modproof.observe.running.system_tools import BrokenTool, broken_system_tools
from modproof.observe.running.trial import Outcome, Trial
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.survey.bulk_load import order_loader
from modproof.survey.context import Context
from modproof.survey.deep_facts import DeepFacts, PlugIns, SystemTools, Tried
from modproof.survey.installs import footprint_of
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.stack import Stack
from modproof.system.fence.fence import MAX_MEMORY, Fence, best_fence
from modproof.system.workers import Unknown

_BATCH = 250  # Modules whose whole environments are held at once.
_MAX_AT_ONCE = 8


def survey_deep(context: Context, stack: Stack, *, has_driver: bool) -> DeepFacts:
    """Tries the software of each selected module that is there."""
    if not context.plan.is_deep:
        return DeepFacts()
    scratch = context.session.scratch
    writable = context.one(str, partial(tempfile.mkdtemp, prefix="", dir=scratch.tmp))
    if isinstance(writable, Unknown):
        return DeepFacts(writable)
    fence = best_fence(writable, scratch.home, context.pool, context.plan.account, context.session.timeout)
    # A trial of the fence that the deadline cut short would leave a weaker one.
    if why := context.pool.budget.why_over():
        return DeepFacts(Unknown(Cause.NOT_REACHED, why))
    run = _DeepRun(context, stack, fence, has_driver)
    modules = [module for module in stack.wanted if module.selected and module.is_present]
    modules.sort(key=lambda module: len(module.dependencies))
    for start in range(0, len(modules), _BATCH):
        run.try_batch(modules[start : start + _BATCH])
    return run.facts


class _DeepRun:
    def __init__(self, context: Context, stack: Stack, fence: Fence, has_driver: bool) -> None:
        self.context = context
        self.stack = stack
        self.has_driver = has_driver
        self.facts = DeepFacts(fence)
        self.runner = Runner(fence, context.session.timeout)
        self.load = order_loader(context, fast=bool(stack.fast_loads), whole_env=True)
        self.first_with: dict[str, ModuleFacts] = {}  # By a trial's `same_for`.
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        size = max(1, min(context.pool.size, _MAX_AT_ONCE, memory // (2 * MAX_MEMORY)))
        self.fenced = replace(
            context, pool=fence.workers(replace(context.pool, size=size), context.plan.account)
        )

    def try_batch(self, modules: Sequence[ModuleFacts]) -> None:
        # Loads stay outside the fence, since a site's hook may log each one.
        jobs = {module: self.context.job(Agenda, partial(self.agenda_of, module), 3) for module in modules}
        agendas = {}
        for module, agenda in self.context.run_by_key("finding what to run", jobs).items():
            if isinstance(agenda, Unknown):
                self.note(module, Check.SANITY_COMMANDS, unknown=agenda)
                continue
            agendas[module] = agenda
            if agenda.not_replayed:
                self.note(module, Check.SANITY_COMMANDS, not_replayed=agenda.not_replayed)
            if agenda.plug_ins.count or agenda.missing_plug_in_folders:
                self.facts.plug_ins.append(PlugIns(module, agenda.plug_ins, agenda.missing_plug_in_folders))
        self.run_trials(agendas)
        if not self.context.plan.skips.why(Check.SYSTEM_TOOLS):
            self.run_system_tools(agendas)

    def agenda_of(self, module: ModuleFacts) -> Agenda:
        """Runs in a worker."""
        session = self.context.session
        load = self.load(module.working_order)
        if not load.succeeded:
            raise LookupError("it loaded once, and not a second time")
        own = footprint_of(module, module.loaded or load, self.stack, session).with_a_true_root()
        other_roots, library_path = [], list(own.library_path)
        for other in self.stack.dependencies_of(module):
            is_tried_itself = other.selected and not other.left_alone_because
            if other.loaded and other.loaded.root and is_tried_itself:
                other_roots.append(other.loaded.root)
            elif other.loaded:
                theirs = footprint_of(other, other.loaded, self.stack, session)
                other_roots += [*theirs.likely_roots, *theirs.leads]
                library_path += () if is_tried_itself else theirs.library_path
        install = module.seen_install
        broken = tuple(trouble.program for trouble in (*install.start_troubles, *install.notes))
        software = Software(
            module.package, own, tuple(other_roots), tuple(library_path), broken, module.settings.replay
        )
        before = session.login_env if load.after_login else session.env
        return agenda_for(software, Linker(load.env, self.has_driver, session.timeout), before, self.runner.fence)

    def run_trials(self, agendas: dict[ModuleFacts, Agenda]) -> None:
        jobs, sharing = {}, []
        for module, agenda in agendas.items():
            for trial in agenda.trials:
                if self.context.plan.skips.why(trial.check):
                    continue
                if why := self.why_not(module, agenda, trial):
                    self.note(module, trial.check, Outcome(trial, not_judged=why))
                elif trial.same_for and self.first_with.setdefault(trial.same_for, module) is not module:
                    sharing.append((module, trial))
                else:
                    jobs[module, trial] = self.context.job(
                        Outcome, partial(self.runner.attempt, trial, agenda.env)
                    )
        for (module, trial), outcome in self.fenced.run_by_key("running software", jobs).items():
            if isinstance(outcome, Unknown):
                self.note(module, trial.check, unknown=outcome)
            else:
                self.note(module, trial.check, outcome)
        for module, trial in sharing:
            first = self.facts.tried[trial.check][self.first_with[trial.same_for]]
            self.facts.tried[trial.check][module] = replace(first, module=module, shared_with=first.module)

    def run_system_tools(self, agendas: dict[ModuleFacts, Agenda]) -> None:
        jobs = {}
        for module, agenda in agendas.items():
            if agenda.may_harm_system_tools and module.settings.deep is False:
                self.facts.system_tools.append(SystemTools(module, (), "the site file leaves it alone"))
            elif agenda.may_harm_system_tools:
                work = partial(broken_system_tools, self.runner, agenda.env, self.context.session.env)
                jobs[module] = self.context.job(tuple[BrokenTool, ...], work)
        for module, broken in self.fenced.run_by_key("running system tools", jobs).items():
            self.facts.system_tools.append(SystemTools(module, broken))

    def why_not(self, module: ModuleFacts, agenda: Agenda, trial: Trial) -> str:
        fence = self.runner.fence
        if module.settings.deep is False:
            return "the site file leaves it alone"
        if agenda.why_unprotected:
            return agenda.why_unprotected
        if agenda.licence_setting and not module.settings.deep:
            return f"{agenda.licence_setting} names a licence server; 'deep: true' for the module runs it"
        if trial.check == Check.MAIN_PROGRAM and not (fence.stops_writes and fence.stops_the_network):
            return "a program that nothing vouches for runs only inside a whole fence"
        return trial.left_out

    def note(
        self,
        module: ModuleFacts,
        check: str,
        *outcomes: Outcome,
        unknown: Unknown | None = None,
        not_replayed: tuple[str, ...] = (),
    ) -> None:
        by_module = self.facts.tried.setdefault(check, {})
        so_far = by_module.get(module, Tried(module))
        by_module[module] = Tried(
            module,
            (*so_far.outcomes, *outcomes),
            so_far.unknown or unknown,
            so_far.not_replayed or not_replayed,
        )
