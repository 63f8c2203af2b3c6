"""The node's GPUs as bus and driver show them, and which of them we may use just now."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from modproof.config.inventory import sm_of
from modproof.observe.nvidia.bus import Bus, BusGpu, observe_bus
from modproof.observe.nvidia.counters import BootSetting, Counters, observe_boot_setting, observe_counters
from modproof.observe.nvidia.nvml import Device, Driver, observe_driver
from modproof.observe.nvidia.occupancy import Occupancy, job_id, observe_occupancy
from modproof.results.model import Gpu
from modproof.survey.context import Context
from modproof.survey.module_facts import NOT_ASKED
from modproof.system.workers import Unknown

_PASSED_ON = ("vfio-pci", "pci-stub", "pciback", "nvgrace_gpu_vfio_pci")
_LINGER = 0.3  # The driver may list our own last process for a moment.


@dataclass(frozen=True)
class GpuFacts:
    index: int  # In bus order, as nvidia-smi counts when it sees them all.
    bus: BusGpu
    device: Device | None
    untested: str  # Why it is not ours to test.

    @property
    def sm(self) -> int | None:
        return sm_of(self.device.compute_capability) if self.device else None

    @property
    def model(self) -> str | None:
        return self.device.model if self.device else self.bus.model

    def record(self) -> Gpu:
        device = self.device
        capability, uuid = (device.compute_capability, device.uuid) if device else (None, None)
        return Gpu(
            self.model or "unknown", capability, self.index, uuid, self.bus.pci, bool(device and device.mig)
        )


class Gpus:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.bus = context.one(Bus, observe_bus)
        boot = context.privileged(BootSetting, observe_boot_setting)
        self.counters = (
            boot if isinstance(boot, Unknown) else context.one(Counters, partial(observe_counters, boot))
        )
        self.driver: Driver | Unknown = Driver() if isinstance(self.bus, Bus) else NOT_ASKED
        bus = self.bus if isinstance(self.bus, Bus) else Bus()
        if bus.kernel_driver or os.path.exists("/dev/nvidiactl"):
            self.driver = context.one(Driver, observe_driver)
        devices = {each.pci: each for each in self.driver.devices} if isinstance(self.driver, Driver) else {}
        on_bus = {**{pci: BusGpu(pci, "nvidia") for pci in devices}, **{each.pci: each for each in bus.gpus}}
        self.cards = [
            GpuFacts(index, on_bus[pci], devices.get(pci), _why_untested(on_bus[pci], devices.get(pci), bus))
            for index, pci in enumerate(sorted(on_bus))
        ]
        self.dcgm = False
        self._used = False

    @property
    def driver_version(self) -> str | None:
        running = self.bus.kernel_driver if isinstance(self.bus, Bus) else None
        return running or (self.driver.version if isinstance(self.driver, Driver) else None)

    @property
    def ours(self) -> list[GpuFacts]:
        return [card for card in self.cards if card.device and not card.untested]

    def claim(self, cards: Collection[GpuFacts]) -> dict[GpuFacts, str | Unknown]:
        """Looks again, just before use. Gives each card's name for CUDA, or why it must be left alone."""
        claims = self._look(cards)
        if self._used and any(isinstance(each, Unknown) for each in claims.values()):
            time.sleep(_LINGER)
            claims = self._look(cards)
        self._used = any(isinstance(each, str) for each in claims.values())
        return claims

    def _look(self, cards: Collection[GpuFacts]) -> dict[GpuFacts, str | Unknown]:
        context = self.context
        others = context.privileged(Occupancy, partial(observe_occupancy, context.plan.node, os.environ))
        driver = context.one(Driver, observe_driver)
        if isinstance(others, Unknown):
            return dict.fromkeys(cards, others)
        if isinstance(driver, Unknown):
            return dict.fromkeys(cards, driver)
        self.dcgm = others.dcgm
        now = {device.pci: device for device in driver.devices}
        return {card: self._claim(card, now.get(card.bus.pci), others) for card in cards}

    def _claim(self, card: GpuFacts, device: Device | None, others: Occupancy) -> str | Unknown:
        if device is None:
            return Unknown("gpu-missing", "the driver lost this GPU during the run")
        units = [(each.uuid, each.processes) for each in device.mig_devices] or [
            (device.uuid, device.processes)
        ]
        ours = [unit for unit in units if _is_visible(device, unit[0])] or units
        # Slurm counts device files, which need not be in bus order.
        names = ("all", str(card.index), str(card.bus.minor), device.uuid, *(uuid for uuid, _ in units))
        if self.context.plan.options.probe_busy:
            reason = ""
        elif others.profilers:
            reason = f"another profiler ({others.profilers[0]}) is running on this node"
        elif any(processes for _, processes in ours):
            reason = "a process is using the GPU"
        elif any(processes is None for _, processes in ours):
            reason = "the driver would not say whether the GPU is in use"
        else:
            reason = "the GPU belongs to another job" * any(name in others.allocated for name in names)
        return Unknown("gpu-busy", reason) if reason else ours[0][0]


def _is_visible(device: Device, uuid: str) -> bool:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return not job_id(os.environ)
    names = [name.strip() for name in visible.split(",")]
    by_uuid = (name for name in names if name.startswith(("GPU-", "MIG-")))
    return str(device.index) in names or any(
        each.startswith(name) for name in by_uuid for each in (uuid, device.uuid)
    )


def _why_untested(gpu: BusGpu, device: Device | None, bus: Bus) -> str:
    if device is None:
        if gpu.driver in _PASSED_ON:
            return "the GPU is passed to a virtual machine"
        if gpu.excluded:
            return "the driver is told to exclude the GPU"
        if gpu.device_file == "hidden":
            return "the GPU is hidden from this job"
        given_others = bus.in_container and bus.kernel_driver and not bus.missing_files
        withheld = given_others and gpu.driver == "nvidia" and gpu.device_file == "missing"
        return "the GPU is not given to this container" if withheld else ""
    if device.mig and not device.mig_devices:
        return "the GPU is in MIG mode with no instance"
    if not any(
        _is_visible(device, uuid) for uuid in (device.uuid, *(each.uuid for each in device.mig_devices))
    ):
        return (
            "the GPU is not this job's" if job_id(os.environ) else "CUDA_VISIBLE_DEVICES leaves the GPU out"
        )
    return ""
