"""Runs --deep: loads each module again, works out what to run, and runs it inside the sandbox."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from modproof.config import inventory
from modproof.observe.installs.software.linking import Linker
from modproof.observe.running.agenda import Agenda, Software, agenda_for
from modproof.observe.running.requirements import compare_requirements
from modproof.observe.running.runner import Runner
from modproof.observe.running.system_tools import BrokenTool, broken_system_tools
from modproof.observe.running.trial import Outcome, Trial
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.schedulers.job_steps import Srun, current_job
from modproof.survey.context import Context
from modproof.survey.deep.deep_facts import DeepFacts, MpiUnderSlurm, PlugIns, SystemTools, TrialResults
from modproof.survey.deep.gpu_uses import GpuUses
from modproof.survey.deep.mpi_under_slurm import launch_in_the_job, srun_of_this_node
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.installs.inspecting import footprint_of
from modproof.survey.modules.bulk_load import order_loader
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.sandbox.namespaces import entries_of
from modproof.system.sandbox.sandbox import MAX_MEMORY, Sandbox, best_sandbox
from modproof.system.workers import Unknown

_BATCH = 250  # How many modules have their whole environment in memory at once.
_MAX_AT_ONCE = 8
_Agendas = Mapping[ModuleFacts, Agenda]
_Planned = tuple[ModuleFacts, Trial]


def survey_deep(context: Context, stack: Stack, gpus: NodeGpus, gpu_uses: Callable[[], GpuUses]) -> DeepFacts:
    """Tries the software of each selected module that loads and has its install."""
    scratch = context.session.scratch
    writable = context.one(str, partial(tempfile.mkdtemp, prefix="", dir=scratch.tmp))
    if isinstance(writable, Unknown):
        return DeepFacts(writable)
    sandbox = best_sandbox(
        writable, scratch.home, context.pool, context.plan.account, context.session.timeout
    )
    # If the deadline interrupted the test of a sandbox, `best_sandbox` may have chosen a weaker one.
    if why := context.pool.budget.stop_reason():
        return DeepFacts(Unknown(Cause.NOT_REACHED, why))
    run = _DeepRun(context, stack, sandbox, gpus, gpu_uses)
    modules = [module for module in stack.wanted if module.selected and module.is_present]
    modules.sort(key=lambda module: len(module.dependencies))
    for start in range(0, len(modules), _BATCH):
        run.try_batch(modules[start : start + _BATCH])
    return run.facts


class _DeepRun:
    """Runs the trials batch by batch, and collects the results in `facts`."""

    def __init__(
        self,
        context: Context,
        stack: Stack,
        sandbox: Sandbox,
        gpus: NodeGpus,
        gpu_uses: Callable[[], GpuUses],
    ) -> None:
        self.context = context
        self.stack = stack
        self.sandbox = sandbox
        self.has_driver = bool(gpus.usable)
        self.gpu_uses = gpu_uses
        self.uses = {
            check: uses for check, uses in inventory.uses().items() if gpus.all or check != Check.GPU_USE
        }
        self.facts = DeepFacts(sandbox)
        self.runner = Runner(sandbox, context.session.timeout)
        self.load = order_loader(context, fast=bool(stack.fast_loads), whole_env=True)
        # The module for which a shared trial runs, by the trial's `sharing_key`.
        self.first_module_with: dict[str, ModuleFacts] = {}

    def try_batch(self, modules: Sequence[ModuleFacts]) -> None:
        agendas = self.find_agendas(modules)
        self.sandbox = replace(self.sandbox, kept_in_tmp=_needed_in_tmp(agendas))
        self.run_trials(agendas)
        self.compare_requirements(agendas)
        self.run_system_tools(agendas)
        for module, agenda in agendas.items():
            self.run_mpi_under_slurm(module, agenda)

    def find_agendas(self, modules: Sequence[ModuleFacts]) -> _Agendas:
        """Returns what to run for each module.

        Records the plug-ins and the commands that are not replayed.
        """
        # Loads stay outside the sandbox, since a site's hook may log each one.
        jobs = {module: self.context.job(Agenda, partial(self.agenda_of, module), 3) for module in modules}
        agendas = {}
        for module, agenda in self.context.run_by_key("finding what to run", jobs).items():
            if isinstance(agenda, Unknown):
                self.record(module, Check.SANITY_COMMANDS, agenda)
                continue
            agendas[module] = agenda
            if agenda.not_replayed:
                tried = TrialResults(module, not_replayed=agenda.not_replayed)
                self.facts.tried.setdefault(Check.SANITY_COMMANDS, {})[module] = tried
            if agenda.plug_ins.count or agenda.missing_plug_in_folders:
                self.facts.plug_ins.append(PlugIns(module, agenda.plug_ins, agenda.missing_plug_in_folders))
        return agendas

    def agenda_of(self, module: ModuleFacts) -> Agenda:
        """Loads the module again, and works out what to run. This runs in a worker."""
        session = self.context.session
        load = self.load(module.working_order)
        if not load.succeeded:
            raise LookupError("it loaded once, and not a second time")
        own = footprint_of(module, module.loaded or load, self.stack, session).without_false_root()
        other_roots, library_path = [], list(own.library_path)
        for other in self.stack.dependencies_of(module):
            is_tried_itself = other.selected and not other.why_skipped
            if other.loaded and other.loaded.root and is_tried_itself:
                other_roots.append(other.loaded.root)
            elif other.loaded:
                footprint = footprint_of(other, other.loaded, self.stack, session)
                other_roots += [*footprint.likely_roots, *footprint.other_folders]
                if not is_tried_itself:
                    library_path += footprint.library_path
        install = module.seen_install
        software = Software(
            package=module.package,
            own=own,
            other_roots=tuple(other_roots),
            library_path=tuple(library_path),
            broken=tuple(trouble.program for trouble in (*install.start_troubles, *install.notes)),
            allowed=module.settings.replay,
            containers=install.named.containers,
        )
        before = session.login_env if load.after_login else session.env
        linker = Linker(load.env, self.has_driver, session.timeout)
        return agenda_for(software, linker, before, self.uses, self.sandbox)

    def run_trials(self, agendas: _Agendas) -> None:
        """Runs the trials: plain ones, then containers, then GPU uses. A shared trial runs only once."""
        plain, in_containers, on_gpus, sharing = [], [], [], []
        for module, agenda in agendas.items():
            for trial in agenda.trials:
                if not self.may_run(module, agenda, trial):
                    continue
                if (
                    trial.sharing_key
                    and self.first_module_with.setdefault(trial.sharing_key, module) is not module
                ):
                    sharing.append((module, trial))
                elif trial.check == Check.GPU_USE:
                    on_gpus.append((module, trial))
                elif agenda.starts_containers:
                    in_containers.append((module, trial))
                else:
                    plain.append((module, trial))
        self.run_in_parallel(plain, agendas, self.sandbox)
        self.run_in_parallel(in_containers, agendas, self.sandbox.for_containers())
        for module, trial in on_gpus:
            for answer in self.gpu_uses().attempt(module, trial, agendas[module].env, self.sandbox):
                self.record(module, trial.check, answer)
        for module, trial in sharing:
            first = self.facts.tried[trial.check][self.first_module_with[trial.sharing_key]]
            self.facts.tried[trial.check][module] = replace(first, module=module, shared_with=first.module)

    def run_in_parallel(self, planned: Sequence[_Planned], agendas: _Agendas, sandbox: Sandbox) -> None:
        """Runs the trials in this sandbox, and records their outcomes.

        If one trial used up the processes, the others that did not pass run again. A trial that needs mounts
        runs again in the sandbox for containers.
        """
        attempt, sandboxed = replace(self.runner, sandbox=sandbox).attempt, self.context_inside(sandbox)
        jobs = {
            (module, trial): self.context.job(Outcome, partial(attempt, trial, agendas[module].env))
            for module, trial in planned
        }
        answers = sandboxed.run_by_key("running software", jobs)
        outcomes = {key: answer for key, answer in answers.items() if isinstance(answer, Outcome)}
        if any(outcome.starved_others for outcome in outcomes.values()):
            again = {
                key: jobs[key] for key, each in outcomes.items() if not (each.passed or each.starved_others)
            }
            answers.update(sandboxed.run_by_key("running software again", again))
        can_allow_mounts = sandbox.for_containers() != sandbox
        containers = [key for key, outcome in outcomes.items() if outcome.needs_mounts and can_allow_mounts]
        for (module, trial), answer in answers.items():
            if (module, trial) not in containers:
                self.record(module, trial.check, answer)
        if containers:
            self.run_in_parallel(containers, agendas, sandbox.for_containers())

    def compare_requirements(self, agendas: _Agendas) -> None:
        """Checks that the requirements of each module's Python packages are met."""
        jobs = {}
        for module, agenda in agendas.items():
            for declared in agenda.requirements:
                trials = map(declared.trial_for, declared.distributions)
                if [trial for trial in trials if self.may_run(module, agenda, trial)]:
                    work = partial(compare_requirements, declared, self.runner, agenda.env)
                    jobs[module, declared] = self.context.job(tuple[Outcome, ...], work)
        answers = self.context_inside(self.sandbox).run_by_key("comparing requirements", jobs)
        for (module, _), outcomes in answers.items():
            self.record(module, Check.PYTHON_REQUIREMENTS, outcomes)

    def run_system_tools(self, agendas: _Agendas) -> None:
        """Runs the tools of the operating system with each module that may break them."""
        jobs = {}
        for module, agenda in agendas.items():
            if not agenda.may_break_system_tools or self.context.plan.skips.why(Check.SYSTEM_TOOLS):
                continue
            if why := _why_skipped(module, agenda):
                self.facts.system_tools.append(SystemTools(module, (), why))
            else:
                work = partial(broken_system_tools, self.runner, agenda.env, self.context.session.env)
                jobs[module] = self.context.job(tuple[BrokenTool, ...], work)
        for module, broken in (
            self.context_inside(self.sandbox).run_by_key("running system tools", jobs).items()
        ):
            self.facts.system_tools.append(SystemTools(module, broken))

    def run_mpi_under_slurm(self, module: ModuleFacts, agenda: Agenda) -> None:
        """Records the PMI interfaces of an MPI and of srun. Inside a job, starts the MPI across its nodes."""
        if not (agenda.mpi and self.srun):
            return
        job = current_job(os.environ)
        self.facts.mpis[module] = MpiUnderSlurm(
            agenda.mpi.interfaces, self.srun.mpi_plug_ins, job.nodes if job else 0
        )
        if not self.context.plan.skips.why(Check.MPI_JOB):
            on_this_node = self.facts.tried[Check.MPI_RANKS][module].outcomes
            was_built = any(outcome.was_built for outcome in on_this_node)
            outcomes = launch_in_the_job(
                self.context, job, self.srun, agenda.mpi, agenda.env, was_built=was_built
            )
            self.record(module, Check.MPI_JOB, outcomes)

    @cached_property
    def srun(self) -> Srun | None:
        return srun_of_this_node(self.context)

    def context_inside(self, sandbox: Sandbox) -> Context:
        """Returns a context whose workers run inside this sandbox. The node's memory limits their number."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        size = max(1, min(self.context.pool.size, _MAX_AT_ONCE, memory // (2 * MAX_MEMORY)))
        pool = sandbox.workers(replace(self.context.pool, size=size), self.context.plan.account)
        return replace(self.context, pool=pool)

    def may_run(self, module: ModuleFacts, agenda: Agenda, trial: Trial) -> bool:
        """Returns whether the trial may run. If not, records why, unless the whole check is skipped."""
        if self.context.plan.skips.why(trial.check):
            return False
        why = _why_skipped(module, agenda)
        if agenda.licence_setting and not (why or module.settings.deep):
            why = f"{agenda.licence_setting} names a licence server; 'deep: true' for the module runs it"
        is_fully_isolated = (
            self.sandbox.stops_writes and self.sandbox.stops_the_network and self.sandbox.stops_signals
        )
        if trial.check == Check.MAIN_PROGRAM and not (why or is_fully_isolated):
            why = "an unknown program runs only in a sandbox that blocks writes, the network and signals"
        if why := why or trial.left_out:
            self.record(module, trial.check, Outcome(trial, not_judged=why))
        return not why

    def record(
        self, module: ModuleFacts, check: str, answer: Outcome | tuple[Outcome, ...] | Unknown
    ) -> None:
        """Adds outcomes, or the reason why there are none, to the module's results for a check."""
        by_module = self.facts.tried.setdefault(check, {})
        tried = by_module.get(module, TrialResults(module))
        if isinstance(answer, Unknown):
            by_module[module] = replace(tried, unknown=tried.unknown or answer)
        else:
            outcomes = answer if isinstance(answer, tuple) else (answer,)
            by_module[module] = replace(tried, outcomes=(*tried.outcomes, *outcomes))


def _needed_in_tmp(agendas: _Agendas) -> frozenset[str]:
    """Returns the entries of the node's /tmp that these modules need.

    The sandbox has its own /tmp, but a stack that is being tested may be installed in the node's /tmp.
    """
    names: set[str] = set()
    for module, agenda in agendas.items():
        install = module.seen_install
        paths = (*install.roots, *install.links.values(), *install.borrowed, *install.named.started)
        names |= entries_of("/tmp", [*agenda.env.values(), *paths, *install.named.containers])
    return frozenset(names)


def _why_skipped(module: ModuleFacts, agenda: Agenda) -> str:
    return (
        "the site file has `deep: false` for it" if module.settings.deep is False else agenda.why_unprotected
    )
