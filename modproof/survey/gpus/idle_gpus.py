"""Checks, just before a GPU is used, that it is idle and does not belong to another job."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from modproof.observe.nvidia.mps import mps_is_running
from modproof.observe.nvidia.nvml import Device, Driver, observe_driver
from modproof.observe.nvidia.occupancy import Occupancy, observe_occupancy
from modproof.results.causes import Cause
from modproof.schedulers.allocations import ALL_GPUS
from modproof.survey.context import Context
from modproof.survey.gpus.devices import GpuFacts, is_visible
from modproof.system.workers import Unknown

_EXIT_DELAY = 0.3  # Seconds for which the driver may still list a probe's process after it has ended.


@dataclass(frozen=True)
class Availability:
    """For each GPU, its name in CUDA_VISIBLE_DEVICES, or why it must not be used."""

    devices: dict[GpuFacts, str | Unknown]
    dcgm_running: bool = False


class IdleGpus:
    """Finds the GPUs that are idle at this moment. The answer is never cached."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._just_used = False

    def claim(self, gpus: Collection[GpuFacts]) -> Availability:
        """Returns which of these GPUs may be used now."""
        return self._inspect_with_retry(gpus, even_if_busy=self._context.plan.options.probe_busy)

    def why_unavailable(self, gpu: GpuFacts) -> Unknown | None:
        """Returns why a healthy GPU might refuse a process now, or None. This ignores --probe-busy."""
        device = self._inspect_with_retry([gpu], even_if_busy=False).devices[gpu]
        if isinstance(device, Unknown):
            return device
        has_mps = self._context.privileged(bool, mps_is_running)
        if isinstance(has_mps, Unknown):
            return has_mps
        return (
            Unknown(Cause.GPU_BUSY, "CUDA refused the probe kernel, and MPS is running") if has_mps else None
        )

    def _inspect_with_retry(self, gpus: Collection[GpuFacts], *, even_if_busy: bool) -> Availability:
        """Inspects the GPUs. If one is not available just after a use, waits a moment and tries again."""
        found = self._inspect(gpus, even_if_busy)
        if self._just_used and any(isinstance(device, Unknown) for device in found.devices.values()):
            time.sleep(_EXIT_DELAY)
            found = self._inspect(gpus, even_if_busy)
        self._just_used = any(isinstance(device, str) for device in found.devices.values())
        return found

    def _inspect(self, gpus: Collection[GpuFacts], even_if_busy: bool) -> Availability:
        context = self._context
        occupancy = context.privileged(Occupancy, partial(observe_occupancy, context.plan.node, os.environ))
        driver = context.one(Driver, observe_driver)
        if isinstance(occupancy, Unknown):
            return Availability(dict.fromkeys(gpus, occupancy))
        if isinstance(driver, Unknown):
            return Availability(dict.fromkeys(gpus, driver))
        if any(name.isdecimal() for name in occupancy.allocated) and not _slurm_and_driver_numbers_match(
            occupancy, driver
        ):
            occupancy = replace(occupancy, allocated=(ALL_GPUS,))
        by_pci = {device.pci: device for device in driver.devices}
        devices = {gpu: _name_if_idle(gpu, by_pci.get(gpu.bus.pci), occupancy, even_if_busy) for gpu in gpus}
        return Availability(devices, occupancy.dcgm)


def _slurm_and_driver_numbers_match(occupancy: Occupancy, driver: Driver) -> bool:
    """Returns whether Slurm and the driver give the GPUs the same numbers.

    Slurm numbers the lines of gres.conf. Those include each MIG instance, and may leave a GPU out.
    """
    if any(device.mig for device in driver.devices):
        return False
    gres = occupancy.in_slurm
    return gres is None or (not gres.has_mig and gres.count == len(driver.devices))


def _name_if_idle(
    gpu: GpuFacts, device: Device | None, occupancy: Occupancy, even_if_busy: bool
) -> str | Unknown:
    """Returns the UUID of the GPU or of a MIG instance on it, or why the GPU must not be used."""
    if device is None:
        return Unknown(Cause.GPU_MISSING, "the driver lost this GPU during the run")
    if device.prohibited:
        return Unknown(Cause.GPU_PROHIBITED, "the GPU's compute mode is Prohibited")
    processes = {instance.uuid: instance.processes for instance in device.mig_devices}
    if not processes:
        processes = {device.uuid: device.processes}
    our_uuids = [uuid for uuid in processes if is_visible(device, uuid)] or list(processes)
    # Slurm counts device files, which need not be in bus order.
    names = [ALL_GPUS, str(gpu.index), str(gpu.bus.minor), device.uuid, *processes]
    why_busy = _why_busy([processes[uuid] for uuid in our_uuids], names, occupancy)
    if why_busy and not even_if_busy:
        return Unknown(Cause.GPU_BUSY, why_busy)
    return our_uuids[0]


def _why_busy(process_counts: list[int | None], names: list[str], occupancy: Occupancy) -> str:
    if occupancy.profilers:
        return f"another profiler ({occupancy.profilers[0]}) is running on this node"
    if any(process_counts):
        return "a process is using the GPU"
    if None in process_counts:
        return "the driver does not report whether the GPU is in use"
    if any(name in occupancy.allocated for name in names):
        return "the GPU belongs to another job"
    return ""
