"""Installed software holds code that this node's GPUs and driver can run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modproof.base.text import some
from modproof.config.gpu_fit import Runs
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, not_applicable
from modproof.results.causes import Cause
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Status
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.gpus.gpu_fits import GpuFits, ModelFit, models_of
from modproof.survey.modules.defaults import Default
from modproof.survey.modules.module_facts import ModuleFacts


def test_gpu_code(
    gpu_code: GpuFits,
    gpus: NodeGpus,
    defaults: Sequence[Default],
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Each program, library folder and Python package with GPU code has code for every GPU of this node."""
    module, install = gpu_code.module, gpu_code.module.seen_install
    evidence[Evidence.COMPONENTS] = install.gpu_code
    if install.reused:
        evidence[Evidence.REUSED] = True
    if install.compat_driver:
        evidence[Evidence.COMPAT_DRIVER] = install.compat_driver
    if not gpu_code.here:
        not_applicable(Cause.GPU_UNTESTED if gpus.all else Cause.NO_GPU, "no GPU to compare its code with")
    evidence[Evidence.RUNS] = {gpu.model: gpu.fit.runs for gpu in gpu_code.here}

    if gpu_code.stale_compat:
        evidence[Evidence.RUNS] = {gpu.model: Runs.NOT_AT_ALL for gpu in gpu_code.here}
        message = (
            f"it loads cuda-compat {gpu_code.stale_compat}, which is older than the driver (CUDA error 803)"
        )
        problems.add(
            Problem(Status.WARN, Cause.NO_GPU_CODE, message, remedy="stop loading cuda-compat on these nodes")
        )
    elif unsupported_models := gpu_code.unsupported_models:
        if install.toolkit:  # The checks `kernel` and `default_cuda` judge a toolkit.
            not_applicable(Cause.ARCHITECTURE_UNSUPPORTED, unsupported_models[0].fit.reason)
        if gpu_code.elsewhere and not _may_be_the_default(module, defaults):
            not_applicable(Cause.NOT_APPLICABLE, f"it is built for the site's {some(gpu_code.elsewhere)}")
        for gpu in unsupported_models:
            message = f"it does not run on the {gpu.model} (sm_{gpu.sm}): {gpu.fit.reason}"
            remedy = _remedy(gpu, gpu_code, plan)
            problems.add(Problem(Status.WARN, Cause.NO_GPU_CODE, message, remedy=remedy))
    elif all(gpu.fit.runs is Runs.NOT_JUDGED for gpu in gpu_code.here):
        not_applicable(Cause.NOT_APPLICABLE, f"not judged: {gpu_code.here[0].fit.reason}")


def _may_be_the_default(module: ModuleFacts, defaults: Sequence[Default]) -> bool:
    """Returns whether `module load NAME` without a version may give this module."""
    if module.hidden:
        return False
    targets = [default.target for default in defaults if default.name == module.package]
    return not targets or any(target is None or target.id == module.id for target in targets)


def _remedy(misfit: ModelFit, gpu_code: GpuFits, plan: Plan) -> str:
    sms = sorted({*(gpu.sm for gpu in gpu_code.here), *models_of(plan.site).values()})
    option = f"eb --rebuild --cuda-compute-capabilities={','.join(f'{sm // 10}.{sm % 10}' for sm in sms)}"
    if misfit.fit.needs_driver:
        update = f"get driver {misfit.fit.needs_driver} or its cuda-compat"
        return f"{update}, or rebuild {gpu_code.module.name} with an older CUDA: {option}"
    return f"rebuild {gpu_code.module.name}: {option}"
