"""Compares what a node has with what the site file expects. All of these functions are pure.

The checks call them with what they measured, and `report` calls them with what a stored run recorded.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modproof.base.text import counted, some
from modproof.base.versions import agree, release
from modproof.config.inventory import model_matches
from modproof.config.site import ModuleSettings, NodeSettings
from modproof.config.values import Access, Profiling
from modproof.results.causes import Cause
from modproof.results.problem import Problem
from modproof.results.report import Gpu
from modproof.results.result import Status


@dataclass(frozen=True)
class CounterAccess:
    """Whether ordinary users can read the GPU's performance counters. None in a field means not known."""

    open: bool
    # The setting of the running driver. It can differ from `open`, since users may be granted or refused
    # access in another way.
    open_in_driver: bool | None = None
    open_after_reboot: bool | None = None
    set_by: str | None = None  # The file or kernel option that decides at boot.


@dataclass(frozen=True)
class CpuProfiling:
    """Whether ordinary users can sample the CPU and read its counters."""

    sampling: bool
    counters: bool
    paranoid: int | None = None  # kernel.perf_event_paranoid
    events_on_offer: bool | None = None


def wants_profiling(expected: NodeSettings) -> bool:
    """Returns whether users should be able to profile on the GPUs, now or later."""
    return expected.profiling is not Profiling.CLOSED


def why_counters_may_be_closed(expected: NodeSettings) -> str:
    """Returns why the site accepts closed counters on this node, or an empty string if they must be open."""
    if expected.profiling is Profiling.PENDING:
        return "not opened yet; profiling is pending"
    return "closed by site policy" if expected.profiling is Profiling.CLOSED else ""


def gpu_problems(expected: NodeSettings, gpus: Sequence[Gpu]) -> list[Problem]:
    """Returns a problem for each GPU model with too few cards, and one for all GPUs that are not listed."""
    if expected.gpus is None:
        return []
    found, unlisted = _match_gpus(expected.gpus, gpus)
    problems = []
    for model, count in found.items():
        if count < expected.gpus[model]:
            message = f"{counted(count, model)} on the bus, and the site file expects {expected.gpus[model]}"
            problems.append(Problem(Status.FAIL, Cause.GPU_MISSING, message))
    if unlisted:
        names = [gpu.pci if gpu.model == Gpu.UNKNOWN_MODEL and gpu.pci else gpu.model for gpu in unlisted]
        problems.append(
            Problem(Status.WARN, Cause.GPU_UNEXPECTED, f"the site file does not list {some(names)}")
        )
    return problems


def count_missing_gpus(expected: NodeSettings, gpus: Sequence[Gpu]) -> int:
    """Returns how many of the GPUs in the site file the node lacks."""
    listed = expected.gpus or {}
    found, _ = _match_gpus(listed, gpus)
    return sum(listed.values()) - sum(found.values())


def _match_gpus(listed: Mapping[str, int], gpus: Sequence[Gpu]) -> tuple[dict[str, int], list[Gpu]]:
    """Returns how many GPUs match each listed model, up to its count, and the GPUs that are left over."""
    found = {}
    # A GPU of unknown model could be any model, so it is matched last.
    left_over = sorted(gpus, key=lambda gpu: gpu.model == Gpu.UNKNOWN_MODEL)
    # The longest names are matched first, so that `H100` does not take the cards of `H100 NVL`.
    for model in sorted(listed, key=len, reverse=True):
        matching = [
            gpu for gpu in left_over if gpu.model == Gpu.UNKNOWN_MODEL or model_matches(model, gpu.model)
        ]
        taken = matching[: listed[model]]
        for gpu in taken:
            left_over.remove(gpu)
        found[model] = len(taken)
    return found, left_over


def driver_problems(expected: NodeSettings, running: str | None) -> list[Problem]:
    """Returns a problem if the running driver is not the version that the site file names.

    Only as many parts as the site file gives are compared, so 580 matches 580.95.05.
    """
    if not (expected.driver and running):
        return []
    wanted = release(expected.driver)
    if release(running)[: len(wanted)] == wanted:
        return []
    message = f"the driver is {running}, and the site file expects {expected.driver}"
    return [Problem(Status.FAIL, Cause.DRIVER_UNEXPECTED, message)]


