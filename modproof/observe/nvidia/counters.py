"""Finds out who may read the GPU's performance counters, now and after the next boot."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from modproof.base.files import contents
from modproof.observe.search_path import names_in

# Highest priority first: a file hides the files with the same name in later folders.
_FOLDERS = (
    "/etc/modprobe.d",
    "/run/modprobe.d",
    "/usr/local/lib/modprobe.d",
    "/usr/lib/modprobe.d",
    "/lib/modprobe.d",
)
# Only this option counts. RmProfilingAdminOnly in NVreg_RegistryDwords has no effect, because the driver
# reads that list first, and then overwrites the key with this option's value or its default of 1.
_SETTING = r"""NVreg_RestrictProfilingToAdminUsers=["']?(0x[0-9a-fA-F]+|[0-9]+)"""
# The rest of an `options nvidia` line. Debian calls the module nvidia-current, and SUSE and others
# have their own suffixes.
_OPTIONS = re.compile(r"\s*options\s+nvidia(?:[-_](?:current|open|tesla|legacy|[0-9]+))*\s(.*)")


@dataclass(frozen=True)
class BootSetting:
    """Whether the counters are configured to be open after the next boot, and where that is set."""

    opens: bool | None = None  # None if a file that may have the setting cannot be read.
    set_by: str | None = None


@dataclass(frozen=True)
class Counters:
    """The driver's settings for counter access, and this user's own grant."""

    open_now: bool | None = None  # None without a driver.
    open_at_boot: bool | None = False
    set_by: str | None = None
    granted: bool = False  # A capability file (driver 610 and later) gives this user access.


def observe_counters(boot: BootSetting) -> Counters:
    """Reads the running driver's setting and the grant. Call it as the checking user."""
    params = contents("/proc/driver/nvidia/params")
    admin_only = re.search(r"(?m)^RmProfilingAdminOnly:\s*([0-9]+)", params)
    capability = contents("/proc/driver/nvidia/capabilities/profiler-device")
    open_at_boot = boot.opens
    if admin_only:
        open_now = int(admin_only[1]) == 0
    elif not params:
        open_now = None
    elif capability:  # This driver no longer has the option, and uses only grants.
        open_now = False
    else:  # This driver is older than the restriction.
        open_now = True
        open_at_boot = True
    return Counters(
        open_now=open_now, open_at_boot=open_at_boot, set_by=boot.set_by, granted=_is_granted(capability)
    )


def _is_granted(capability: str) -> bool:
    """Returns whether this user can read the device file that the capability names, which grants access."""
    minor = re.search(r"DeviceFileMinor:\s*([0-9]+)", capability)
    return bool(minor and os.access(f"/dev/nvidia-caps/nvidia-cap{minor[1]}", os.R_OK))


def observe_boot_setting() -> BootSetting:
    """Reads the setting for the next boot from modprobe's files and then the kernel command line.

    The last value wins. Call it with our own rights, because at some sites users cannot read modprobe.d.
    """
    paths = _modprobe_files()
    setting = None
    for path in paths:
        for value in values_in_modprobe(contents(path)):
            setting = BootSetting(opens=value == 0, set_by=path)
    for text in re.findall(rf"(?:^|\s)nvidia\.{_SETTING}", contents("/proc/cmdline")):
        setting = BootSetting(opens=_number(text) == 0, set_by="the kernel command line")
    if setting:
        return setting
    folders = [folder for folder in _FOLDERS if os.path.exists(folder)]
    if all(os.access(path, os.R_OK) for path in (*paths, *folders)):
        return BootSetting(opens=False)
    return BootSetting(opens=None)


def _modprobe_files() -> list[str]:
    """Returns the files that modprobe will read at the next boot, in the order in which it reads them."""
    by_name: dict[str, str] = {}
    for folder in _FOLDERS:
        for name in names_in(folder):
            by_name.setdefault(name, f"{folder}/{name}")
    paths = []
    for name, path in sorted(by_name.items()):
        survives_a_boot = not path.startswith("/run/")
        if name.endswith(".conf") and survives_a_boot and os.path.isfile(path):
            paths.append(path)
    return paths


def values_in_modprobe(text: str) -> list[int]:
    """Returns each value that a modprobe.d file sets for the restriction, in order. 0 opens the counters."""
    values = []
    for line in text.replace("\\\n", "").splitlines():
        if found := _OPTIONS.match(line):
            options = found[1].partition("#")[0]
            values += [_number(value) for value in re.findall(_SETTING, options)]
    return values


def _number(text: str) -> int:
    return int(text[:18], 16 if text.startswith("0x") else 10)
