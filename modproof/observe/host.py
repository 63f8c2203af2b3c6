"""Plain facts about this machine: its boot, its CPUs."""

from __future__ import annotations

import math
import os
import re
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

from modproof.base.clock import stamp

# What each x86-64 level adds to the one before, as /proc/cpuinfo spells it.
_X86_LEVELS = (
    {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"},
    {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
    {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
)


def contents(path: str | Path) -> str:
    """A small file's text, or nothing if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(1 << 20).decode("utf-8", "replace")
    except OSError:
        return ""


def boot_id() -> str | None:
    return contents("/proc/sys/kernel/random/boot_id").strip() or None


def booted() -> str | None:
    found = re.search(r"(?m)^btime (\d+)", contents("/proc/stat"))
    return stamp(datetime.fromtimestamp(int(found[1]), timezone.utc)) if found else None


def usable_cpus() -> int:
    """Those that the affinity mask and every enclosing cgroup's quota allow."""
    allowed = [float(len(os.sched_getaffinity(0)))]
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):/(.*)$", contents("/proc/self/cgroup")):
        if controllers and "cpu" not in controllers.split(","):
            continue
        for step in (Path(group), *Path(group).parents):
            folder = Path("/sys/fs/cgroup", controllers, step)
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            if quota := re.match(r"(\d+)\s+([1-9]\d*)", " ".join(contents(folder / name) for name in files)):
                allowed.append(int(quota[1]) / int(quota[2]))
    return max(1, math.ceil(min(allowed)))


@cache
def x86_level() -> int:
    found = re.search(r"(?m)^flags\s*:(.*)", contents("/proc/cpuinfo"))
    flags = set(found[1].split()) if found else set()
    return next((level for level, needed in enumerate(_X86_LEVELS, 1) if not needed <= flags), 4)


def has_profiling_privilege() -> bool:
    """Whether our children would inherit CAP_SYS_ADMIN or CAP_PERFMON, which open the counters."""
    found = re.search(r"(?m)^CapAmb:\s*(\w+)", contents("/proc/self/status"))
    return bool(found and int(found[1], 16) & (1 << 21 | 1 << 38))