def counter_problems(expected: NodeSettings, access: CounterAccess) -> list[Problem]:
    """Returns a problem if the counters are not open or closed as the site wants, now or after a reboot."""
    if not wants_profiling(expected):
        return _counters_should_be_closed(access)
    if expected.profiling is Profiling.PENDING and not (access.open or access.open_in_driver):
        return []
    if not access.open:
        return [_counters_should_be_open(access)]
    if access.open_in_driver and access.open_after_reboot is False:
        why = "no modprobe.d file or kernel option opens them"
        if access.set_by:
            why = f"{access.set_by} closes them"
        message = f"the counters are open until the next reboot: {why}"
        return [Problem(Status.WARN, Cause.COUNTERS_NOT_PERSISTENT, message)]
    return []


def cpu_problems(expected: NodeSettings, cpu: CpuProfiling) -> list[Problem]:
    """Returns a problem for each of CPU sampling and CPU counters that is not open or closed as expected."""
    setting = f"perf_event_paranoid is {cpu.paranoid}"
    if not cpu.events_on_offer:
        setting += ", and the CPU offers no events"
    problems = []
    for what, policy, is_open in (
        ("CPU sampling", expected.cpu_sampling, cpu.sampling),
        ("CPU counters", expected.cpu_counters, cpu.counters),
    ):
        if policy is Access.OPEN and not is_open:
            problems.append(
                Problem(Status.FAIL, Cause.CPU_PROFILING_RESTRICTED, f"users have no {what}: {setting}")
            )
        if policy is Access.CLOSED and is_open:
            message = f"users have {what}: {setting}"
            problems.append(Problem(Status.FAIL, Cause.CPU_PROFILING_OPEN_AGAINST_POLICY, message))
    return problems


def required_module_problems(*, exists: bool) -> list[Problem]:
    """Returns a problem if a module that the site file names in full does not exist."""
    if exists:
        return []
    return [Problem(Status.FAIL, Cause.MODULE_MISSING, "the site file requires it, and it does not exist")]


def root_problems(expected: ModuleSettings, root: str | None, real_root: str | None) -> list[Problem]:
    """Returns a problem if the install folder is not the expected one, even with its links resolved."""
    if not expected.root or not root or expected.root in (root, real_root):
        return []
    return [
        Problem(
            Status.FAIL, Cause.ROOT_MISMATCH, f"its root is {root}, and the site file says {expected.root}"
        )
    ]


def cuda_problems(expected: ModuleSettings, cuda: str | None) -> list[Problem]:
    """Returns a problem if the CUDA release is not the expected one.

    nvcc gives only two numbers, such as 12.6, so only those are compared.
    """
    if not expected.cuda or not cuda or agree(expected.cuda, cuda, 2):
        return []
    return [
        Problem(
            Status.FAIL, Cause.VERSION_MISMATCH, f"CUDA is {cuda}, and the site file says {expected.cuda}"
        )
    ]


def ncu_problems(expected: ModuleSettings, ncu: str | None) -> list[Problem]:
    """Returns a problem if the version of ncu is not the expected one."""
    if not expected.ncu or not ncu or agree(expected.ncu, ncu):
        return []
    return [
        Problem(Status.FAIL, Cause.VERSION_MISMATCH, f"ncu is {ncu}, and the site file says {expected.ncu}")
    ]


def unprofilable_gpu_problem(
    model: str | None, reasons: Sequence[str], *, by_driver: bool = False
) -> Problem:
    """Returns the problem for a GPU on which no module may profile.

    Set `by_driver` if a newer driver would be enough to fix it.
    """
    message = f"no module can profile on the {model}: {some(reasons, 2) or 'none has an ncu'}"
    return Problem(Status.FAIL, Cause.DRIVER_TOO_OLD if by_driver else Cause.NO_USABLE_TOOLKIT, message)


def _counters_should_be_closed(access: CounterAccess) -> list[Problem]:
    """Returns a problem if the counters are open, or will be open after the next reboot."""
    cause = Cause.COUNTERS_OPEN_AGAINST_POLICY
    if access.open:
        return [Problem(Status.FAIL, cause, "users can read the counters, and the site file says closed")]
    if access.open_after_reboot:
        return [Problem(Status.WARN, cause, f"{access.set_by} will open the counters at the next reboot")]
    return []


def _counters_should_be_open(access: CounterAccess) -> Problem:
    """Returns the problem for counters that are closed, although the site wants them open."""
    if access.open_in_driver:
        why = "the driver's setting is open, yet ncu is refused"
    elif access.open_after_reboot:
        message = f"{access.set_by} opens the counters, but the running driver started without it"
        return Problem(Status.FAIL, Cause.COUNTERS_REBOOT_PENDING, message)
    else:
        why = "the counters are for root only"
    return Problem(Status.FAIL, Cause.COUNTERS_RESTRICTED, f"users cannot profile: {why}")
