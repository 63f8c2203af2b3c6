"""Reads basic facts about this machine, such as its boot time, its OS and its CPUs."""

from __future__ import annotations

import math
import os
import re
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from modproof.base.clock import stamp
from modproof.base.files import contents

# The CPU flags that x86-64 levels 2, 3 and 4 each add to the level before, as named in /proc/cpuinfo.
_X86_LEVELS = (
    {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"},
    {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
    {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
)
# This matches the controllers and the group in a line such as 4:cpu,cpuacct:/slurm. With cgroups version 2,
# the line names no controllers.
_CGROUP_LINE = re.compile(r"(?m)^\d+:([^:]*):/(.*)$")
_CAP_SYS_ADMIN = 1 << 21
_CAP_PERFMON = 1 << 38


def boot_id() -> str | None:
    """Returns the kernel's random id for this boot, or None if it cannot be read."""
    return contents("/proc/sys/kernel/random/boot_id").strip() or None


def booted() -> str | None:
    """Returns the time of the last boot, or None if it cannot be read."""
    found = re.search(r"(?m)^btime (\d+)", contents("/proc/stat"))
    if not found:
        return None
    return stamp(datetime.fromtimestamp(int(found[1]), timezone.utc))


def uptime() -> float | None:
    """Returns the seconds since the last boot, or None if they cannot be read."""
    found = re.match(r"[0-9]+\.[0-9]+", contents("/proc/uptime"))
    return float(found[0]) if found else None


def os_name() -> str | None:
    """Returns the name and version of the OS, such as "Rocky Linux 9.4", or None if they are not known."""
    text = contents("/etc/os-release") or contents("/usr/lib/os-release")
    values = dict(re.findall(r"""(?m)^(\w+)=["']?(.*?)["']?\s*$""", text))
    if "NAME" in values and "VERSION_ID" in values:
        return f"{values['NAME']} {values['VERSION_ID']}"
    return values.get("PRETTY_NAME") or values.get("NAME")


def usable_cpus() -> int:
    """Returns the number of CPUs that the affinity mask and the quota of every enclosing cgroup allow."""
    limits = [float(len(os.sched_getaffinity(0)))]
    for controllers, group in _CGROUP_LINE.findall(contents("/proc/self/cgroup")):
        if controllers and "cpu" not in controllers.split(","):
            continue
        for enclosing in (Path(group), *Path(group).parents):
            quota = _cpu_quota(controllers, enclosing)
            if quota is not None:
                limits.append(quota)
    return max(1, math.ceil(min(limits)))


def _cpu_quota(controllers: str, group: Path) -> float | None:
    """Returns the quota of one cgroup as a number of CPUs, or None if the cgroup has no quota."""
    folder = Path("/sys/fs/cgroup", controllers, group)
    if controllers:
        text = contents(folder / "cpu.cfs_quota_us") + " " + contents(folder / "cpu.cfs_period_us")
    else:
        text = contents(folder / "cpu.max")
    found = re.match(r"(\d+)\s+([1-9]\d*)", text)  # The quota and its period: 200000 100000.
    if not found:
        return None
    return int(found[1]) / int(found[2])


@cache
def x86_level() -> int:
    """Returns this CPU's x86-64 level, from 1 to 4. It is 1 on other architectures."""
    found = re.search(r"(?m)^flags\s*:(.*)", contents("/proc/cpuinfo"))
    flags = set(found[1].split()) if found else set()
    level = 1
    for needed in _X86_LEVELS:
        if not needed <= flags:
            break
        level += 1
    return level


def has_profiling_privilege() -> bool:
    """Returns whether child processes would inherit CAP_SYS_ADMIN or CAP_PERFMON.

    Either capability gives access to the GPU's performance counters.
    """
    found = re.search(r"(?m)^CapAmb:\s*(\w+)", contents("/proc/self/status"))
    return bool(found and int(found[1], 16) & (_CAP_SYS_ADMIN | _CAP_PERFMON))


def slurmd_names() -> list[str]:
    """Returns the node names that running slurmd processes were given with -N."""
    names = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        if contents(f"/proc/{pid}/comm") == "slurmd\n" and "\nUid:\t0\t" in contents(f"/proc/{pid}/status"):
            names += re.findall(r"\0-N\0?([^\0]+)", contents(f"/proc/{pid}/cmdline"))
    return names
