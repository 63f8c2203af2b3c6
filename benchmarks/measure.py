"""Times a command, and samples the memory of all its processes together."""

import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


@dataclass
class Measured:
    seconds: float
    megabytes: float
    stdout: str


def _proportional_kilobytes(pid: str) -> int:
    """Pages that forked workers share count once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        return own + sum(
            map(_proportional_kilobytes, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        )
    return 0


def measure(*command, **more) -> Measured:
    with TemporaryFile("w+") as output:
        began, peak = time.monotonic(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.DEVNULL, **more)
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            peak = max(peak, _proportional_kilobytes(str(process.pid)))
        seconds = time.monotonic() - began
        output.seek(0)
        return Measured(seconds, peak / 1024, output.read())
