"""Times a command, and samples the memory of all its processes together."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


@dataclass
class Measured:
    """The time, peak memory and output of one command."""

    seconds: float
    megabytes: float
    stdout: str
    own_cpu_seconds: float  # This covers the first process and its threads, but not its children.


def _proportional_kilobytes(pid: str) -> int:
    """Returns the memory of a process and its descendants. Pages that forked workers share count once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        return own + sum(
            map(_proportional_kilobytes, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        )
    return 0


def _has_ended(pid: int, within: float) -> bool:
    """Returns whether the process ends in time. It is not reaped, so /proc still has its CPU times."""
    deadline = time.monotonic() + within
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _own_cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(*command, **more) -> Measured:
    """Runs a command, and returns its time, peak memory and output. `more` goes to Popen."""
    with TemporaryFile("w+") as output:
        began, peak = time.monotonic(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.DEVNULL, **more)
        while not _has_ended(process.pid, within=0.5):
            peak = max(peak, _proportional_kilobytes(str(process.pid)))
        seconds, own_cpu_seconds = time.monotonic() - began, _own_cpu_seconds(process.pid)
        process.wait()
        output.seek(0)
        return Measured(seconds, peak / 1024, output.read(), own_cpu_seconds)
