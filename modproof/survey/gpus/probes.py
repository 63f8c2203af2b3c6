"""Runs and then profiles the probe kernel with each toolkit on each GPU, without disturbing users."""

from __future__ import annotations

import signal
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from modproof.config.plan import Plan
from modproof.config.support import Objection, may_run_a_kernel, objection
from modproof.observe.modules.session import Session
from modproof.observe.nvidia import gpu_messages, probe
from modproof.observe.nvidia.locks import locks_per_gpu
from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.check_ids import Check
from modproof.survey.context import Context
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.idle_gpus import IdleGpus
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.system.process import Completed
from modproof.system.workers import NOT_STARTED, Unknown

_MAX_AT_ONCE = 8  # Each probe holds a CUDA context of some 500 MB.
_PLAUSIBLE_INSTRUCTIONS = range(1, 10_000)  # The kernel is a handful of instructions in one warp.
# modproof's own probes can cause these when they run in parallel.
_CAUSES_OF_A_COLLISION = (Cause.COUNTERS_IN_USE, Cause.PROFILE_FAILED, Cause.GPU_BUSY)


@dataclass(frozen=True, eq=False, repr=False)
class ProbeResult:
    """The result of the probe kernel with one toolkit on one GPU.

    The toolkit or the GPU is None if the node has none, so that this is reported too.
    """

    toolkit: ToolkitFacts | None
    gpu: GpuFacts | None
    objection: Objection | None = None  # Why the pair is not expected to profile.
    run: Completed | Unknown = NOT_STARTED
    profile: Completed | Unknown = NOT_STARTED
    dcgm_running: bool = False
    refused_while_idle: bool = False  # CUDA reported the GPU as unavailable twice, though it was idle.
    control: ProbeResult | None = None  # The run with no module, if every toolkit failed on this GPU.
    kernel_may_run: bool = False  # The kernel is expected to run, even if there is an objection to profiling.

    @property
    def kernel_objection(self) -> Objection | None:
        """Why the kernel is not expected to run at all, or None."""
        return None if self.kernel_may_run else self.objection

    @property
    def ran(self) -> bool:
        """Whether the kernel computed the right result."""
        return _computed_right(self.run)

    @property
    def suggests_a_node_fault(self) -> bool:
        """Whether the kernel failed as it does with a broken GPU or driver.

        A broken toolkit can cause the same failure.
        """
        run = self.run
        if self.ran or not isinstance(run, Completed) or probe.could_not_start(run):
            return False
        if run.timed_out or (run.killed_by == signal.SIGKILL and not run.flooded):
            return False
        if _was_refused_as_busy(run):
            return self.refused_while_idle
        recognised = gpu_messages.recognise(run.output)
        if recognised:
            return CAUSES[recognised[0]].scope is Scope.NODE
        # modproof's own launcher names every CUDA error, unless the driver's library crashes it.
        return self.toolkit is not None or run.killed_by is not None

    @property
    def counters(self) -> dict[str, int]:
        """The counter values that ncu gave for the kernel."""
        return probe.counters(self.profile) if isinstance(self.profile, Completed) else {}

    @property
    def profiled(self) -> bool:
        """Whether the kernel was right under ncu too, and ncu's counter values are plausible for it."""
        counters = self.counters
        return (
            _computed_right(self.profile)
            and counters.get(probe.INSTRUCTIONS, 0) in _PLAUSIBLE_INSTRUCTIONS
            and counters.get(probe.BLOCKS) == 1
        )

    @property
    def profile_cause(self) -> Cause | None:
        """The cause that ncu's output names, if the profile failed."""
        if self.profiled or not isinstance(self.profile, Completed):
            return None
        recognised = gpu_messages.recognise(self.profile.output)
        return recognised[0] if recognised else None


def objection_to(toolkit: ToolkitFacts, gpu: GpuFacts, gpus: NodeGpus, plan: Plan) -> Objection | None:
    """Returns why NVIDIA, the driver or a site rule does not allow this toolkit on this GPU, or None."""
    return objection(toolkit.abilities, gpu.sm, plan.site.rules, _driver_for(toolkit, gpus))


def _driver_for(toolkit: ToolkitFacts, gpus: NodeGpus) -> str | None:
    return toolkit.module.seen_install.compat_driver or gpus.driver_version


def probe_program(toolkit: ToolkitFacts, session: Session) -> list[str]:
    """Returns the command that starts the probe kernel: nvcc's build, or else modproof's PTX launcher."""
    built = toolkit.seen_nvcc.probe
    return [built] if built else probe.ptx_launcher(session)


