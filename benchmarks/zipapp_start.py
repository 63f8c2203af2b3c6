"""The single file compared with an install, for a whole `check --node-only` of one module.

usage: python benchmarks/zipapp_start.py FILE [OTHER_PYTHON...]
Run it with the install's Python, which must be of the version that built FILE. The node needs Lmod.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 7


def seconds_for(command: list[str], modules: Path) -> float:
    began = time.monotonic()
    subprocess.run(
        [*command, "check", "--node-only", "--modulepath", modules], capture_output=True, check=True
    )
    return time.monotonic() - began


def main() -> None:
    file, *other_pythons = sys.argv[1:]
    commands = {
        "an install": [sys.executable, "-m", "modproof"],
        "the file, on the Python that built it": [sys.executable, "-I", "-S", file],
        **{f"the file, on {python}": [python, "-I", "-S", file] for python in other_pythons},
    }
    os.umask(0o022)
    times: dict[str, list[float]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        modules = Path(folder)
        modules.chmod(0o755)
        (modules / "Tool").mkdir()
        (modules / "Tool/1.lua").write_text('setenv("TOOL", "1")')
        for _ in range(ROUNDS):
            for name, command in commands.items():
                times[name].append(seconds_for(command, modules))
    first = statistics.median(times["an install"])
    for name, seconds in times.items():
        median = statistics.median(seconds)
        print(f"{name}: median {median:.1f} s; ratio {median / first:.2f}")


if __name__ == "__main__":
    main()
