"""Users may read the counters that the site means them to, and no lock shuts them out."""

from __future__ import annotations

from typing import Any

from modproof.config.values import Access
from modproof.engine.outcome import fail, known, not_applicable, warn
from modproof.observe.nvidia.locks import locks_per_gpu
from modproof.survey.survey import Survey


def test_counters(survey: Survey, evidence: dict[str, Any]) -> None:
    counters = known(survey.gpus.counters)
    if counters.open_now is None:
        not_applicable("no-gpu", "no NVIDIA driver is running")
    is_open = survey.counters_open
    evidence.update(open=is_open, open_after_reboot=counters.open_at_boot, set_by=counters.set_by)
    if survey.plan.expected.profiling is Access.CLOSED:
        if is_open:
            fail("counters-open-against-policy", "users can read the counters, and the site file says closed")
        if counters.open_at_boot:
            warn(
                "counters-open-against-policy", f"{counters.set_by} will open the counters at the next reboot"
            )
    elif not is_open:
        if counters.open_at_boot and not counters.open_now:
            message = f"{counters.set_by} opens the counters, but the running driver started without it"
            fail("counters-reboot-pending", message)
        why = (
            "the driver's setting is open, yet ncu is refused"
            if counters.open_now
            else "the counters are for root only"
        )
        fail("counters-restricted", f"users cannot profile: {why}")
    elif counters.open_now and counters.open_at_boot is False:
        why = (
            f"{counters.set_by} closes them"
            if counters.set_by
            else "no modprobe.d file or kernel option opens them"
        )
        warn("counters-not-persistent", f"the counters are open until the next reboot: {why}")


def test_lock(survey: Survey) -> None:
    if not survey.gpus.cards:
        not_applicable("no-gpu", "no NVIDIA GPU")
    locks = known(survey.locks.answer)
    kinds = {locks_per_gpu(kit.seen_ncu.version) for kit in survey.kits if kit.seen_ncu.version}
    problems = {False: locks.single, True: locks.per_gpu}
    wanted = survey.plan.expected.profiling is not Access.CLOSED
    for per_gpu, problem in problems.items():
        if problem and per_gpu in kinds and wanted:
            fail("lock-blocked", f"{problem}, so ncu fails for users who do not set TMPDIR")
    if locks.nsys and any(kit.files and kit.files.nsys for kit in survey.kits):
        warn("lock-blocked", f"{locks.nsys}, so nsys fails for users who do not set TMPDIR")
    if wanted and (problem := locks.single or locks.per_gpu):
        warn("lock-blocked", f"{problem}, which would stop another version of ncu")


def test_cpu_sampling(survey: Survey, evidence: dict[str, Any]) -> None:
    cpu = known(survey.cpu.answer)
    by_setting = cpu.paranoid is not None and cpu.paranoid <= 2
    sampling = by_setting and (survey.privileged or cpu.sampling is not False)
    found = {
        "cpu_sampling": sampling,
        # nsys reads hardware events system-wide, which takes more than sampling does.
        "cpu_counters": sampling and cpu.paranoid is not None and cpu.paranoid <= 0 and bool(cpu.events),
    }
    evidence.update(found, perf_event_paranoid=cpu.paranoid, events_on_offer=cpu.events)
    policies = {name: getattr(survey.plan.expected, name) for name in found}
    setting = f"perf_event_paranoid is {cpu.paranoid}" + (
        "" if cpu.events else ", and the CPU offers no events"
    )
    for name, policy in policies.items():
        spoken = name.replace("cpu_", "CPU ")
        if policy is Access.OPEN and not found[name]:
            fail("cpu-profiling-restricted", f"users have no {spoken}: {setting}")
        if policy is Access.CLOSED and found[name]:
            fail("cpu-profiling-open-against-policy", f"users have {spoken}: {setting}")
    if not any(policies.values()):
        states = ", ".join(
            f"{name.replace('cpu_', 'CPU ')} {'open' if each else 'closed'}" for name, each in found.items()
        )
        not_applicable("not-applicable", f"{states}; the site file has no policy")