def run_probes(
    context: Context, toolkits: Sequence[ToolkitFacts], gpus: NodeGpus, idle_gpus: IdleGpus
) -> tuple[ProbeResult, ...]:
    """Returns a result for each toolkit on each GPU. Only idle GPUs that this run may use are probed."""
    if not gpus.all:
        return (ProbeResult(None, None),)
    if not toolkits:
        return tuple(ProbeResult(None, gpu) for gpu in gpus.all)

    plan = context.plan
    pairs = [_pair(toolkit, gpu, gpus, plan) for toolkit in toolkits for gpu in gpus.all]
    launcher = _Launcher(context, idle_gpus)
    runs = launcher.run(_pairs_to_run(pairs, gpus, plan))
    controls = _control_runs(context, runs, gpus, idle_gpus)
    profiles = launcher.profile(_pairs_to_profile(runs, plan))

    results = []
    for pair in pairs:
        result = runs.get(pair) or pair.result(NOT_STARTED)
        result = replace(result, control=controls.get(pair.gpu))
        if pair in profiles:
            result = replace(result, profile=profiles[pair], dcgm_running=launcher.saw_dcgm)
        results.append(result)
    return tuple(results)


def run_without_modules(context: Context, gpu: GpuFacts, idle_gpus: IdleGpus) -> ProbeResult:
    """Runs the kernel on one GPU, if it is idle, with only the driver and no module loaded.

    The result has no toolkit. If `ran` is true, the GPU works. If `suggests_a_node_fault` is true, the GPU or
    its driver is broken. Otherwise the run was inconclusive, and `run` says why.
    """
    pair = _Pair(None, gpu, None)
    return _Launcher(context, idle_gpus).run([pair])[pair]


def _pair(toolkit: ToolkitFacts, gpu: GpuFacts, gpus: NodeGpus, plan: Plan) -> _Pair:
    kernel_may_run = may_run_a_kernel(toolkit.abilities, gpu.sm, _driver_for(toolkit, gpus))
    return _Pair(toolkit, gpu, objection_to(toolkit, gpu, gpus, plan), kernel_may_run)


def _may_profile(pair: _Pair, plan: Plan) -> bool:
    return not pair.objection or plan.options.probe_unsupported


def _pairs_to_run(pairs: Sequence[_Pair], gpus: NodeGpus, plan: Plan) -> list[_Pair]:
    """Returns the pairs that may run the kernel, if the toolkit loads and this run may use the GPU."""
    if plan.skips.why(Check.KERNEL):
        return []
    allowed = [pair for pair in pairs if pair.kernel_may_run or _may_profile(pair, plan)]
    return [pair for pair in allowed if pair.gpu in gpus.usable and pair.env]


def _pairs_to_profile(runs: Mapping[_Pair, ProbeResult], plan: Plan) -> list[_Pair]:
    """Returns the pairs that may profile, if the kernel ran and the toolkit has a usable ncu."""
    if plan.skips.why(Check.PROFILE):
        return []
    return [pair for pair, result in runs.items() if result.ran and pair.ncu and _may_profile(pair, plan)]


def _control_runs(
    context: Context, runs: Mapping[_Pair, ProbeResult], gpus: NodeGpus, idle_gpus: IdleGpus
) -> dict[GpuFacts, ProbeResult]:
    """Runs the kernel with no module on each GPU where it is unclear if the node or the toolkits failed."""
    controls = {}
    for gpu in gpus.usable:
        if _needs_a_control_run([result for result in runs.values() if result.gpu is gpu]):
            controls[gpu] = run_without_modules(context, gpu, idle_gpus)
    return controls


def _needs_a_control_run(on_one_gpu: Sequence[ProbeResult]) -> bool:
    if any(result.ran for result in on_one_gpu):
        return False
    return any(result.suggests_a_node_fault and not result.kernel_objection for result in on_one_gpu)


def _was_refused_as_busy(done: Completed | Unknown) -> bool:
    if not isinstance(done, Completed) or done.timed_out:
        return False
    recognised = gpu_messages.recognise(done.output)
    return recognised is not None and recognised[0] == Cause.GPU_BUSY


def _computed_right(done: Completed | Unknown) -> bool:
    return isinstance(done, Completed) and done.ok and probe.PROOF in done.stdout


@dataclass(frozen=True, eq=False)
class _Pair:
    """A toolkit and a GPU to probe together."""

    toolkit: ToolkitFacts | None  # None for a run with no module.
    gpu: GpuFacts
    objection: Objection | None
    kernel_may_run: bool = False

    def result(self, run: Completed | Unknown) -> ProbeResult:
        return ProbeResult(self.toolkit, self.gpu, self.objection, run, kernel_may_run=self.kernel_may_run)

    @property
    def env(self) -> dict[str, str]:
        return self.toolkit.env if self.toolkit else {}

    @property
    def ncu(self) -> str | None:
        return self.toolkit.usable_ncu if self.toolkit else None


