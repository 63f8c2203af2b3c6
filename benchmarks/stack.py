"""A whole stack: modproof against the xargs script and tuned ReFrame, on the same generated trees.

usage: python benchmarks/stack.py [--reframe PROGRAM] [--xargs-up-to N] [--reframe-up-to N] MODULES...
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from make_tree import make_tree
from measure import measure

HERE = Path(__file__).resolve().parent


def by_modproof(tree: Path, *more):
    options = (
        "--modulepath",
        tree / "modules/all",
        "--store",
        tree / "store",
        "--format",
        "json",
        "--timeout",
        600,
    )
    measured = measure(sys.executable, "-m", "modproof", "check", *options, *more)
    results = json.loads(measured.stdout)["nodes"][0]["results"]
    return measured, {each["module"] for each in results if each["status"] in ("fail", "error", "warn")}


def by_xargs(tree: Path):
    measured = measure(HERE / "xargs-baseline.sh", tree)
    return measured, {line.split()[1] for line in measured.stdout.splitlines() if line.startswith("FAIL")}


def by_reframe(tree: Path, program: str):
    tuning = {"RFM_RESOLVE_MODULE_CONFLICTS": "0", "RFM_POLL_RATE_MAX": "50", "RFM_POLL_RATE_MIN": "50"}
    env = {
        **os.environ,
        **tuning,
        "TREE": str(tree),
        "MODULEPATH": str(tree / "modules/all"),
        "HOME": str(tree),
    }
    options = (
        "-C",
        HERE / "reframe/config.py",
        "-c",
        HERE / "reframe/load.py",
        "--report-file",
        "rfm.json",
        "-r",
    )
    measured = measure(
        "bash", "-c", '. /usr/share/lmod/lmod/init/bash; exec "$@"', "-", program, *options, env=env, cwd=tree
    )
    cases = json.loads((tree / "rfm.json").read_text())["runs"][0]["testcases"]
    return measured, {each["display_name"].partition("=")[2] for each in cases if each["result"] != "pass"}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--reframe")
    parser.add_argument("--xargs-up-to", type=int, default=2000)
    parser.add_argument("--reframe-up-to", type=int, default=200)
    arguments = parser.parse_args()
    os.umask(0o022)
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as name:
            tree = Path(name)
            tree.chmod(0o755)
            make_tree(tree, size)
            planted = {
                name for name, each in json.loads((tree / "truth.json").read_text()).items() if each["fault"]
            }
            ways = {"xargs": (by_xargs,)} if size <= arguments.xargs_up_to else {}
            if arguments.reframe and size <= arguments.reframe_up_to:
                ways["ReFrame"] = (by_reframe, arguments.reframe)
            ways.update({"modproof": (by_modproof,), "modproof --quick": (by_modproof, "--quick")})
            baseline = None
            for label, (way, *more) in ways.items():
                measured, found = way(tree, *more)
                baseline = measured.seconds if way is by_xargs else baseline
                ratio = f"{baseline / measured.seconds:5.1f} x" if baseline else "       "
                print(
                    f"{size:>6} {label:<17}{measured.seconds:7.1f} s {ratio}"
                    f"{1000 * measured.seconds / size:6.1f} ms a module "
                    f"{measured.megabytes:4.0f} MB  found {len(found & planted)} of {len(planted)}, "
                    f"false alarms {len(found - planted)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
