"""Times --node-only on stacks of several sizes, and compares each time with the first.

usage: python benchmarks/node_only.py CUDA_ROOT MODULES...      (on an idle GPU node that has Lmod)
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from make_tree import make_tree

ROUNDS = 5


def install_cuda(cuda: Path, modules: Path) -> None:
    """Replaces the generated CUDA modules with one module for the real toolkit."""
    output = subprocess.check_output([cuda / "bin/nvcc", "--version"], text=True)
    release = re.findall(r"release ([0-9.]+),", output)[0]
    shutil.rmtree(modules / "CUDA", ignore_errors=True)
    (modules / "CUDA").mkdir()
    (modules / f"CUDA/{release}.lua").write_text(f'prepend_path("PATH", "{cuda}/bin")')


def seconds_for(modules: Path) -> float:
    """Returns the time of one check. Exits if a profile does not pass."""
    words = ["check", "--node-only", "--modulepath", modules, "--format", "json"]
    began = time.monotonic()
    done = subprocess.run([sys.executable, "-m", "modproof", *words], stdout=subprocess.PIPE)
    seconds = time.monotonic() - began
    results = json.loads(done.stdout)["nodes"][0]["results"]
    if {each["status"] for each in results if each["check"] == "profile"} != {"pass"}:
        sys.exit("a profile did not pass")
    return seconds


def main() -> None:
    cuda, first = Path(sys.argv[1]).absolute(), None
    os.umask(0o022)
    for size in map(int, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as name:
            top = Path(name)
            top.chmod(0o755)
            make_tree(top, size)
            install_cuda(cuda, top / "modules/all")
            times = [seconds_for(top / "modules/all") for _ in range(ROUNDS)]
        median = statistics.median(times)
        first = first or median
        listed = ", ".join(f"{each:.1f}" for each in times)
        print(f"{size:>6} modules: median {median:.1f} s of {listed}; ratio {median / first:.2f}", flush=True)


if __name__ == "__main__":
    main()
