"""nsys traces a kernel into a report, and ncu and nsys agree on how long one takes."""

from __future__ import annotations

from functools import partial
from typing import Any

import pytest

from modproof.base.errors import InputError
from modproof.engine.bench import idle_gpus
from modproof.engine.outcome import blocked, error, fail, known, not_applicable, warn
from modproof.observe.nvidia import probe
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.observe.nvidia.nsys import Nsys, trace
from modproof.observe.nvidia.nvcc import build
from modproof.results.model import Key
from modproof.survey.survey import Survey
from modproof.survey.toolkits import ToolkitFacts
from modproof.system.process import Completed
from modproof.timing.compare import KernelTimes, compare
from modproof.timing.ncu_export import read_ncu
from modproof.timing.nsys_export import read_nsys
from modproof.timing.samples import DURATION, Sample

pytestmark = pytest.mark.bench

_AGREEMENT_PERCENT = 10  # They agree within 1% on an H100; idle clocks need room.


def test_bench_nsys_trace(survey: Survey, evidence: dict[str, Any]) -> None:
    kit = _toolkit(survey)
    evidence["module"] = kit.entry.name
    built = kit.seen_nvcc.probe
    samples = _traced(survey, kit, [built] if built else probe.ptx_launcher(survey.session))
    if not any(sample.kernel.partition("(")[0] == probe.KERNEL for sample in samples):
        fail("nsys-no-report", "the report does not name the probe kernel")


def test_bench_profilers_agree(survey: Survey, evidence: dict[str, Any]) -> None:
    kit, session = _toolkit(survey), survey.session
    nvcc, ncu = kit.seen_nvcc, kit.sound_ncu
    if not (nvcc.probe and nvcc.path and ncu):
        not_applicable("not-applicable", f"{kit.entry.name} lacks a working nvcc or ncu")
    program, sms = (
        f"{nvcc.probe}-spin",
        {card.sm for card in survey.gpus.ours if card.sm and card.sm in nvcc.targets},
    )
    built = known(
        survey.context.one(Completed, partial(build, session, kit.env, nvcc.path, "spin.cu", program, sms))
    )
    if not built.ok:
        fail("nvcc-broken", f"nvcc {built.complaint}")

    def measure() -> KernelTimes:
        profile = partial(
            session.run,
            probe.ncu_command(ncu, [DURATION], ["--print-units", "base", program]),
            _on_gpu(survey, kit),
        )
        done = known(survey.context.one(Completed, profile))
        try:
            by_ncu = read_ncu(done.stdout, "ncu")
        except InputError:
            cause, line = recognise(done.output) or ("no-counter-value", f"ncu {done.complaint}")
            if "restricted" in cause:
                not_applicable("not-applicable", "users may not read the counters", because=[Key("counters")])
            (error if done.timed_out or "in-use" in cause else fail)(cause, line)
        return compare(by_ncu, _traced(survey, kit, [program]))[0]

    for _ in range(2):
        times = measure()
        evidence.update(module=kit.entry.name, ncu=times.ncu, nsys=times.nsys, gap_percent=times.gap_percent)
        if times.gap_percent is None:
            fail("nsys-no-report", "the report does not name the kernel", because=[Key("bench_nsys_trace")])
        if abs(times.gap_percent) <= _AGREEMENT_PERCENT:
            return
    warn("profilers-disagree", f"ncu's time is {times.gap_percent:+.0f}% from nsys's")


def _toolkit(survey: Survey) -> ToolkitFacts:
    """The default if it will do, else the newest that is allowed on the first GPU."""
    if not survey.gpus.ours:
        idle_gpus(survey)
    allowed = [
        pair.kit
        for pair in survey.pairs
        if pair.card is survey.gpus.ours[0] and pair.kit and not pair.objection
    ]
    with_nsys = [kit for kit in allowed if kit.files and kit.files.nsys]
    if not with_nsys:
        not_applicable("bench-tool-missing", "no toolkit for this GPU has nsys")
    if not (working := [kit for kit in with_nsys if isinstance(kit.nsys, Nsys) and kit.nsys.version]):
        blocked("no nsys runs", *(kit.entry.key("nsys") for kit in with_nsys))
    return max(reversed(working), key=lambda kit: (bool(kit.seen_nvcc.probe), kit is survey.default_cuda))


def _on_gpu(survey: Survey, kit: ToolkitFacts) -> dict[str, str]:
    return probe.on_device(kit.env, survey.session, next(iter(idle_gpus(survey).values())))


def _traced(survey: Survey, kit: ToolkitFacts, program: list[str]) -> list[Sample]:
    assert kit.files and kit.files.nsys
    work = partial(trace, survey.session, _on_gpu(survey, kit), kit.files.nsys, program)
    done = known(survey.context.one(Completed, work, 3))
    if done.timed_out:
        error("timeout", "nsys did not end in time")
    try:
        return read_nsys(done.stdout, "nsys")
    except InputError:
        fail(
            "nsys-no-report",
            f"nsys made no report of the kernel: {done.stderr or done.stdout[-200:]}",
            because=[Key("bench_nsys_trace")],
        )
