"""Finds out whether ordinary users can read the GPU's counters and profile the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from modproof.config.expectations import CounterAccess, CpuProfiling
from modproof.observe.nvidia.counters import Counters
from modproof.observe.nvidia.nsys import CpuAccess, observe_cpu_access
from modproof.results.causes import Cause
from modproof.survey.context import Context
from modproof.survey.gpus.probes import ProbeResult
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.system.workers import Unknown

# The highest kernel.perf_event_paranoid that allows each. nsys reads hardware events system-wide, so counters
# need a lower value.
_PARANOID_FOR_SAMPLING = 2
_PARANOID_FOR_COUNTERS = 0


def counter_access_of(
    settings: Counters | Unknown, probes: Sequence[ProbeResult], *, privileged: bool
) -> CounterAccess | Unknown | None:
    """Returns whether users can read the GPU's counters, or None without a driver.

    The result of a real profile counts more than the driver's settings.
    """
    if isinstance(settings, Unknown):
        return settings
    if settings.open_now is None:
        return None
    if not privileged and any(probe.profiled for probe in probes):
        is_open = True
    elif any(probe.profile_cause == Cause.COUNTERS_RESTRICTED for probe in probes):
        is_open = False
    else:
        is_open = settings.open_now or (settings.granted and not privileged)
    return CounterAccess(is_open, settings.open_now, settings.open_at_boot, settings.set_by)


def survey_cpu_profiling(
    context: Context, toolkits: Sequence[ToolkitFacts], *, privileged: bool
) -> CpuProfiling | Unknown:
    """Returns whether users can sample the CPU and read its counters.

    This is based on the kernel's setting and on the output of the newest nsys.
    """
    session = context.session
    env, nsys = session.env, None
    for toolkit in toolkits:
        if toolkit.nsys_path and toolkit.env:
            env, nsys = toolkit.env, toolkit.nsys_path
    seen = context.one(CpuAccess, partial(observe_cpu_access, session, env, nsys), 2)
    if isinstance(seen, Unknown):
        return seen
    if seen.paranoid is None:
        return CpuProfiling(sampling=False, counters=False, events_on_offer=seen.events)
    # The output of nsys for a privileged user does not apply to other users.
    nsys_refuses = seen.sampling is False and not privileged
    sampling = seen.paranoid <= _PARANOID_FOR_SAMPLING and not nsys_refuses
    counters = sampling and seen.paranoid <= _PARANOID_FOR_COUNTERS and bool(seen.events)
    return CpuProfiling(sampling, counters, seen.paranoid, seen.events)
