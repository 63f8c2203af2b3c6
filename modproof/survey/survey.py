"""Provides all facts about a node. Each fact is gathered once, when it is first asked for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

from modproof.base.progress import Progress
from modproof.config.expectations import CounterAccess, CpuProfiling
from modproof.config.plan import Plan
from modproof.observe import host
from modproof.observe.modules.job_script import module_function_problem
from modproof.observe.modules.login import Login
from modproof.observe.modules.login_state import bare_environment
from modproof.observe.modules.open_session import open_session
from modproof.observe.modules.session import Session
from modproof.observe.nvidia.bus import Bus, observe_bus
from modproof.observe.nvidia.health import Health, observe_health
from modproof.observe.nvidia.locks import Locks, observe_locks
from modproof.observe.nvidia.xids import KernelLog, observe_kernel_log
from modproof.results.check_ids import Check
from modproof.survey.context import Context
from modproof.survey.deep.deep_facts import DeepFacts
from modproof.survey.deep.gpu_uses import GpuUses
from modproof.survey.deep.site_commands import CommandRuns, run_commands
from modproof.survey.gpus.bench import BenchRunner
from modproof.survey.gpus.devices import GpuFacts, NodeGpus, survey_gpus
from modproof.survey.gpus.gpu_fits import GpuFits, survey_gpu_fits
from modproof.survey.gpus.idle_gpus import IdleGpus
from modproof.survey.gpus.probes import ProbeResult, run_probes, run_without_modules
from modproof.survey.gpus.profiling_access import counter_access_of, survey_cpu_profiling
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.survey.gpus.toolkits import default_cuda_of, survey_toolkits
from modproof.survey.in_slurm import InSlurm, survey_slurm
from modproof.survey.installs.lost_trees import LostTrees, find_lost_trees
from modproof.survey.installs.module_history import ModuleHistory, survey_module_history
from modproof.survey.installs.walks import Walks, survey_walks
from modproof.survey.modules.defaults import Default, resolve_defaults
from modproof.survey.modules.dependencies import DependencyGraph
from modproof.survey.modules.discovery import survey_stack
from modproof.survey.modules.logins import try_logins
from modproof.survey.modules.previews import with_given_files
from modproof.survey.modules.stack import Stack
from modproof.survey.node_only.sample_lost_trees import find_lost_trees_in_sample
from modproof.survey.node_only.stack_sample import StackSample, sample_stack
from modproof.survey.node_only.toolkit_choice import choose_toolkits
from modproof.system.scratch import scratch_for
from modproof.system.workers import NOT_STARTED, Budget, Pool, Unknown

_MAX_WORKERS = 32  # More workers would only put load on the shared filesystem.


class Survey:
    """The facts that built-in checks judge. A check gets one by naming it as an argument.

    To add a fact, add a cached property. It reads the other facts that it needs from `self`, so the
    order takes care of itself, and it calls its observer through `self.context`:

        @cached_property
        def locks(self) -> Locks | Unknown:
            return self.context.one(Locks, partial(observe_locks, self.session.shared_tmp))
    """

    def __init__(self, context: Context, bus: Bus | Unknown, session_failure: Unknown | None) -> None:
        self.context = context
        self._bus = bus
        self._session_failure = session_failure

    @property
    def plan(self) -> Plan:
        """The command line and the site file."""
        return self.context.plan

    @property
    def session(self) -> Session:
        """The checking user's environment and module command."""
        return self.context.session

    @property
    def session_failure(self) -> Unknown | None:
        """Why the session could not be opened, or None. After a failure, `session` has no module command."""
        return self._session_failure

    @cached_property
    def privileged(self) -> bool:
        """Whether the checking user has rights to read the counters even if ordinary users cannot."""
        return self.plan.account.uid == 0 or (os.geteuid() != 0 and host.has_profiling_privilege())

    @cached_property
    def gpus(self) -> NodeGpus:
        """The GPUs and their driver."""
        return survey_gpus(self.context, self._bus)

    @cached_property
    def in_slurm(self) -> InSlurm | Unknown:
        """The GPUs that Slurm can allocate on this node, and the node's features."""
        return survey_slurm(self.context)

    @cached_property
    def awaiting_fabric(self) -> list[GpuFacts]:
        """The GPUs whose fabric the driver reports as not ready, except those on which a kernel ran."""
        waiting = [gpu for gpu in self.gpus.all if gpu.device and not gpu.device.fabric_ready]
        return [gpu for gpu in waiting if not any(probe.ran and probe.gpu is gpu for probe in self.probes)]

    @cached_property
    def gpu_health(self) -> dict[str, Health] | Unknown:
        """The health of each GPU as the driver reports it, by PCI address."""
        return self.context.one(dict[str, Health], observe_health) if self.gpus.usable else {}

    @cached_property
    def kernel_log(self) -> KernelLog | Unknown:
        """The Xid errors of this boot."""
        return self.context.privileged(KernelLog, observe_kernel_log) if self.gpus.all else KernelLog()

    @cached_property
    def stack(self) -> Stack:
        """Every module, with its load and its install."""
        return survey_stack(self.context, has_driver=bool(self.gpus.usable))

    @cached_property
    def lost_trees(self) -> LostTrees:
        """The software trees that are gone completely, as after a lost mount."""
        return find_lost_trees(self.stack.wanted)

    @cached_property
    def module_history(self) -> ModuleHistory:
        """What each module provided when it was last seen, and what it has lost since then."""
        return survey_module_history(self.context, self.stack)

    @cached_property
    def walks(self) -> Walks:
        """The files that each install has lost, as found by the walks of --deep."""
        return survey_walks(self.context, self.stack)

    @cached_property
    def dependency_graph(self) -> DependencyGraph:
        """What each module needs."""
        return DependencyGraph(self.stack, sticky=self.session.env.get("LOADEDMODULES", "").split(":"))

    @cached_property
    def defaults(self) -> tuple[Default, ...]:
        """The module that each alias, or name without a version, really loads."""
        built_for_other_gpus = [
            fits.module for fits in self.gpu_fits if fits.unsupported_models and fits.elsewhere
        ]
        return resolve_defaults(self.context, self.stack, also=built_for_other_gpus)

    @cached_property
    def gpu_fits(self) -> tuple[GpuFits, ...]:
        """The modules with GPU code, and whether that code suits the GPUs and the driver."""
        return survey_gpu_fits(self.stack, self.gpus, self.plan.site)

    @cached_property
    def toolkits(self) -> tuple[ToolkitFacts, ...]:
        """The modules that supply nvcc or ncu, with the output of those tools."""
        sms = {gpu.sm for gpu in self.gpus.all if gpu.sm}
        return survey_toolkits(self.context, self.stack, self.defaults, sms)

    @cached_property
    def default_cuda(self) -> ToolkitFacts | None:
        """The toolkit that `module load CUDA` gives."""
        return default_cuda_of(self.toolkits)

    @cached_property
    def logins(self) -> dict[str, Login | Unknown]:
        """The result of a real login with each shell, by the shell's name."""
        return try_logins(self.context, self.default_cuda)

    @cached_property
    def job_script_problem(self) -> str | Unknown:
        """Why the `module` function stops a job script under `set -eu`. Empty if it does not."""
        return self.context.one(str, partial(module_function_problem, self.session)) if self.logins else ""

    @cached_property
    def command_runs(self) -> tuple[CommandRuns, ...]:
        """How the site file's commands ended, for each module that has some."""
        return run_commands(self.context, self.stack)

    @cached_property
    def deep(self) -> DeepFacts:
        """How each module's software ran, under --deep."""
        if not self.plan.is_deep:
            return DeepFacts()
        from modproof.survey.deep.deep_run import (
            survey_deep,  # Imported late, to keep the start of other runs fast.
        )

        return survey_deep(self.context, self.stack, self.gpus, self._gpu_uses)

    @cached_property
    def locks(self) -> Locks | Unknown:
        """The profilers' lock files that block other users."""
        return self.context.one(Locks, partial(observe_locks, self.session.shared_tmp))

    @cached_property
    def cpu_profiling(self) -> CpuProfiling | Unknown:
        """Whether users can sample the CPU and read its counters."""
        return survey_cpu_profiling(self.context, self.toolkits, privileged=self.privileged)

    @cached_property
    def probes(self) -> tuple[ProbeResult, ...]:
        """The probe kernel, run and profiled with each toolkit on each GPU."""
        return run_probes(self.context, self.toolkits, self.gpus, self._idle_gpus)

    @cached_property
    def counter_access(self) -> CounterAccess | Unknown | None:
        """Whether users can read the GPU's counters. None if no driver is running."""
        return counter_access_of(self.gpus.counters, self.probes, privileged=self.privileged)

    @cached_property
    def bench(self) -> BenchRunner:
        """The runner for benchmarks. It does not cache figures, since a bad figure is measured again."""
        return BenchRunner(self.context, self.gpus, self.stack, self._idle_gpus)

    def _gpu_uses(self) -> GpuUses:
        return GpuUses(self.context, self.gpus, self._idle_gpus, self.probes, self.gpu_fits)

    @cached_property
    def _idle_gpus(self) -> IdleGpus:
        return IdleGpus(self.context)


