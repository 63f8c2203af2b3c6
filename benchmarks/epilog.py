"""Times contrib/epilog with a GPU to prove and with nothing to do, and compares that with an empty bash.

usage: python benchmarks/epilog.py CUDA_ROOT MODULES      (as root, on an idle GPU node that has Lmod)
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from make_tree import make_tree
from node_only import install_cuda

MODPROOF = Path(sys.executable).with_name("modproof")
IDLE_ROUNDS = 200
SLURMD = {"SLURMD_NODENAME": "n1", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}


def adapted_epilog(top: Path) -> Path:
    """Writes a copy of contrib/epilog that uses this modproof and the folder `top`, and returns its path."""
    text = (Path(__file__).parent.parent / "contrib/epilog").read_text()
    text = text.replace("/opt/modproof/bin/modproof", str(MODPROOF))
    text = text.replace("/shared/modproof", f"{top}/store").replace("/run/", f"{top}/")
    (top / "epilog").write_text(text)
    return top / "epilog"


def seconds_for(*command, env) -> float:
    began = time.monotonic()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def is_on_the_page(top: Path, env) -> bool:
    """Returns whether the docs page lists the node as one where ncu works."""
    words = [MODPROOF, "docs", "--store", top / "store", "--sections", "nodes"]
    return "n1" in subprocess.run(words, env=env, capture_output=True, text=True).stdout


def main() -> None:
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        make_tree(top, int(sys.argv[2]))
        install_cuda(Path(sys.argv[1]).absolute(), top / "modules/all")
        (top / "site.yaml").write_text(f"modulepath: [{top}/modules/all]\n")
        env = {**SLURMD, "PATH": "/usr/bin:/bin", "MODPROOF_SITE": f"{top}/site.yaml"}
        epilog = adapted_epilog(top)

        # The GPU is hidden from this nightly check, so it stays unproved, as on a busy node.
        seconds_for(MODPROOF, "check", "--store", top / "store", env={**env, "CUDA_VISIBLE_DEVICES": ""})
        was_listed = is_on_the_page(top, env)
        proving = seconds_for("/bin/bash", epilog, env=env)
        if was_listed or not is_on_the_page(top, env):
            sys.exit("the Epilog did not add the node to the docs page")
        idle = [seconds_for("/bin/bash", epilog, env=env) for _ in range(IDLE_ROUNDS)]
        empty = statistics.median(seconds_for("/bin/bash", "-c", ":", env=env) for _ in range(IDLE_ROUNDS))
    median = statistics.median(idle)
    print(f"proving a GPU: {proving:.1f} s")
    print(f"nothing to do: median {median * 1000:.1f} ms, longest {max(idle) * 1000:.1f} ms")
    print(f"that is {median / empty:.1f} times an empty bash ({empty * 1000:.1f} ms)")


if __name__ == "__main__":
    main()
