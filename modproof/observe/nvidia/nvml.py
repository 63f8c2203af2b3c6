"""Asks the driver about its GPUs, through NVML. Call it only in a worker, since a broken driver can hang."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pynvml

_FABRIC_NOT_SUPPORTED = 0
_FABRIC_COMPLETED = 3
_COMPUTE_MODE_PROHIBITED = 2
_NO_LIBRARY = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)


@dataclass(frozen=True)
class MigDevice:
    """One MIG instance, and the number of compute processes on it if the driver reports that."""

    uuid: str
    processes: int | None


@dataclass(frozen=True)
class Link:
    """A GPU's PCIe link as it is now, and the best that it could be."""

    generation: int
    width: int
    max_generation: int
    max_width: int


@dataclass(frozen=True)
class Device:
    """One GPU as NVML describes it."""

    index: int
    pci: str
    uuid: str
    model: str
    compute_capability: str
    processes: int | None = 0  # None if the driver does not report it.
    exclusive: bool = False
    mig: bool = False
    mig_devices: tuple[MigDevice, ...] = ()
    fabric_ready: bool = True
    prohibited: bool = False  # Its compute mode lets no process use it.


@dataclass(frozen=True)
class Driver:
    """The driver's version and GPUs, or the error that kept NVML from starting."""

    version: str | None = None
    devices: tuple[Device, ...] = ()
    error: str = ""
    mismatch: bool = False
    library_missing: bool = False


def observe_driver() -> Driver:
    """Asks NVML for the driver's version and its GPUs."""
    try:
        pynvml.nvmlInit()
        version = pynvml.nvmlSystemGetDriverVersion()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        return Driver(
            error=str(error),
            mismatch=error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
            library_missing=error.value in _NO_LIBRARY,
        )
    devices = []
    for index in range(count):
        if device := _optional(_device, index):  # One lost GPU must not hide the others.
            devices.append(device)
    ask("nvmlShutdown")
    return Driver(version, tuple(devices))


def link_readings() -> Iterator[dict[str, Link]]:
    """Yields each GPU's link as it is now, by PCI address, for as long as the caller asks."""
    handles = handles_by_address()
    while True:
        links = {}
        for pci, handle in handles.items():
            if link := _optional(_link, handle):
                links[pci] = link
        yield links


def handles_by_address() -> dict[str, Any]:
    """Starts NVML, and returns its handle for each GPU that answers."""
    pynvml.nvmlInit()
    handles = {}
    for index in range(pynvml.nvmlDeviceGetCount()):
        handle = ask("nvmlDeviceGetHandleByIndex", index)
        if handle and (address := _optional(_address, handle)):
            handles[address] = handle
    return handles


def ask(function: str, *arguments: Any) -> Any:
    """Calls an NVML function and returns its result. Returns None if it fails, or if the bindings lack it."""
    call = getattr(pynvml, function, None)
    return _optional(call, *arguments) if call else None


def _address(handle: Any) -> str:
    pci = pynvml.nvmlDeviceGetPciInfo(handle)
    return f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0"


def _optional(call: Callable[..., Any], *arguments: Any) -> Any:
    """Returns the result of a call, or None if NVML gives an error."""
    try:
        return call(*arguments)
    except pynvml.NVMLError:
        return None


def _device(index: int) -> Device:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    mig_modes = ask("nvmlDeviceGetMigMode", handle)  # The current mode and the pending mode.
    mig = bool(mig_modes and mig_modes[0])
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    compute_mode = ask("nvmlDeviceGetComputeMode", handle)
    return Device(
        index,
        pci=_address(handle),
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        model=pynvml.nvmlDeviceGetName(handle),
        compute_capability=f"{major}.{minor}",
        processes=_processes(handle),
        exclusive=bool(compute_mode),
        mig=mig,
        mig_devices=_mig_devices(handle) if mig else (),
        fabric_ready=_fabric_ready(handle),
        prohibited=compute_mode == _COMPUTE_MODE_PROHIBITED,
    )


def _processes(handle: Any) -> int | None:
    """Returns the number of compute processes on a GPU, or None if the driver does not report it.

    Graphics processes do not count. A GUI node always has a display server, and a probe cannot disturb it.
    """
    running = ask("nvmlDeviceGetComputeRunningProcesses", handle)
    if running is None:
        return _processes_on_an_old_driver(handle)
    return len(running)


def _processes_on_an_old_driver(handle: Any) -> int | None:
    """Counts the compute processes with the first version of the call. Drivers before 510 lack the newest."""
    first_version = ask("_nvmlGetFunctionPointer", "nvmlDeviceGetComputeRunningProcesses")
    if not first_version:
        return None
    count = ctypes.c_uint(0)
    status = first_version(handle, ctypes.byref(count), None)
    if status in (pynvml.NVML_SUCCESS, pynvml.NVML_ERROR_INSUFFICIENT_SIZE):
        return count.value
    return None


def _mig_devices(handle: Any) -> tuple[MigDevice, ...]:
    slots = ask("nvmlDeviceGetMaxMigDeviceCount", handle) or 0
    devices = []
    for slot in range(slots):
        if instance := ask("nvmlDeviceGetMigDeviceHandleByIndex", handle, slot):
            devices.append(MigDevice(pynvml.nvmlDeviceGetUUID(instance), _processes(instance)))
    return tuple(devices)


def _fabric_ready(handle: Any) -> bool:
    """Returns whether the GPU's NVLink fabric is ready. True also if it has no fabric, or reports none."""
    info = ask("c_nvmlGpuFabricInfo_t")
    if info is None:
        return True
    ask("nvmlDeviceGetGpuFabricInfo", handle, ctypes.byref(info))
    if info.state == _FABRIC_NOT_SUPPORTED:
        return True
    is_settled = info.status in (pynvml.NVML_SUCCESS, pynvml.NVML_ERROR_NOT_SUPPORTED)
    return bool(info.state == _FABRIC_COMPLETED and is_settled)


def _link(handle: Any) -> Link:
    return Link(
        generation=pynvml.nvmlDeviceGetCurrPcieLinkGeneration(handle),
        width=pynvml.nvmlDeviceGetCurrPcieLinkWidth(handle),
        max_generation=pynvml.nvmlDeviceGetMaxPcieLinkGeneration(handle),
        max_width=pynvml.nvmlDeviceGetMaxPcieLinkWidth(handle),
    )
