"""Runs the probe kernel, alone or under ncu, and reads the counters out of ncu's CSV."""

from __future__ import annotations

import csv
import re
import sys
from collections.abc import Mapping, Sequence

from modproof.observe.modules.session import Session
from modproof.observe.search_path import SYSTEM_PATH, which
from modproof.system.process import CANNOT_EXECUTE, Completed

KERNEL = "fill"
PROOF = "last=93"  # The probe prints this only after it has verified every value.
INSTRUCTIONS = "smsp__inst_executed.sum"
BLOCKS = "sm__ctas_launched.sum"
_WHOLE_NUMBER = re.compile(r"([0-9][0-9,]{0,24})(?:\.0+)?")  # Such as 16, 1,024 or 16.00.
# The messages with which the dynamic linker and Python fail to start a program.
_START_UP_FAILURE = re.compile(
    r"error while loading shared libraries|symbol lookup error|version `\S+' not found"
    r"|Fatal Python error|Traceback \(most recent call last\)|SyntaxError|can't open file"
)


def ptx_launcher(session: Session) -> list[str]:
    """Returns the command that launches the probe kernel from PTX, with no compiler.

    It prefers the system's Python, because users may be unable to read ours.
    """
    python = which("python3", SYSTEM_PATH.split(":")) or which("platform-python", ["/usr/libexec"])
    return [python or sys.executable, "-I", "-S", session.scratch.file("launch_ptx.py")]


def could_not_start(run: Completed) -> bool:
    """Returns whether the probe's program failed to start. Such a failure shows nothing about the GPU."""
    return not run.ok and (run.status in CANNOT_EXECUTE or bool(_START_UP_FAILURE.search(run.stderr)))


def on_device(env: Mapping[str, str], session: Session, device: str) -> dict[str, str]:
    """Returns the environment in which to run a probe on one GPU.

    All our profiles share one TMPDIR, and therefore one lock file of ncu. That makes them wait for each other
    instead of colliding.
    """
    private = {"HOME": session.scratch.home, "TMPDIR": session.scratch.tmp, "LC_ALL": "C"}
    return {**env, **private, "CUDA_VISIBLE_DEVICES": device}


def ncu_command(ncu: str, metrics: Sequence[str], program: Sequence[str]) -> list[str]:
    """Returns the command that measures these metrics of a program and prints them as CSV.

    Without `--clock-control none`, ncu locks the GPU's clocks, and they stay locked if ncu is killed.
    """
    return [ncu, "--clock-control", "none", "--csv", "--metrics", ",".join(metrics), *program]


def counters(profile: Completed) -> dict[str, int]:
    """Returns the whole-number metrics that ncu measured for our kernel, by name."""
    lines = profile.stdout.replace("\0", "").splitlines()
    csv_lines = [line for line in lines if line.startswith('"')]
    try:
        rows = list(csv.DictReader(csv_lines))
    except csv.Error:
        return {}
    values = {}
    for row in rows:
        kernel = (row.get("Kernel Name") or "").partition("(")[0]
        number = _WHOLE_NUMBER.fullmatch(row.get("Metric Value") or "")
        if kernel == KERNEL and number:
            values[str(row.get("Metric Name"))] = int(number[1].replace(",", ""))
    return values
