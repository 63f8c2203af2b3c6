"""Looks, just before a GPU is used, whether it is idle and no one else's."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from modproof.observe.nvidia.nvml import Device, Driver, observe_driver
from modproof.observe.nvidia.occupancy import Occupancy, observe_occupancy
from modproof.schedulers.allocations import ALL_GPUS
from modproof.survey.context import Context
from modproof.survey.gpus import GpuFacts, is_visible
from modproof.system.workers import Unknown

_LINGER = 0.3  # Seconds for which the driver may still list a process of ours that has ended.


@dataclass(frozen=True)
class Availability:
    """For each GPU, its name in CUDA_VISIBLE_DEVICES, or why it must be left alone."""

    devices: dict[GpuFacts, str | Unknown]
    dcgm_running: bool = False


class IdleGpus:
    """Gives out GPUs that are idle at this moment. The answer is never cached."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._just_used = False

    def claim(self, gpus: Collection[GpuFacts]) -> Availability:
        """Which of these GPUs may be used now."""
        found = self._look(gpus)
        if self._just_used and any(isinstance(device, Unknown) for device in found.devices.values()):
            time.sleep(_LINGER)
            found = self._look(gpus)
        self._just_used = any(isinstance(device, str) for device in found.devices.values())
        return found

    def _look(self, gpus: Collection[GpuFacts]) -> Availability:
        context = self._context
        others = context.privileged(Occupancy, partial(observe_occupancy, context.plan.node, os.environ))
        driver = context.one(Driver, observe_driver)
        if isinstance(others, Unknown):
            return Availability(dict.fromkeys(gpus, others))
        if isinstance(driver, Unknown):
            return Availability(dict.fromkeys(gpus, driver))
        by_pci = {device.pci: device for device in driver.devices}
        devices = {gpu: self._name_if_idle(gpu, by_pci.get(gpu.bus.pci), others) for gpu in gpus}
        return Availability(devices, others.dcgm)

    def _name_if_idle(self, gpu: GpuFacts, device: Device | None, others: Occupancy) -> str | Unknown:
        if device is None:
            return Unknown("gpu-missing", "the driver lost this GPU during the run")
        processes = {instance.uuid: instance.processes for instance in device.mig_devices}
        if not processes:
            processes = {device.uuid: device.processes}
        our_uuids = [uuid for uuid in processes if is_visible(device, uuid)] or list(processes)
        # Slurm counts device files, which need not be in bus order.
        names = [ALL_GPUS, str(gpu.index), str(gpu.bus.minor), device.uuid, *processes]
        why_busy = _why_busy([processes[uuid] for uuid in our_uuids], names, others)
        if why_busy and not self._context.plan.options.probe_busy:
            return Unknown("gpu-busy", why_busy)
        return our_uuids[0]


def _why_busy(process_counts: list[int | None], names: list[str], others: Occupancy) -> str:
    if others.profilers:
        return f"another profiler ({others.profilers[0]}) is running on this node"
    if any(process_counts):
        return "a process is using the GPU"
    if None in process_counts:
        return "the driver would not say whether the GPU is in use"
    if any(name in others.allocated for name in names):
        return "the GPU belongs to another job"
    return ""