class NodeOnlySurvey(Survey):
    """The facts for --node-only. The stack is only sampled, and its only modules are the chosen toolkits."""

    @cached_property
    def stack(self) -> Stack:
        """The chosen toolkits, the unusable module trees, and the names of the sampled modules."""
        return Stack(
            modules=tuple(toolkit.module for toolkit in self.toolkits),
            gaps=self._sample.gaps,
            missing_listings=tuple(self._sample.read_failures),
            sampled=tuple(sampled.module.name for sampled in self._sample.modules),
        )

    @cached_property
    def lost_trees(self) -> LostTrees:
        """The software trees that are gone completely, as far as the sample shows."""
        return find_lost_trees_in_sample(self._sample, self.context)

    @cached_property
    def toolkits(self) -> tuple[ToolkitFacts, ...]:
        """A toolkit for each GPU architecture. None is marked as the default, or has compiled the probe."""
        return choose_toolkits(self.context, self._sample, self.gpus)

    @cached_property
    def probes(self) -> tuple[ProbeResult, ...]:
        """The probe results. On a GPU where no toolkit was tried, the kernel runs with no module."""
        probes = run_probes(self.context, self.toolkits, self.gpus, self._idle_gpus)
        if self.plan.skips.why(Check.KERNEL):
            return probes
        tried = {probe.gpu for probe in probes if probe.run is not NOT_STARTED}
        untried = [gpu for gpu in self.gpus.usable if gpu not in tried]
        with_no_module = [run_without_modules(self.context, gpu, self._idle_gpus) for gpu in untried]
        return (*(probe for probe in probes if probe.toolkit or probe.gpu not in untried), *with_no_module)

    @cached_property
    def _sample(self) -> StackSample:
        return sample_stack(self.context)


@contextmanager
def survey_node(plan: Plan, budget: Budget, progress: Progress) -> Iterator[Survey]:
    """Opens a survey of this node. Its scratch folder is removed at the end of the `with` block."""
    timeout = plan.options.timeout
    pool = Pool(plan.options.jobs or min(host.usable_cpus(), _MAX_WORKERS), plan.account, budget)
    with scratch_for(plan.account) as scratch:
        # The bus is read before anything else runs. A login script, a modulefile or NVML can create
        # the device files, and so hide that they were missing.
        bus = pool.one(Bus, observe_bus, timeout)
        session = pool.one(Session, partial(open_session, plan, scratch, dict(os.environ)), 5 * timeout + 2)
        failure = None
        if isinstance(session, Unknown):
            failure = session
            session = Session({**bare_environment(plan, scratch), "TMPDIR": scratch.tmp}, scratch, timeout)
        kind = NodeOnlySurvey if plan.options.node_only else Survey
        with with_given_files(Context(plan, session, pool, progress)) as context:
            yield kind(context, bus, failure)
