"""The node has the GPUs that it should have, with a driver and device files that users can use."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modproof.base.text import counted, some
from modproof.config.expectations import count_missing_gpus, driver_problems, gpu_problems
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, blocked, end_with_error, end_with_failure, known, not_applicable
from modproof.observe.nvidia.bus import Bus, DeviceFile
from modproof.observe.nvidia.nvml import Driver
from modproof.results.causes import CAUSES, Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence, GpuSource
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.schedulers.allocations import job_id
from modproof.schedulers.slurm_nodes import Gres
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.probes import ProbeResult
from modproof.survey.in_slurm import InSlurm
from modproof.system.workers import Unknown


def test_gpus(
    gpus: NodeGpus, in_slurm: InSlurm | Unknown, plan: Plan, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The bus and the driver show the GPUs that the site file, or else Slurm and the store, expect."""
    lost = [gpu.bus.pci for gpu in gpus.all if not gpu.device and not gpu.why_untested]
    expected, not_on_the_bus = _compare_bus_with_expected(gpus, lost, in_slurm, plan, problems, evidence)
    if expected:
        evidence[Evidence.EXPECTED] = expected
    if not_on_the_bus or lost:
        evidence[Evidence.MISSING_GPUS] = not_on_the_bus + len(lost)
    if not gpus.all and not any(expected.values()):
        not_applicable(Cause.NO_GPU, "no NVIDIA GPU")

    untested = {str(gpu.index): gpu.why_untested for gpu in gpus.all if gpu.why_untested}
    if untested:
        evidence[Evidence.UNTESTED] = untested
    if lost:
        evidence[Evidence.LOST] = lost
        message = f"the driver does not show the GPU at {some(lost)}"
        problems.fail(Cause.GPU_MISSING, message, because=[Key(Check.DRIVER), Key(Check.DEVICE_FILES)])


