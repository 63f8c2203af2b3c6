"""nsys traces a kernel into a report, and ncu and nsys agree on how long a kernel takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import pytest

from modproof.base.errors import InputError
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, blocked, end_with_error, end_with_failure, known, not_applicable
from modproof.observe.nvidia import probe
from modproof.observe.nvidia.gpu_messages import may_be_restricted, recognise
from modproof.observe.nvidia.nsys import Nsys
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.result import Key
from modproof.survey.gpus.bench import BenchRunner
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.gpus.probes import objection_to
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.survey.gpus.toolkits import default_cuda_of
from modproof.system.process import Completed
from modproof.timing.compare import compare
from modproof.timing.ncu_export import read_ncu
from modproof.timing.nsys_export import read_nsys
from modproof.timing.samples import DURATION, Sample

from ._bench_tools import idle_devices, require_undivided_gpus

pytestmark = pytest.mark.bench

# On an H100 the two agree within 1%. The rest is a margin for the changing clocks of an idle GPU.
_AGREEMENT_PERCENT = 10
_ATTEMPTS = 2


def test_bench_nsys_trace(
    bench: BenchRunner,
    toolkits: Sequence[ToolkitFacts],
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """nsys writes a report that names the probe kernel."""
    toolkit = _toolkit_with_nsys(toolkits, bench.gpus, plan)
    evidence["module"] = toolkit.module.name
    kernels = [sample.kernel.partition("(")[0] for sample in _times_by_nsys(bench, toolkit, None)]
    if probe.KERNEL not in kernels:
        problems.fail(Cause.NSYS_NO_REPORT, "the report does not name the probe kernel")


def test_bench_profilers_agree(
    bench: BenchRunner,
    toolkits: Sequence[ToolkitFacts],
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """ncu and nsys give nearly the same time for one fixed kernel."""
    toolkit = _toolkit_with_nsys(toolkits, bench.gpus, plan)
    if not (toolkit.seen_nvcc.probe and toolkit.usable_ncu):
        not_applicable(Cause.NOT_APPLICABLE, f"{toolkit.module.name} lacks a working nvcc or ncu")
    program, build = bench.build_spin_kernel(toolkit)
    built = known(build)
    if built.timed_out:
        end_with_error(Cause.TIMEOUT, "nvcc did not compile the kernel in time")
    if not built.ok:
        end_with_failure(Cause.NVCC_BROKEN, f"nvcc {built.complaint}")

    for _ in range(_ATTEMPTS):
        times = compare(_times_by_ncu(bench, toolkit, program), _times_by_nsys(bench, toolkit, program))[0]
        gap = times.gap_percent
        evidence.update(module=toolkit.module.name, ncu=times.ncu, nsys=times.nsys)
        evidence[Evidence.GAP_PERCENT] = gap
        if gap is None:
            message = "the report does not name the kernel"
            end_with_failure(Cause.NSYS_NO_REPORT, message, because=[Key(Check.BENCH_NSYS_TRACE)])
        if abs(gap) <= _AGREEMENT_PERCENT:
            return
    problems.warn(Cause.PROFILERS_DISAGREE, f"ncu's time differs from nsys's by {gap:+.0f}%")


def _toolkit_with_nsys(toolkits: Sequence[ToolkitFacts], gpus: NodeGpus, plan: Plan) -> ToolkitFacts:
    """Chooses a toolkit whose nsys works and that is allowed on the first GPU.

    A toolkit whose nvcc built the probe is preferred, then the default toolkit, then the newest.
    """
    gpu = require_undivided_gpus(gpus)[0]
    candidates = [
        toolkit for toolkit in toolkits if toolkit.nsys_path and not objection_to(toolkit, gpu, gpus, plan)
    ]
    if not candidates:
        not_applicable(Cause.BENCH_TOOL_MISSING, "no toolkit for this GPU has nsys")
    working = [toolkit for toolkit in candidates if isinstance(toolkit.nsys, Nsys) and toolkit.nsys.version]
    if not working:
        blocked("no nsys runs", *(toolkit.module.key(Check.NSYS) for toolkit in candidates))
    default = default_cuda_of(toolkits)
    return max(reversed(working), key=lambda toolkit: (bool(toolkit.seen_nvcc.probe), toolkit is default))


def _first_device(bench: BenchRunner) -> str:
    return next(iter(idle_devices(bench).values()))


def _times_by_ncu(bench: BenchRunner, toolkit: ToolkitFacts, program: str) -> list[Sample]:
    done = known(bench.profile(toolkit, DURATION, program, _first_device(bench)))
    try:
        return read_ncu(done.stdout, "ncu")
    except InputError:
        _explain_failed_profile(done)


def _explain_failed_profile(done: Completed) -> NoReturn:
    if done.timed_out:
        end_with_error(Cause.TIMEOUT, "ncu did not end in time")
    cause, message = recognise(done.output) or (Cause.NO_COUNTER_VALUE, f"ncu {done.complaint}")
    if cause == Cause.COUNTERS_RESTRICTED or may_be_restricted(done.output):
        not_applicable(Cause.NOT_APPLICABLE, "users may not read the counters", because=[Key(Check.COUNTERS)])
    if cause in (Cause.COUNTERS_IN_USE, Cause.GPU_BUSY):
        end_with_error(cause, message)
    end_with_failure(cause, message)


def _times_by_nsys(bench: BenchRunner, toolkit: ToolkitFacts, program: str | None) -> list[Sample]:
    done = known(bench.trace(toolkit, program, _first_device(bench)))
    if done.timed_out:
        end_with_error(Cause.TIMEOUT, "nsys did not end in time")
    try:
        return read_nsys(done.stdout, "nsys")
    except InputError:
        message = f"nsys made no report of the kernel: {done.stderr or done.stdout[-200:]}"
        end_with_failure(Cause.NSYS_NO_REPORT, message, because=[Key(Check.BENCH_NSYS_TRACE)])
