"""Runs Nsight Systems, and asks whether this user may sample the CPU."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modproof.base.files import contents
from modproof.observe.modules.session import Session
from modproof.observe.search_path import names_in
from modproof.system.process import Completed


@dataclass(frozen=True)
class Nsys:
    """How `nsys --version` ended, and the version that it gave."""

    answer: Completed
    version: str | None = None


@dataclass(frozen=True)
class CpuAccess:
    """What the kernel and nsys report about profiling the CPU."""

    paranoid: int | None = None  # kernel.perf_event_paranoid.
    sampling: bool | None = None  # Whether nsys reports that it can sample. None if there is no nsys to ask.
    events: bool | None = None  # Whether the CPU offers hardware counters.


def parse_version(text: str) -> str | None:
    """Returns the first three numbers of the version in the output of `nsys --version`, or None."""
    found = re.search(r"Nsight Systems version ([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})", text)
    return found[1] if found else None


def parse_status(text: str) -> bool | None:
    """Returns whether `nsys status -e` reports that sampling works, or None if the output does not show it.

    Only the summary line counts. nsys exits 0 whatever it finds, and older versions print OK for a kernel
    setting that forbids sampling.
    """
    found = re.search(r"(?:Profiling Environment \(process-tree\)|Sampling Environment): (OK|Fail)", text)
    return found[1] == "OK" if found else None


def observe_nsys(session: Session, env: Mapping[str, str], path: str) -> Nsys:
    """Asks an nsys for its version."""
    answer = session.run([path, "--version"], env)
    return Nsys(answer, parse_version(answer.stdout) if answer.ok else None)


def observe_cpu_access(session: Session, env: Mapping[str, str], nsys: str | None) -> CpuAccess:
    """Reads the kernel's setting for CPU profiling, and asks nsys if there is one."""
    level = re.fullmatch(r"-?[0-9]+", contents("/proc/sys/kernel/perf_event_paranoid").strip())
    paranoid = int(level[0]) if level else None
    has_counters = any(name.startswith(("cpu", "armv")) for name in names_in("/sys/bus/event_source/devices"))
    if nsys is None:
        return CpuAccess(paranoid, events=has_counters)
    sampling = parse_status(session.run([nsys, "status", "-e"], env).stdout)
    offered = session.run([nsys, "profile", "--cpu-core-events=help"], env).output
    events = has_counters and "No CPU events are available" not in offered
    return CpuAccess(paranoid, sampling=sampling, events=events)


def trace(session: Session, env: Mapping[str, str], nsys: str, program: Sequence[str]) -> Completed:
    """Runs a program under nsys, and returns the run of `nsys stats` that prints the kernel summary.

    If nsys wrote no report, it returns the run of `nsys profile` instead.
    """
    folder = tempfile.mkdtemp(dir=session.scratch.tmp)
    traced = session.run(
        [nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", f"{folder}/trace", *program],
        env,
    )
    reports = [name for name in os.listdir(folder) if name.endswith((".nsys-rep", ".qdrep"))]
    if not reports:
        return traced
    for summary in ("cuda_gpu_kern_sum", "gpukernsum"):  # The second is the report's name before 2023.
        stats = session.run(
            [nsys, "stats", "--report", summary, "--format", "csv", f"{folder}/{reports[0]}"], env
        )
        if "Instances" in stats.stdout:
            break
    return stats
