"""Finds the node's GPUs, through the PCI bus and the driver."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import partial

from modproof.config.inventory import sm_of
from modproof.observe.nvidia.bus import Bus, BusGpu, DeviceFile
from modproof.observe.nvidia.counters import BootSetting, Counters, observe_boot_setting, observe_counters
from modproof.observe.nvidia.nvml import Device, Driver, observe_driver
from modproof.results.report import Gpu
from modproof.schedulers.allocations import job_id
from modproof.schedulers.own_job import job_holds_the_shown_gpus, may_be_adopted
from modproof.survey.context import Context
from modproof.system.workers import NOT_STARTED, Unknown

_PASSTHROUGH_DRIVERS = ("vfio-pci", "pci-stub", "pciback", "nvgrace_gpu_vfio_pci")


@dataclass(frozen=True)
class GpuFacts:
    """One GPU on the bus."""

    index: int  # Its position in bus order. nvidia-smi has the same number if it sees all GPUs.
    bus: BusGpu
    device: Device | None  # None if the driver does not show it.
    why_untested: str = ""  # Why this run must not test the GPU. Empty if it may.

    @property
    def sm(self) -> int | None:
        """Its architecture, such as 90 for Hopper."""
        return sm_of(self.device.compute_capability) if self.device else None

    @property
    def model(self) -> str | None:
        """Its name, if the driver gives one."""
        return self.device.model if self.device else self.bus.model

    def record(self) -> Gpu:
        """Returns the GPU in the form for the report."""
        device = self.device
        if device is None:
            return Gpu(self.model or Gpu.UNKNOWN_MODEL, index=self.index, pci=self.bus.pci)
        return Gpu(device.model, device.compute_capability, self.index, device.uuid, self.bus.pci, device.mig)


@dataclass(frozen=True)
class NodeGpus:
    """All the GPUs of a node, their driver, and its setting for the performance counters."""

    all: tuple[GpuFacts, ...] = ()
    bus: Bus | Unknown = field(default_factory=Bus)
    driver: Driver | Unknown = field(default_factory=Driver)
    counters: Counters | Unknown = field(default_factory=Counters)

    @property
    def usable(self) -> list[GpuFacts]:
        """The GPUs that the driver shows and that this run may use. They may be busy."""
        return [gpu for gpu in self.all if gpu.device and not gpu.why_untested]

    @property
    def driver_version(self) -> str | None:
        """The version of the running kernel module, or else of its library."""
        if isinstance(self.bus, Bus) and self.bus.kernel_driver:
            return self.bus.kernel_driver
        return self.driver.version if isinstance(self.driver, Driver) else None


def survey_gpus(context: Context, bus: Bus | Unknown) -> NodeGpus:
    """Asks the driver about the GPUs on this bus. Nothing is started on them."""
    counters = _counter_settings(context)
    seen_bus = bus if isinstance(bus, Bus) else Bus()
    driver: Driver | Unknown
    if seen_bus.kernel_driver or os.path.exists("/dev/nvidiactl"):
        driver = context.one(Driver, observe_driver)
    else:
        driver = Driver() if isinstance(bus, Bus) else NOT_STARTED

    devices = {device.pci: device for device in driver.devices} if isinstance(driver, Driver) else {}
    # In a sandbox, the driver may show a GPU that is not visible on the bus.
    on_bus = {pci: BusGpu(pci, "nvidia") for pci in devices}
    on_bus.update((gpu.pci, gpu) for gpu in seen_bus.gpus)
    all_are_given = bool(devices) and _were_given_to_our_job(context, seen_bus, len(on_bus))
    gpus = []
    for index, pci in enumerate(sorted(on_bus)):
        device = devices.get(pci)
        is_given = all_are_given and on_bus[pci].device_file is not DeviceFile.HIDDEN
        why_untested = _why_not_usable(device, is_given) if device else _why_hidden(on_bus[pci], seen_bus)
        gpus.append(GpuFacts(index, on_bus[pci], device, why_untested))
    return NodeGpus(tuple(gpus), bus, driver, counters)


def is_visible(device: Device, uuid: str) -> bool:
    """Returns whether the caller's environment allows the use of this GPU or MIG instance, by UUID."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return not job_id(os.environ)
    for name in map(str.strip, visible.split(",")):
        if name == str(device.index):
            return True
        if name.startswith(("GPU-", "MIG-")) and (uuid.startswith(name) or device.uuid.startswith(name)):
            return True
    return False


def _were_given_to_our_job(context: Context, bus: Bus, total: int) -> bool:
    """Returns whether the job owns every GPU that the driver shows, though CUDA_VISIBLE_DEVICES is unset."""
    if not may_be_adopted(os.environ):
        return False
    confined = any(gpu.device_file is DeviceFile.HIDDEN for gpu in bus.gpus)
    ask = partial(job_holds_the_shown_gpus, context.plan.node, os.environ, total, confined=confined)
    return context.privileged(bool, ask) is True


def _counter_settings(context: Context) -> Counters | Unknown:
    boot_setting = context.privileged(BootSetting, observe_boot_setting)
    if isinstance(boot_setting, Unknown):
        return boot_setting
    return context.one(Counters, partial(observe_counters, boot_setting))


def _why_hidden(gpu: BusGpu, bus: Bus) -> str:
    """Returns a harmless reason why the driver does not show a GPU, or an empty string."""
    if gpu.driver in _PASSTHROUGH_DRIVERS:
        return "the GPU is passed to a virtual machine"
    if gpu.excluded:
        return "the driver is told to exclude the GPU"
    if gpu.device_file is DeviceFile.HIDDEN:
        return "the GPU is hidden from this job"
    container_has_the_driver = bus.in_container and bus.kernel_driver and not bus.missing_files
    if container_has_the_driver and gpu.driver == "nvidia" and gpu.device_file is DeviceFile.MISSING:
        return "the GPU is not given to this container"
    return ""


def _why_not_usable(device: Device, is_given: bool) -> str:
    """Returns why this run may not use a GPU that the driver shows, or an empty string."""
    if device.mig and not device.mig_devices:
        return "the GPU is in MIG mode with no instance"
    uuids = [device.uuid, *(instance.uuid for instance in device.mig_devices)]
    if is_given or any(is_visible(device, uuid) for uuid in uuids):
        return ""
    return "the GPU is not this job's" if job_id(os.environ) else "CUDA_VISIBLE_DEVICES hides the GPU"
