"""Runs the probe kernel, alone or under ncu, and reads the counters out of ncu's CSV."""

from __future__ import annotations

import csv
import re
import sys
from collections.abc import Mapping, Sequence

from modproof.observe.modules.session import Session
from modproof.observe.search_path import SYSTEM_PATH, which
from modproof.system.process import Completed

KERNEL = "fill"
PROOF = "last=93"  # Printed only after every value was compared.
INSTRUCTIONS = "smsp__inst_executed.sum"
BLOCKS = "sm__ctas_launched.sum"


def ptx_launcher(session: Session) -> list[str]:
    """Launches the kernel with no compiler. Users can read the system's Python, and perhaps not ours."""
    python = which("python3", SYSTEM_PATH.split(":")) or which("platform-python", ["/usr/libexec"])
    return [python or sys.executable, "-I", "-S", session.scratch.file("launch_ptx.py")]


def on_device(env: Mapping[str, str], session: Session, device: str) -> dict[str, str]:
    """All our profiles share one TMPDIR, and so one lock: they queue instead of colliding."""
    private = {"HOME": session.scratch.home, "TMPDIR": session.scratch.tmp, "LC_ALL": "C"}
    return {**env, **private, "CUDA_VISIBLE_DEVICES": device}


def ncu_command(ncu: str, metrics: Sequence[str], program: Sequence[str]) -> list[str]:
    """Without --clock-control none, ncu locks the clocks, and a killed one leaves them locked."""
    return [ncu, "--clock-control", "none", "--csv", "--metrics", ",".join(metrics), *program]


def counters(profile: Completed) -> dict[str, int]:
    """The whole-number metrics that ncu measured for our kernel."""
    lines = (line for line in profile.stdout.replace("\0", "").splitlines() if line.startswith('"'))
    values = {}
    try:
        for row in csv.DictReader(lines):
            number = re.fullmatch(r"([0-9][0-9,]{0,24})(?:\.0+)?", row.get("Metric Value") or "")
            if number and (row.get("Kernel Name") or "").partition("(")[0] == KERNEL:
                values[str(row.get("Metric Name"))] = int(number[1].replace(",", ""))
    except csv.Error:
        return {}
    return values
