"""Who may read the GPU's performance counters now, and who may after the next boot."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from modproof.observe.host import contents
from modproof.observe.search_path import names_in

# Highest priority first: a file hides its namesakes further down.
_FOLDERS = (
    "/etc/modprobe.d",
    "/run/modprobe.d",
    "/usr/local/lib/modprobe.d",
    "/usr/lib/modprobe.d",
    "/lib/modprobe.d",
)
_NAMES = r"NVreg_RestrictProfilingToAdminUsers|NVreg_RegistryDwords=\S*?RmProfilingAdminOnly"
_SETTING = rf"""(?:{_NAMES})=["']?(0x[0-9a-fA-F]+|[0-9]+)"""
# Debian calls the module nvidia-current, and SUSE and others have their own suffixes.
_OPTIONS = re.compile(r"\s*options\s+nvidia(?:[-_](?:current|open|tesla|legacy|[0-9]+))*\s(.*)")


@dataclass(frozen=True)
class BootSetting:
    opens: bool | None = None  # None if a file that may say so cannot be read.
    set_by: str | None = None


@dataclass(frozen=True)
class Counters:
    open_now: bool | None = None  # None without a driver.
    open_at_boot: bool | None = False
    set_by: str | None = None
    granted: bool = False  # To this user, by the capability files of driver 610 and later.


def observe_counters(boot: BootSetting) -> Counters:
    params = contents("/proc/driver/nvidia/params")
    running = re.search(r"(?m)^RmProfilingAdminOnly:\s*([0-9]+)", params)
    # A driver from before the restriction has no such line; one that has dropped it has grants.
    capability = contents("/proc/driver/nvidia/capabilities/profiler-device")
    open_now = int(running[1]) == 0 if running else not capability if params else None
    minor = re.search(r"DeviceFileMinor:\s*([0-9]+)", capability)
    granted = bool(minor and os.access(f"/dev/nvidia-caps/nvidia-cap{minor[1]}", os.R_OK))
    return Counters(open_now, (open_now and not running) or boot.opens, boot.set_by, granted)


def observe_boot_setting() -> BootSetting:
    """With our own rights: sites close modprobe.d to users. The last value wins."""
    files = {name: f"{folder}/{name}" for folder in reversed(_FOLDERS) for name in names_in(folder)}
    paths = [
        path
        for name, path in sorted(files.items())
        # /run does not outlive a boot.
        if name.endswith(".conf") and not path.startswith("/run/") and os.path.isfile(path)
    ]
    settings = [(value, path) for path in paths for value in values_in_modprobe(contents(path))]
    on_command_line = re.findall(rf"(?:^|\s)nvidia\.{_SETTING}", contents("/proc/cmdline"))
    settings += [(_number(value), "the kernel command line") for value in on_command_line]
    if settings:
        return BootSetting(settings[-1][0] == 0, settings[-1][1])
    all_read = all(os.access(path, os.R_OK) for path in (*paths, *filter(os.path.exists, _FOLDERS)))
    return BootSetting(False if all_read else None)


def values_in_modprobe(text: str) -> list[int]:
    lines = (_OPTIONS.match(line) for line in text.replace("\\\n", "").splitlines())
    return [
        _number(value) for line in lines if line for value in re.findall(_SETTING, line[1].partition("#")[0])
    ]


def _number(text: str) -> int:
    return int(text[:18], 16 if text.startswith("0x") else 10)
