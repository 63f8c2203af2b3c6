"""Reads facts about NVIDIA GPUs from sysfs, /proc and /dev. Nothing here opens a GPU."""

from __future__ import annotations

import glob
import grp
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from modproof.base.accounts import user_name
from modproof.base.files import contents
from modproof.observe.search_path import SYSTEM_PATH, which

_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASSES = ("0x0300", "0x0302")  # VGA and 3D controllers.
# The vendor ids of AMD, Intel and Habana, with the PCI classes of their display controllers and accelerators.
# Intel's VGA class is left out, because such a device is part of a CPU.
_OTHER_MAKERS = {"0x1002": ("0x03", "0x12"), "0x8086": ("0x0302", "0x0380"), "0x1da3": ("0x12",)}
_CONTAINER_MARKER_FILES = ("/.dockerenv", "/run/.containerenv", "/.singularity.d")
# NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.178.04  ...
_DRIVER_VERSION = re.compile(r"NVRM version:.*?\s([0-9]{3,4}(?:\.[0-9]{1,4}){1,2})\s")
# The name and value in a line such as "Device Minor:   0".
_INFORMATION_LINE = re.compile(r"(?m)^([^:\n]+):[ \t]*(.*?)\s*$")


class DeviceFile(Enum):
    """Whether the user can open a device file."""

    PRESENT = "present"
    MISSING = "missing"
    DENIED = "denied"  # The file's mode forbids it.
    HIDDEN = "hidden"  # A cgroup forbids it.


@dataclass(frozen=True)
class BusGpu:
    """One GPU as the kernel sees it."""

    pci: str
    driver: str | None = None
    model: str | None = None
    minor: int | None = None
    excluded: bool = False
    device_file: DeviceFile = DeviceFile.PRESENT


@dataclass(frozen=True)
class Bus:
    """The node's GPUs, kernel driver and device files."""

    gpus: tuple[BusGpu, ...] = ()
    kernel_driver: str | None = None
    missing_files: tuple[str, ...] = ()  # Of the device files that all GPUs share.
    denied_files: tuple[str, ...] = ()
    reserved_for: str = ""  # Who may open the files that the user cannot, such as "the group video".
    files_made_on_demand: bool = False
    in_container: bool = False
    has_other_gpus: bool = False  # The node has GPUs of another maker. Slurm calls those `gpu` too.


def observe_bus() -> Bus:
    """Reads the PCI bus and the device files.

    Call it before NVML or CUDA, which can create the device files and so hide that they were missing.
    """
    devices = glob.glob("/sys/bus/pci/devices/*")
    folders = [folder for folder in devices if _is_gpu(folder)]
    folders += glob.glob("/proc/driver/nvidia/gpus/*")
    addresses = {os.path.basename(folder) for folder in folders}
    shared = {path: _device_state(path) for path in ("/dev/nvidiactl", "/dev/nvidia-uvm")}
    gpus = tuple(_gpu(address) for address in sorted(addresses))
    files = {**shared, **{f"/dev/nvidia{gpu.minor}": gpu.device_file for gpu in gpus}}
    allowed = [_who_may_use(path) for path, state in files.items() if state is DeviceFile.DENIED]
    return Bus(
        gpus=gpus,
        reserved_for=allowed[0] if allowed and all(allowed) else "",
        kernel_driver=parse_driver_version(contents("/proc/driver/nvidia/version")),
        missing_files=tuple(path for path, state in shared.items() if state is DeviceFile.MISSING),
        denied_files=tuple(path for path, state in shared.items() if state is DeviceFile.DENIED),
        files_made_on_demand=_has_setuid_modprobe(),
        in_container=_in_container(),
        has_other_gpus=any(map(_is_another_makers_gpu, devices)),
    )


def _who_may_use(path: str) -> str:
    """Names the group or the user, other than root, that may use a device file. Empty if there is none."""
    info = os.stat(path)
    if info.st_gid != 0 and info.st_mode & 0o060 == 0o060:
        with suppress(KeyError):
            return f"the group {grp.getgrgid(info.st_gid).gr_name}"
        return f"the group {info.st_gid}"
    return f"the user {user_name(info.st_uid)}" if info.st_uid != 0 else ""


def _has_setuid_modprobe() -> bool:
    path = which("nvidia-modprobe", SYSTEM_PATH.split(":"))
    return bool(path and os.stat(path).st_mode & stat.S_ISUID)


def _in_container() -> bool:
    if not any(os.path.exists(mark) for mark in _CONTAINER_MARKER_FILES):
        return False
    # A virtual machine that was built from an image has these files too, but it sees the kernel's threads.
    return contents("/proc/2/comm") != "kthreadd\n"


def parse_driver_version(text: str) -> str | None:
    """Returns the kernel module's version from the text of /proc/driver/nvidia/version, or None."""
    found = _DRIVER_VERSION.search(text)
    return found[1] if found else None


def _is_gpu(folder: str) -> bool:
    is_nvidia = contents(f"{folder}/vendor").strip() == _NVIDIA_VENDOR
    is_virtual_function = os.path.lexists(f"{folder}/physfn")
    return is_nvidia and contents(f"{folder}/class").startswith(_DISPLAY_CLASSES) and not is_virtual_function


def _is_another_makers_gpu(folder: str) -> bool:
    classes = _OTHER_MAKERS.get(contents(f"{folder}/vendor").strip())
    return classes is not None and contents(f"{folder}/class").startswith(classes)


def _gpu(pci: str) -> BusGpu:
    information = dict(_INFORMATION_LINE.findall(contents(f"/proc/driver/nvidia/gpus/{pci}/information")))
    link = f"/sys/bus/pci/devices/{pci}/driver"
    driver = None
    if os.path.islink(link):
        driver = os.path.basename(os.readlink(link))
    elif information:
        driver = "nvidia"

    minor = None
    device_file = DeviceFile.MISSING
    if information.get("Device Minor", "").isdecimal():
        minor = int(information["Device Minor"])
        device_file = _device_state(f"/dev/nvidia{minor}")
    return BusGpu(
        pci,
        driver=driver,
        model=information.get("Model"),
        minor=minor,
        excluded=information.get("GPU Excluded") == "Yes",
        device_file=device_file,
    )


def _device_state(path: str) -> DeviceFile:
    if not os.path.exists(path):
        return DeviceFile.MISSING
    if os.access(path, os.R_OK | os.W_OK):
        return DeviceFile.PRESENT
    if _mode_allows_read_and_write(os.stat(path)):
        return DeviceFile.HIDDEN  # The mode allows access, so a device cgroup must be refusing it.
    return DeviceFile.DENIED


def _mode_allows_read_and_write(info: os.stat_result) -> bool:
    if info.st_uid == os.geteuid():
        needed = stat.S_IRUSR | stat.S_IWUSR
    elif info.st_gid in (os.getegid(), *os.getgroups()):
        needed = stat.S_IRGRP | stat.S_IWGRP
    else:
        needed = stat.S_IROTH | stat.S_IWOTH
    return info.st_mode & needed == needed