def test_driver(
    gpus: NodeGpus,
    awaiting_fabric: Sequence[GpuFacts],
    probes: Sequence[ProbeResult],
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """The expected kernel module is loaded, its library matches and answers, and any fabric is ready."""
    bus = known(gpus.bus)
    should_work = _gpus_that_should_work(gpus)
    if isinstance(gpus.driver, Unknown) and gpus.driver.cause == Cause.TIMEOUT:
        end_with_error(Cause.DRIVER_HANGS, "the driver did not answer in time")
    driver = known(gpus.driver)
    evidence.update(kernel=bus.kernel_driver, library=driver.version)

    if not bus.kernel_driver and not driver.version:
        message = "the nvidia kernel module is not loaded"
        other_drivers = [gpu.bus.driver for gpu in should_work if gpu.bus.driver]
        if other_drivers:
            message += f"; {other_drivers[0]} holds the GPU"
        end_with_failure(Cause.DRIVER_NOT_LOADED, message)

    problems.add_all(driver_problems(plan.expected, gpus.driver_version))
    _report_driver_library(driver, bus, problems)
    _report_fabric(awaiting_fabric, probes, problems, evidence)


def test_device_files(gpus: NodeGpus, plan: Plan, problems: Problems, evidence: dict[str, Any]) -> None:
    """The driver's files in /dev exist, and the checking user can open them."""
    bus = known(gpus.bus)
    should_work = _gpus_that_should_work(gpus)
    if not gpus.driver_version:
        blocked("there is no driver", Key(Check.DRIVER))

    denied = [*bus.denied_files, *_device_files(should_work, DeviceFile.DENIED)]
    if denied:
        evidence["denied"] = denied
        message = f"{plan.account.name} may not open {some(denied)}"
        if bus.reserved_for:  # The site's real users may have access, so this proves nothing about them.
            remedy = "set `user` in the site file to an account that may use the GPUs"
            message += f", which only {bus.reserved_for} may use"
            problems.add(Problem(Status.ERROR, Cause.DEVICE_FILES_DENIED, message, remedy=remedy))
        else:
            problems.fail(Cause.DEVICE_FILES_DENIED, message)

    missing = [*bus.missing_files, *_device_files(should_work, DeviceFile.MISSING)]
    if missing:
        evidence["missing"] = missing
    if missing and bus.files_made_on_demand:
        problems.warn(
            Cause.DEVICE_FILES_MISSING, f"{some(missing)} appeared only on first use, too late for containers"
        )
    elif missing:
        problems.fail(Cause.DEVICE_FILES_MISSING, f"{some(missing)} does not exist")


def _compare_bus_with_expected(
    gpus: NodeGpus,
    lost: Sequence[str],
    in_slurm: InSlurm | Unknown,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> tuple[dict[str, int], int]:
    """Reports the differences between the GPUs on the bus and those that the node should have.

    Returns how many GPUs each source expects, and how many are not on the bus. `lost` has the PCI addresses
    of the GPUs that are on the bus, and that the driver does not show.
    """
    bus = known(gpus.bus)
    gres = in_slurm.gres if isinstance(in_slurm, InSlurm) else None
    other_counts = _counts_of_slurm_and_the_store(bus, gres, plan)
    shortfalls = _shortfalls(gpus, gres, other_counts)
    if plan.expected.gpus is None:
        _note_if_slurm_was_not_asked(in_slurm, gpus, evidence)
        for problem in shortfalls:
            problems.add(problem)
        return other_counts, max(shortfalls.values(), default=0)

    on_the_bus = [gpu.record() for gpu in gpus.all]
    expected = {GpuSource.SITE_FILE: sum(plan.expected.gpus.values())}
    has_too_few = len(gpus.all) < expected[GpuSource.SITE_FILE]
    not_on_the_bus = count_missing_gpus(plan.expected, on_the_bus)
    if shortfalls and has_too_few:
        expected.update(other_counts)  # Slurm or the store confirms the loss.
    elif not_on_the_bus and not lost:
        evidence[Evidence.SITE_FILE_ALONE] = True
    for problem in gpu_problems(plan.expected, on_the_bus):
        remedy = None
        if problem.cause == Cause.GPU_MISSING and not has_too_few:  # The node has other models instead.
            remedy = "correct the site file, or install the GPUs that it names"
        problems.add(replace(problem, remedy=remedy))
    return expected, not_on_the_bus


def _counts_of_slurm_and_the_store(bus: Bus, gres: Gres | None, plan: Plan) -> dict[str, int]:
    """Returns how many GPUs Slurm and the store each expect. A source with no count is left out."""
    counts = {}
    if gres is not None:
        counts[GpuSource.GRES] = 0 if bus.has_other_gpus and not bus.gpus else gres.count
    if plan.options.gpus_last_seen:
        counts[GpuSource.STORE] = plan.options.gpus_last_seen
    return counts


def _shortfalls(gpus: NodeGpus, gres: Gres | None, counts: dict[str, int]) -> dict[Problem, int]:
    """Returns a problem for Slurm and for the store if it expects more GPUs, with the number missing."""
    found = _fewer_than_gres(gpus, gres) if gres and counts[GpuSource.GRES] else {}
    last_seen = counts.get(GpuSource.STORE, 0)
    if len(gpus.all) < last_seen:
        message = f"{counted(len(gpus.all), 'GPU')} on the bus, and the store last saw {last_seen}"
        usual_remedy = CAUSES[Cause.GPU_MISSING].remedy
        remedy = f"{usual_remedy}; if it was taken out, run modproof retire --cause gpu-missing"
        found[Problem(Status.FAIL, Cause.GPU_MISSING, message, remedy=remedy)] = last_seen - len(gpus.all)
    return found


def _fewer_than_gres(gpus: NodeGpus, gres: Gres) -> dict[Problem, int]:
    """Returns a problem, with the number of missing GPUs, if Slurm's Gres has more than the node shows."""
    devices = [gpu.device for gpu in gpus.all if gpu.device]
    found, what = len(gpus.all), f"{counted(len(gpus.all), 'GPU')} on the bus"
    if gres.has_mig or any(device.mig for device in devices):
        if len(devices) < len(gpus.all) or job_id(os.environ):
            return {}  # Slurm counts MIG instances, and this run cannot see them all.
        found = sum(len(device.mig_devices) if device.mig else 1 for device in devices)
        what = f"{found} GPUs and MIG instances"
    if found >= gres.count:
        return {}
    problem = Problem(Status.FAIL, Cause.GPU_MISSING, f"{what}, and Slurm's Gres has {gres.count}")
    return {problem: gres.count - found}


def _note_if_slurm_was_not_asked(
    in_slurm: InSlurm | Unknown, gpus: NodeGpus, evidence: dict[str, Any]
) -> None:
    if isinstance(in_slurm, Unknown):  # A Slurm controller that is down is not a fault of the node.
        evidence[Evidence.NOT_RULED_OUT] = "that Slurm expects more GPUs, since it did not answer"
    elif in_slurm.found_no_cluster and gpus.all:
        evidence[Evidence.SLURM_NOT_ASKED] = True


def _report_driver_library(driver: Driver, bus: Bus, problems: Problems) -> None:
    """Reports a driver library that does not match the kernel module, or that fails to start."""
    versions_differ = driver.version and bus.kernel_driver and driver.version != bus.kernel_driver
    if driver.mismatch or versions_differ:
        library = driver.version or "another version"
        message = f"the running driver is {bus.kernel_driver}, and its library is {library}"
        problems.fail(Cause.DRIVER_MISMATCH, message)
    elif driver.error:
        # NVML also fails when it cannot open the device files.
        because = [] if driver.library_missing else [Key(Check.DEVICE_FILES)]
        problems.fail(Cause.DRIVER_NOT_LOADED, f"NVML says: {driver.error}", because)


def _report_fabric(
    awaiting_fabric: Sequence[GpuFacts],
    probes: Sequence[ProbeResult],
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Reports the GPUs whose fabric is not ready.

    On some healthy GPUs, the driver always reports that the fabric is not ready. So it is a fault only if the
    probe kernel fails too. No kernel runs on a busy GPU, so there the question stays open.
    """
    busy = [
        probe.gpu for probe in probes if isinstance(probe.run, Unknown) and probe.run.cause == Cause.GPU_BUSY
    ]
    if waiting := [str(gpu.index) for gpu in awaiting_fabric if gpu not in busy]:
        message = f"the fabric is not ready for GPU {','.join(waiting)}"
        problems.fail(Cause.FABRIC_NOT_READY, message, parts=[f"GPU {index}" for index in waiting])
    elif awaiting_fabric:
        evidence[Evidence.NOT_RULED_OUT] = "that the fabric is not ready, since the GPU is busy"


def _gpus_that_should_work(gpus: NodeGpus) -> list[GpuFacts]:
    """Returns the GPUs that are not hidden from the driver on purpose. Ends the check if there are none."""
    if not gpus.all:
        not_applicable(Cause.NO_GPU, "no NVIDIA GPU")
    should_work = [gpu for gpu in gpus.all if gpu.device or not gpu.why_untested]
    if not should_work:
        not_applicable(Cause.GPU_UNTESTED, gpus.all[0].why_untested)
    return should_work


def _device_files(gpus: list[GpuFacts], state: DeviceFile) -> list[str]:
    return [
        f"/dev/nvidia{gpu.bus.minor}"
        for gpu in gpus
        if gpu.bus.minor is not None and gpu.bus.device_file is state
    ]