class _Launcher:
    """Starts the probes in waves, and checks before each wave that the GPUs are idle."""

    def __init__(self, context: Context, idle_gpus: IdleGpus) -> None:
        self.context = context
        self.idle_gpus = idle_gpus
        self.saw_dcgm = False

    def run(self, pairs: Sequence[_Pair]) -> dict[_Pair, ProbeResult]:
        runs = {}
        for wave in _waves(pairs):
            runs.update(self.launch("run", wave, self.run_command))
        return {pair: self.retry_if_refused(pair, run) for pair, run in runs.items()}

    def retry_if_refused(self, pair: _Pair, run: Completed | Unknown) -> ProbeResult:
        """Returns the pair's result. If CUDA refused the probe, it first runs once more, alone.

        modproof's other probes may have been the reason for the refusal.
        """
        if _was_refused_as_busy(run):
            run = self.launch("run", [pair], self.run_command)[pair]
        result = pair.result(run)
        if not isinstance(run, Completed) or not _was_refused_as_busy(run):
            return result
        # A job may have started between the last inspection and the launch.
        if reason := self.idle_gpus.why_unavailable(pair.gpu):
            return replace(result, run=reason)
        return replace(result, refused_while_idle=gpu_messages.says_unavailable(run.output))

    def profile(self, pairs: Sequence[_Pair]) -> dict[_Pair, Completed | Unknown]:
        # Old and new versions of ncu take different locks, so only those of one kind wait for each other.
        by_kind_of_lock = defaultdict(list)
        for pair in pairs:
            version = pair.toolkit.seen_ncu.version if pair.toolkit else None
            by_kind_of_lock[locks_per_gpu(version or "0")].append(pair)
        profiles = {}
        for same_lock in by_kind_of_lock.values():
            for wave in _waves(same_lock):
                profiles.update(self.profile_wave(wave))
        return profiles

    def profile_wave(self, wave: Sequence[_Pair]) -> dict[_Pair, Completed | Unknown]:
        """Profiles the pairs in parallel. Repeats a profile alone if the others may have made it fail."""
        profiles = self.launch("profile", wave, self.profile_command)
        if len(wave) > 1:
            for pair in wave:
                cause = ProbeResult(pair.toolkit, pair.gpu, profile=profiles[pair]).profile_cause
                if cause in _CAUSES_OF_A_COLLISION:
                    profiles.update(self.launch("profile", [pair], self.profile_command))
        return profiles

    def launch(
        self, step: str, wave: Sequence[_Pair], command_for: Callable[[_Pair], list[str]]
    ) -> dict[_Pair, Completed | Unknown]:
        """Runs a command for each pair in parallel. A pair whose GPU is not available gets the reason."""
        session = self.context.session

        def launch_one(pair: _Pair, device: str) -> Completed:
            env = pair.toolkit.env if pair.toolkit else session.env
            return session.run(command_for(pair), probe.on_device(env, session, device))

        available = self.idle_gpus.claim({pair.gpu for pair in wave})
        self.saw_dcgm = self.saw_dcgm or available.dcgm_running
        unavailable, jobs = {}, {}
        for pair in wave:
            device = available.devices[pair.gpu]
            if isinstance(device, Unknown):
                unavailable[pair] = device
            else:
                jobs[pair] = self.context.job(Completed, partial(launch_one, pair, device))
        return {**unavailable, **self.context.run_by_key(f"probe kernel: {step}", jobs, at_once=len(jobs))}

    def run_command(self, pair: _Pair) -> list[str]:
        session = self.context.session
        return probe_program(pair.toolkit, session) if pair.toolkit else probe.ptx_launcher(session)

    def profile_command(self, pair: _Pair) -> list[str]:
        metrics = (probe.INSTRUCTIONS, probe.BLOCKS)
        return probe.ncu_command(pair.ncu or "", metrics, self.run_command(pair))


def _waves(pairs: Sequence[_Pair]) -> Iterator[list[_Pair]]:
    """Yields groups of pairs that may run at the same time."""
    waiting = list(pairs)
    while waiting:
        wave: list[_Pair] = []
        for pair in waiting:
            device = pair.gpu.device
            takes_one_process = device and (device.exclusive or device.mig)
            is_taken = takes_one_process and any(other.gpu is pair.gpu for other in wave)
            if len(wave) < _MAX_AT_ONCE and not is_taken:
                wave.append(pair)
        waiting = [pair for pair in waiting if pair not in wave]
        yield wave
