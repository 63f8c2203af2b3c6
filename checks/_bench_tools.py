"""Steps that the benchmark checks share. A step that cannot be done ends the check."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any, NoReturn

from modproof.base.secret_forms import is_secret_variable
from modproof.base.text import one_line
from modproof.engine.outcome import end_with_error, end_with_failure, known, not_applicable, require_gpus
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.result import Key
from modproof.survey.gpus.bench import BenchRunner, Devices, Tool, ToolMissing
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.system.process import Completed

from ._command_evidence import end_of_output


def require_undivided_gpus(gpus: NodeGpus) -> list[GpuFacts]:
    """Returns the GPUs that this run may use and that MIG does not divide. Ends the check if none is left."""
    undivided = [gpu for gpu in require_gpus(gpus) if gpu.device and not gpu.device.mig]
    if not undivided:
        not_applicable(Cause.NOT_APPLICABLE, "MIG is on, and the benchmarks need a GPU without MIG")
    return undivided


def idle_devices(bench: BenchRunner) -> Devices:
    """Returns each undivided GPU with the name by which CUDA selects it.

    Ends the check if any GPU is busy, because the GPUs share the bus.
    """
    claims = bench.claim(require_undivided_gpus(bench.gpus))
    return {gpu: known(device) for gpu, device in claims.items()}


def find_tool(bench: BenchRunner, suite: str, name: str) -> Tool:
    """Returns a benchmark's program, or ends the check if it is missing.

    A missing program is a fault only if the site file requires it or says where it is.
    """
    if not bench.gpus.all:
        require_gpus(bench.gpus)
    found = known(bench.find(suite, name))
    if isinstance(found, ToolMissing):
        _explain_missing_tool(name, found)
    return found


def note_command(tool: Tool, args: Sequence[str], evidence: dict[str, Any]) -> None:
    """Records how a benchmark was run, without the values of settings that may be secret."""
    evidence.update(command=shlex.join(args), module=tool.module)
    if tool.settings.environment:
        evidence["settings"] = {
            name: "..." if is_secret_variable(name) else value
            for name, value in tool.settings.environment.items()
        }


def explain_missing_figure(done: Completed, problem: str, evidence: dict[str, Any]) -> NoReturn:
    """Ends the check of a benchmark that gave no usable figure, and reports why."""
    if done.timed_out:
        end_with_error(Cause.TIMEOUT, "the benchmark did not end in time")
    cause, message = recognise(done.output) or (None, "")
    if cause == Cause.GPU_BUSY:
        end_with_error(cause, message)
    evidence["output"] = end_of_output(done)
    if not done.ok:
        problem = one_line(f"{problem}; it {done.complaint}")
    end_with_failure(Cause.BENCH_FAILED, problem, because=[Key(Check.DRIVER)])


def _explain_missing_tool(name: str, missing: ToolMissing) -> NoReturn:
    if not (missing.settings.required or missing.settings.module or missing.settings.path):
        not_applicable(Cause.BENCH_TOOL_MISSING, f"{name} is not installed")
    because = []
    for module in missing.broken_modules:
        because += [module.key(Check.LOAD), module.key(Check.PATHS)]
    end_with_failure(Cause.BENCH_TOOL_MISSING, f"{name} was not found", because)
