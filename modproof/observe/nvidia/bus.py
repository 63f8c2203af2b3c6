"""What sysfs, /proc and /dev say about NVIDIA GPUs. Nothing here touches one."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass
from enum import Enum

from modproof.observe.host import contents
from modproof.observe.search_path import SYSTEM_PATH, which

_DISPLAY_CLASSES = ("0x0300", "0x0302")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")


class DeviceFile(Enum):
    """Whether the user can open a device file."""

    PRESENT = "present"
    MISSING = "missing"
    DENIED = "denied"  # By its mode.
    HIDDEN = "hidden"  # By a cgroup.


@dataclass(frozen=True)
class BusGpu:
    pci: str
    driver: str | None = None
    model: str | None = None
    minor: int | None = None
    excluded: bool = False
    device_file: DeviceFile = DeviceFile.PRESENT


@dataclass(frozen=True)
class Bus:
    gpus: tuple[BusGpu, ...] = ()
    kernel_driver: str | None = None
    missing_files: tuple[str, ...] = ()  # Those that all GPUs share.
    denied_files: tuple[str, ...] = ()
    files_made_on_demand: bool = False
    in_container: bool = False


def observe_bus() -> Bus:
    """Comes before NVML or CUDA, which can create the device files and so hide that they were missing."""
    addresses = {
        os.path.basename(folder) for folder in glob.glob("/sys/bus/pci/devices/*") if _is_gpu(folder)
    }
    addresses |= {os.path.basename(folder) for folder in glob.glob("/proc/driver/nvidia/gpus/*")}
    shared = {path: _device_state(path) for path in ("/dev/nvidiactl", "/dev/nvidia-uvm")}
    helper = which("nvidia-modprobe", SYSTEM_PATH.split(":"))
    return Bus(
        gpus=tuple(map(_gpu, sorted(addresses))),
        kernel_driver=parse_driver_version(contents("/proc/driver/nvidia/version")),
        missing_files=tuple(path for path, state in shared.items() if state is DeviceFile.MISSING),
        denied_files=tuple(path for path, state in shared.items() if state is DeviceFile.DENIED),
        files_made_on_demand=bool(helper and os.stat(helper).st_mode & 0o4000),
        # Virtual machines built from images have the marks too, but they see the kernel's threads.
        in_container=any(map(os.path.exists, _CONTAINER_MARKS)) and contents("/proc/2/comm") != "kthreadd\n",
    )


def parse_driver_version(text: str) -> str | None:
    found = re.search(r"NVRM version:.*?\s([0-9]{3,4}(?:\.[0-9]{1,4}){1,2})\s", text)
    return found[1] if found else None


def _is_gpu(folder: str) -> bool:
    is_nvidia = contents(f"{folder}/vendor").strip() == "0x10de"
    is_virtual_function = os.path.lexists(f"{folder}/physfn")
    return is_nvidia and contents(f"{folder}/class").startswith(_DISPLAY_CLASSES) and not is_virtual_function


def _gpu(pci: str) -> BusGpu:
    link = f"/sys/bus/pci/devices/{pci}/driver"
    facts = dict(
        re.findall(r"(?m)^([^:\n]+):[ \t]*(.*?)\s*$", contents(f"/proc/driver/nvidia/gpus/{pci}/information"))
    )
    minor = int(facts["Device Minor"]) if facts.get("Device Minor", "").isdecimal() else None
    return BusGpu(
        pci,
        driver=os.path.basename(os.readlink(link)) if os.path.islink(link) else "nvidia" if facts else None,
        model=facts.get("Model"),
        minor=minor,
        excluded=facts.get("GPU Excluded") == "Yes",
        device_file=DeviceFile.MISSING if minor is None else _device_state(f"/dev/nvidia{minor}"),
    )


def _device_state(path: str) -> DeviceFile:
    if not os.path.exists(path):
        return DeviceFile.MISSING
    if os.access(path, os.R_OK | os.W_OK):
        return DeviceFile.PRESENT
    # The kernel refused what the file's mode allows: a device cgroup.
    info = os.stat(path)
    shift = 6 if info.st_uid == os.geteuid() else 3 if info.st_gid in (os.getegid(), *os.getgroups()) else 0
    return DeviceFile.HIDDEN if info.st_mode >> shift & 6 == 6 else DeviceFile.DENIED
