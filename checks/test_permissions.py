"""Users can read the counters that the site wants them to read, and no lock file blocks them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modproof.config.expectations import (
    CounterAccess,
    CpuProfiling,
    counter_problems,
    cpu_problems,
    wants_profiling,
    why_counters_may_be_closed,
)
from modproof.config.plan import Plan
from modproof.config.values import Profiling
from modproof.engine.outcome import Problems, known, not_applicable
from modproof.observe.nvidia.locks import Locks, UnusableLock, locks_per_gpu
from modproof.results.causes import Cause
from modproof.results.evidence import Evidence
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.system.workers import Unknown


def test_counters(
    counter_access: CounterAccess | Unknown | None, plan: Plan, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Access to the GPU's performance counters is as the site wants it, now and after the next boot."""
    access = known(counter_access)
    if access is None:
        not_applicable(Cause.NO_GPU, "no NVIDIA driver is running")
    evidence[Evidence.OPEN] = access.open
    evidence[Evidence.OPEN_IN_DRIVER] = access.open_in_driver
    evidence[Evidence.OPEN_AFTER_REBOOT] = access.open_after_reboot
    evidence[Evidence.SET_BY] = access.set_by
    against_site_file = counter_problems(plan.expected, access)
    problems.add_all(against_site_file)
    if not (access.open or against_site_file) and plan.expected.profiling is Profiling.PENDING:
        not_applicable(Cause.COUNTERS_CLOSED_BY_POLICY, why_counters_may_be_closed(plan.expected))


def test_lock(
    gpus: NodeGpus,
    locks: Locks | Unknown,
    toolkits: Sequence[ToolkitFacts],
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """No lock of ncu or nsys in the shared temporary folder blocks other users."""
    if not gpus.all:
        not_applicable(Cause.NO_GPU, "no NVIDIA GPU")
    closed = known(locks)
    if wants_profiling(plan.expected):
        versions = [toolkit.seen_ncu.version for toolkit in toolkits if toolkit.seen_ncu.version]
        _report_ncu_lock(closed.single, problems, in_use=not all(map(locks_per_gpu, versions)))
        _report_ncu_lock(closed.per_gpu, problems, in_use=any(map(locks_per_gpu, versions)))
        paths = [lock.path for lock in (closed.single, closed.per_gpu) if lock]
        if paths and plan.options.node_only:
            evidence[Evidence.NOT_RULED_OUT] = f"that {paths[0]} stops an ncu that was not tried"
    if closed.nsys and any(toolkit.nsys_path for toolkit in toolkits):
        problems.warn(
            Cause.LOCK_BLOCKED, f"{_described(closed.nsys)}, so nsys fails for users who do not set TMPDIR"
        )


def test_cpu_sampling(
    cpu_profiling: CpuProfiling | Unknown, plan: Plan, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Users can sample the CPU and read its counters where the site says so, and only there."""
    cpu, expected = known(cpu_profiling), plan.expected
    evidence[Evidence.CPU_SAMPLING] = cpu.sampling
    evidence[Evidence.CPU_COUNTERS] = cpu.counters
    evidence[Evidence.PARANOID] = cpu.paranoid
    evidence[Evidence.EVENTS_ON_OFFER] = cpu.events_on_offer
    if not (expected.cpu_sampling or expected.cpu_counters):
        sampling = "open" if cpu.sampling else "closed"
        counters = "open" if cpu.counters else "closed"
        message = f"CPU sampling {sampling}, CPU counters {counters}; the site file has no policy"
        not_applicable(Cause.NOT_APPLICABLE, message)
    problems.add_all(cpu_problems(expected, cpu))


def _report_ncu_lock(lock: UnusableLock | None, problems: Problems, *, in_use: bool) -> None:
    """Reports a lock that blocks other users. It fails if `in_use`: an installed ncu takes such a lock."""
    if lock and in_use:
        problems.fail(Cause.LOCK_BLOCKED, f"{_described(lock)}, so ncu fails for users who do not set TMPDIR")
    elif lock:
        problems.warn(Cause.LOCK_BLOCKED, f"{_described(lock)}, which would stop another version of ncu")


def _described(lock: UnusableLock) -> str:
    text = f"{lock.path} belongs to {lock.owner} with mode {lock.mode:o}"
    if lock.protected:
        text += ", and fs.protected_regular keeps others from opening it"
    return text
