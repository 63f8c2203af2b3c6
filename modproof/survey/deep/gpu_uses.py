"""Runs the trials that need a GPU, one at a time and only on a GPU that is idle."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from modproof.config.inventory import short_model
from modproof.config.support import nvcc_may_target
from modproof.observe.nvidia.probe import ptx_launcher
from modproof.observe.running.runner import Runner
from modproof.observe.running.trial import Outcome, Trial
from modproof.results.causes import Cause
from modproof.survey.context import Context
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.gpu_fits import GpuFits
from modproof.survey.gpus.idle_gpus import IdleGpus
from modproof.survey.gpus.probes import ProbeResult, probe_program, run_without_modules
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system.sandbox.sandbox import Sandbox
from modproof.system.workers import Unknown


@dataclass(frozen=True)
class GpuUses:
    """Runs a trial on one GPU of each model, since software that works on one may fail on another."""

    context: Context
    gpus: NodeGpus
    idle_gpus: IdleGpus
    probes: Sequence[ProbeResult]
    fits: Sequence[GpuFits]

    def attempt(
        self, module: ModuleFacts, trial: Trial, env: Mapping[str, str], sandbox: Sandbox
    ) -> list[Outcome | Unknown]:
        """Runs the trial, and returns an outcome for each model of GPU in the node."""
        by_model: dict[str, list[GpuFacts]] = {}
        for gpu in self.gpus.usable:
            by_model.setdefault(short_model(gpu.model or ""), []).append(gpu)
        if not by_model:
            return [Outcome(trial, not_judged="this run has no GPU that it can use")]
        outcomes = []
        for model, gpus in by_model.items():
            named = replace(trial, name=f"{trial.name} on the {model}")
            outcomes.append(self._on_one_of(gpus, module, named, env, replace(sandbox, with_gpus=True)))
        return outcomes

    def _on_one_of(
        self,
        gpus: list[GpuFacts],
        module: ModuleFacts,
        trial: Trial,
        env: Mapping[str, str],
        sandbox: Sandbox,
    ) -> Outcome | Unknown:
        """Runs the trial on the first idle GPU among these, which are all of one model."""
        if trial.needs_toolkit:
            probes = [each for each in self.probes if each.toolkit and each.toolkit.module is module]
            toolkit = probes[0].toolkit if probes else None
            trial = self._with_probe_kernel(trial, toolkit)
            if toolkit and (why := _why_toolkit_is_unfit([each for each in probes if each.gpu in gpus])):
                return Outcome(trial, not_judged=why)
        reasons = []
        for gpu, device in self.idle_gpus.claim(gpus).devices.items():
            if isinstance(device, str):
                return self._on_gpu(gpu, device, module, trial, env, sandbox)
            reasons.append(device.message)
        return Outcome(trial, not_judged=reasons[0])

    def _with_probe_kernel(self, trial: Trial, toolkit: ToolkitFacts | None) -> Trial:
        """Fills the command that starts the probe kernel into the trial's command."""
        session = self.context.session
        kernel = probe_program(toolkit, session) if toolkit else ptx_launcher(session)
        return replace(trial, command=trial.command.replace('"${kernel[@]}"', shlex.join(kernel)))

    def _on_gpu(
        self,
        gpu: GpuFacts,
        device: str,
        module: ModuleFacts,
        trial: Trial,
        env: Mapping[str, str],
        sandbox: Sandbox,
    ) -> Outcome | Unknown:
        """Runs the trial on one idle GPU. A failure that the module did not cause is not judged."""
        context = self.context
        work = partial(Runner(sandbox, context.session.timeout, device).attempt, trial, env)
        sandboxed = replace(context, pool=sandbox.workers(context.pool, context.plan.account))
        outcome = sandboxed.one(Outcome, work)
        is_a_fault = isinstance(outcome, Outcome) and (outcome.failure or outcome.timed_out)
        if is_a_fault and (why := self._other_explanation(module, gpu)):
            return Outcome(trial, not_judged=why)
        return outcome

    def _other_explanation(self, module: ModuleFacts, gpu: GpuFacts) -> str:
        """Returns why a failure on this GPU should not be blamed on the module, or an empty string."""
        for fits in self.fits:
            if (
                fits.module is module
                and fits.elsewhere
                and any(model_fit.sm == gpu.sm for model_fit in fits.unsupported_models)
            ):
                return "it is built for other GPUs of this cluster; see the check gpu-code"
        control = run_without_modules(self.context, gpu, self.idle_gpus)
        if isinstance(control.run, Unknown):
            return control.run.message
        return "" if control.ran else "the GPU does not run a kernel with no module loaded either"


def _why_toolkit_is_unfit(probes: Sequence[ProbeResult]) -> str:
    """Returns why the probes of one toolkit on one GPU model rule out a trial, or an empty string.

    The checks `nvcc` and `kernel` already report these faults.
    """
    toolkit, gpu = probes[0].toolkit, probes[0].gpu
    assert toolkit and gpu
    if gpu.sm and not nvcc_may_target(toolkit.abilities, gpu.sm):
        return "the toolkit does not support this GPU"
    if not any(probe.ran for probe in probes):
        run = probes[0].run
        was_busy = isinstance(run, Unknown) and run.cause == Cause.GPU_BUSY
        return "the GPU was busy" if was_busy else "the toolkit's probe kernel did not run"
    if toolkit.files and toolkit.files.nvcc and not toolkit.seen_nvcc.probe:
        return "its nvcc did not build the probe kernel"
    return ""
