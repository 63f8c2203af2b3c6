"""Compares modproof's verdicts with a real use of each module, on a stack of real software.

usage (as root, after scripts/setup): python benchmarks/real_stack.py DIR STEP [PACKAGE ...]

  build    installs real/software.yaml from conda-forge, PyPI and Debian. All of it takes 18 GB.
  healthy  uses each module, and lists where `check --deep` disagrees.
  damage   damages a file that a use opens. If the use then fails, it runs `check --deep`, with a store
           that has a run of the healthy module.
  speed    compares a full check with an xargs script, and --quick with a full check.

DIR must be readable by everyone. The software runs as nobody, with no network.
The script needs micromamba and strace.
The variable SOFTWARE can name another list of software.
"""

from __future__ import annotations

import argparse
import os
import resource
import tempfile
from pathlib import Path

from real import building, damage, debian
from real.speed import speed
from real.stack import SOFTWARE, RealStack, in_one_line


def build(top: Path, names: list[str]) -> None:
    """Installs these packages, unless they are already installed."""
    from_debian = [name for name in names if "debian" in SOFTWARE[name]]
    for name in names:
        if name not in from_debian:
            building.install(top, name)
    if from_debian and not (top / "eb").exists():
        debian.install_all(top, from_debian)


def healthy(stack: RealStack, names: list[str]) -> None:
    """Prints each module that is broken or has a fault. A library without a use counts as healthy."""
    with_a_use = stack.with_a_use(names)
    modules = with_a_use if names else sorted(stack.files)
    with tempfile.TemporaryDirectory() as store:
        faults = stack.faults("--deep", "--store", store, *modules)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"--deep took {(usage.ru_utime + usage.ru_stime) / len(modules):.2f} s of CPU for each module")
    broken = [module for module in with_a_use if not stack.use(module)[0]]
    alarms = 0
    for module in modules:
        messages = [in_one_line(fault) for fault in faults if fault["module"] == module]
        if module in broken:
            print(f"{module} is broken: {messages or 'and it passed'}")
        elif messages:
            print(f"{module} is healthy: {messages}")
            alarms += 1
    print(f"{alarms} of {len(modules) - len(broken)} healthy modules have a warning or a failure")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("top", type=Path, metavar="DIR")
    parser.add_argument("step", choices=["build", "healthy", "damage", "speed", "trial"], metavar="STEP")
    parser.add_argument("names", nargs="*", metavar="PACKAGE")
    parser.add_argument("--seeds", default="1,2,3", help="they choose the damage (default: %(default)s)")
    parser.add_argument(
        "--per-kind", type=int, default=7, help="damages of each kind and seed (default: %(default)s)"
    )
    arguments = parser.parse_args()
    os.umask(0o022)
    stack, names = RealStack(arguments.top), arguments.names
    if arguments.step == "build":
        build(stack.top, names or list(SOFTWARE))
    elif arguments.step == "healthy":
        healthy(stack, names)
    elif arguments.step == "damage":
        damage.damage(stack, names, arguments.seeds.split(","), arguments.per_kind)
    elif arguments.step == "speed":
        speed(stack)
    else:  # `damage` starts this for each trial, in a mount namespace.
        damage.trial(stack, *names)


if __name__ == "__main__":
    main()
