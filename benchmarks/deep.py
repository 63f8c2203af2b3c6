"""Compares `modproof check --deep` with `eb --sanity-check-only`, on software that EasyBuild installs.

usage (as root, after scripts/setup): python benchmarks/deep.py

Both are timed on the healthy installs, as the median of three runs. Then the installs are broken in one way
at a time, to see which tool notices.
"""

from __future__ import annotations

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(REPOSITORY / "tests"))
from lab import LAB  # noqa: E402
from lab.easybuild_installs import SITE_PACKAGES, install_with_easybuild  # noqa: E402
from lab.stacks import easybuild  # noqa: E402

# Each breakage names a module, and the file or folder that is removed from its install.
BREAKAGES = [
    ("tree/2.1.0", "tree"),
    ("jq/1.6", "lib/libonig.so.5"),
    ("jq/1.6", "share/man"),
    ("tabulate/0.9.0", f"{SITE_PACKAGES}/tabulate/__init__.py"),
    ("pybits/2024", f"{SITE_PACKAGES}/yaml"),
    ("pybits/2024", f"{SITE_PACKAGES}/numpy.libs"),
]


def easybuild_passes(top: Path, recipes: str = "*") -> bool:
    """Returns whether EasyBuild's sanity check passes for the easyconfigs that match the pattern."""
    files = sorted(top.glob(f"recipes/{recipes}.eb"))
    try:
        easybuild(top, *files, "--sanity-check-only", f"--robot-paths={top}/recipes")
    except AssertionError:
        return False
    return True


def faulty_by_modproof(top: Path) -> set[str]:
    """Returns the modules in which `check --deep` finds a fault."""
    options = ["--deep", "--modulepath", str(top / "modules/all"), "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "modproof", "check", *options], capture_output=True)
    results = json.loads(done.stdout)["nodes"][0]["results"]
    return {result["module"] for result in results if result["status"] in ("fail", "warn", "error")}


def seconds_of(passes: Callable[[], bool]) -> float:
    """Returns the median time of three runs of a check. Exits if the check does not pass."""
    times = []
    for _ in range(3):
        began = time.monotonic()
        if not passes():
            sys.exit("a healthy install did not pass")
        times.append(time.monotonic() - began)
    return statistics.median(times)


def main() -> None:
    os.umask(0o022)
    for package in ("modproof", "checks"):  # pip also compiles them when it installs.
        compileall.compile_dir(REPOSITORY / package, quiet=1)
    with tempfile.TemporaryDirectory(dir=LAB) as name:
        top = Path(name)
        top.chmod(0o755)
        subprocess.run([LAB / "easybuild/bin/python", "-m", "compileall", "-qq", LAB / "easybuild/lib"])
        install_with_easybuild(top)
        theirs = seconds_of(lambda: easybuild_passes(top))
        ours = seconds_of(lambda: not faulty_by_modproof(top))
        print(f"eb {theirs:.1f} s, modproof {ours:.1f} s: {theirs / ours:.1f} times as fast")
        for module, part in BREAKAGES:
            path = top / "software" / module / part
            away = path.rename(top / "away")
            by_eb = not easybuild_passes(top, module.replace("/", "-"))
            by_modproof = module in faulty_by_modproof(top)
            print(f"{module} without {part}: found by eb: {by_eb}, by modproof: {by_modproof}")
            away.rename(path)


if __name__ == "__main__":
    main()
