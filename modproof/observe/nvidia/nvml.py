"""What the driver says about its GPUs. Only ever called in a worker: a sick driver hangs its caller."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pynvml

_FABRIC_COMPLETED = 3


@dataclass(frozen=True)
class MigDevice:
    uuid: str
    processes: int | None


@dataclass(frozen=True)
class Link:
    generation: int
    width: int
    max_generation: int
    max_width: int


@dataclass(frozen=True)
class Device:
    index: int
    pci: str
    uuid: str
    model: str
    compute_capability: str
    processes: int | None = 0  # None if the driver would not say.
    exclusive: bool = False
    mig: bool = False
    mig_devices: tuple[MigDevice, ...] = ()
    fabric_ready: bool = True


@dataclass(frozen=True)
class Driver:
    version: str | None = None
    devices: tuple[Device, ...] = ()
    error: str = ""
    mismatch: bool = False
    library_missing: bool = False


def observe_driver() -> Driver:
    try:
        pynvml.nvmlInit()
        version, count = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        return Driver(
            error=str(error),
            mismatch=error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
            library_missing=error.value
            in (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND),
        )
    # One lost GPU must not hide the others.
    devices = tuple(filter(None, (_optional(_device, index) for index in range(count))))
    _optional(pynvml.nvmlShutdown)
    return Driver(version, devices)


def link_readings() -> Iterator[dict[str, Link]]:
    """Without end: each GPU's link as it is now, by PCI address."""
    pynvml.nvmlInit()
    found = (
        _optional(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(pynvml.nvmlDeviceGetCount())
    )
    handles = {_address(handle): handle for handle in found if handle}
    while True:
        yield {pci: link for pci, handle in handles.items() if (link := _optional(_link, handle))}


def _address(handle: Any) -> str:
    pci = pynvml.nvmlDeviceGetPciInfo(handle)
    return f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0"


def _optional(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except pynvml.NVMLError:
        return None


def _device(index: int) -> Device:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    mig = bool((_optional(pynvml.nvmlDeviceGetMigMode, handle) or [0])[0])
    return Device(
        index,
        pci=_address(handle),
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        model=pynvml.nvmlDeviceGetName(handle),
        compute_capability="{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
        processes=_processes(handle),
        exclusive=bool(_optional(pynvml.nvmlDeviceGetComputeMode, handle)),
        mig=mig,
        mig_devices=_mig_devices(handle) if mig else (),
        fabric_ready=_optional(_fabric_ready, handle) is not False,
    )


def _processes(handle: Any) -> int | None:
    """Compute processes only: a display server is always there on a GUI node, and takes no harm."""
    running = _optional(pynvml.nvmlDeviceGetComputeRunningProcesses, handle)
    if running is None:  # Drivers before 510 lack the current form of that call.
        count = ctypes.c_uint(0)
        first_form = _optional(pynvml._nvmlGetFunctionPointer, "nvmlDeviceGetComputeRunningProcesses")
        status = first_form(handle, ctypes.byref(count), None) if first_form else None
        return count.value if status in (pynvml.NVML_SUCCESS, pynvml.NVML_ERROR_INSUFFICIENT_SIZE) else None
    return len(running)


def _mig_devices(handle: Any) -> tuple[MigDevice, ...]:
    slots = range(_optional(pynvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0)
    instances = filter(
        None, (_optional(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, slot) for slot in slots)
    )
    return tuple(MigDevice(pynvml.nvmlDeviceGetUUID(each), _processes(each)) for each in instances)


def _fabric_ready(handle: Any) -> bool:
    info = pynvml.c_nvmlGpuFabricInfo_t()
    pynvml.nvmlDeviceGetGpuFabricInfo(handle, ctypes.byref(info))
    return bool(info.state == 0 or (info.state == _FABRIC_COMPLETED and info.status == 0))


def _link(handle: Any) -> Link:
    return Link(
        pynvml.nvmlDeviceGetCurrPcieLinkGeneration(handle),
        pynvml.nvmlDeviceGetCurrPcieLinkWidth(handle),
        pynvml.nvmlDeviceGetMaxPcieLinkGeneration(handle),
        pynvml.nvmlDeviceGetMaxPcieLinkWidth(handle),
    )
