"""Runs Nsight Systems, and asks whether this user may sample the CPU."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modproof.observe.host import contents
from modproof.observe.modules.session import Session
from modproof.observe.search_path import names_in
from modproof.system.process import Completed


@dataclass(frozen=True)
class Nsys:
    answer: Completed
    version: str | None = None


@dataclass(frozen=True)
class CpuAccess:
    paranoid: int | None = None
    sampling: bool | None = None  # By nsys's word. None if there is no nsys to ask.
    events: bool | None = None


def parse_version(text: str) -> str | None:
    found = re.search(r"Nsight Systems version ([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})", text)
    return found[1] if found else None


def parse_status(text: str) -> bool | None:
    """nsys exits 0 whatever it finds, and older ones call a closed setting OK; only the last word counts."""
    found = re.search(r"(?:Profiling Environment \(process-tree\)|Sampling Environment): (OK|Fail)", text)
    return found[1] == "OK" if found else None


def observe_nsys(session: Session, env: Mapping[str, str], path: str) -> Nsys:
    answer = session.run([path, "--version"], env)
    return Nsys(answer, parse_version(answer.stdout) if answer.ok else None)


def observe_cpu_access(session: Session, env: Mapping[str, str], nsys: str | None) -> CpuAccess:
    level = re.fullmatch(r"-?[0-9]+", contents("/proc/sys/kernel/perf_event_paranoid").strip())
    paranoid = int(level[0]) if level else None
    has_counters = any(name.startswith(("cpu", "armv")) for name in names_in("/sys/bus/event_source/devices"))
    if nsys is None:
        return CpuAccess(paranoid, events=has_counters)
    sampling = parse_status(session.run([nsys, "status", "-e"], env).stdout)
    offered = session.run([nsys, "profile", "--cpu-core-events=help"], env).output
    return CpuAccess(paranoid, sampling, has_counters and "No CPU events are available" not in offered)


def trace(session: Session, env: Mapping[str, str], nsys: str, program: Sequence[str]) -> Completed:
    """The kernel summary of a traced run, or the trace's own output if it left no report."""
    folder = tempfile.mkdtemp(dir=session.scratch.tmp)
    traced = session.run(
        [nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", f"{folder}/trace", *program],
        env,
    )
    reports = [name for name in os.listdir(folder) if name.endswith((".nsys-rep", ".qdrep"))]
    if not reports:
        return traced
    for summary in ("cuda_gpu_kern_sum", "gpukernsum"):  # Its name before 2023.
        stats = session.run(
            [nsys, "stats", "--report", summary, "--format", "csv", f"{folder}/{reports[0]}"], env
        )
        if "Instances" in stats.stdout:
            break
    return stats
