"""Times modproof on seven toolkits and one GPU, and compares that with probing the toolkits one by one.

usage: python benchmarks/toolkits.py CUDA_ROOT      (on an idle GPU node that has Lmod)
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLKITS, ROUNDS = 7, 3
KERNEL = Path(__file__).parent.parent / "checks/probe/kernel.cu"
METRICS = "smsp__inst_executed.sum,sm__ctas_launched.sum"


def in_turn(cuda: Path, top: Path) -> None:
    """Compiles, runs and profiles the probe kernel once for each toolkit."""
    env = {**os.environ, "HOME": str(top), "TMPDIR": str(top)}
    for _ in range(TOOLKITS):
        for command in (
            [cuda / "bin/nvcc", "-arch=native", KERNEL, "-o", top / "probe"],
            [top / "probe"],
            [cuda / "bin/ncu", "--clock-control", "none", "--csv", "--metrics", METRICS, top / "probe"],
        ):
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=env)


def by_modproof(cuda: Path, top: Path) -> None:
    """Checks all toolkits with modproof. Exits if a profile does not pass."""
    command = [sys.executable, "-m", "modproof", "check", "--modulepath", top / "modules", "--format", "json"]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["nodes"][0]["results"]
    proved = [
        each for each in results if (each["check"], each["gpu"], each["status"]) == ("profile", 0, "pass")
    ]
    if len(proved) != TOOLKITS:
        sys.exit(f"only {len(proved)} profiles passed")


def main() -> None:
    cuda = Path(sys.argv[1]).absolute()
    release = re.findall(
        r"release ([0-9.]+),", subprocess.check_output([cuda / "bin/nvcc", "--version"], text=True)
    )[0]
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        (top / "modules/CUDA").mkdir(parents=True)
        for copy in range(TOOLKITS):
            (top / f"modules/CUDA/{release}-copy{copy}.lua").write_text(f'prepend_path("PATH", "{cuda}/bin")')
        times: dict[str, list[float]] = {}
        for way in (in_turn, by_modproof) * ROUNDS:
            began = time.monotonic()
            way(cuda, top)
            times.setdefault(way.__name__, []).append(time.monotonic() - began)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, each in times.items():
        print(f"{name:<12} median {medians[name]:.1f} s of {', '.join(f'{one:.1f}' for one in each)}")
    print(f"ratio {medians['by_modproof'] / medians['in_turn']:.2f}")


if __name__ == "__main__":
    main()
