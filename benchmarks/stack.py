"""Times modproof on a whole stack, with trees that are made from EasyBuild's easyconfigs.

usage: python benchmarks/stack.py [ROW...] [--easybuild PREFIX] [--trees DIR] [--baseline-every N]
                                  [--against CHECKOUT]

The script prints a line for each run, and then the figures of each row. A run is made only once, even if
several rows need it. The time of a run with --quick is the median of five.
The row `added` puts one modulefile into the flat tree, and removes it again.
The row `against` repeats the other rows' runs with another checkout of modproof, such as the last release.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from easyconfig_tree import easyconfig_tree
from measure import Measured, measure

HERE = Path(__file__).resolve().parent
LMOD_INIT = Path(os.environ.get("LMOD_INIT", "/usr/share/lmod/lmod/init/bash"))
QUICK_RUNS = 5  # These runs are short, and each really loads a different sample of the modules.


class Tree:
    """A generated module tree, with the truth about each of its modules."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.truth = {each["name"]: each for each in json.loads((top / "truth.json").read_text()).values()}
        core = top / "modules/all/Core"
        self.modulepath = core if core.is_dir() else core.parent


@dataclass(frozen=True)
class Run:
    """One timed run of a tool, with the modules that it checked and those that it found faulty."""

    measured: Measured
    checked: set[str]
    faulty: set[str]
    reused_share: float = 0
    is_scaled: bool = False  # Only a sample of the modules was timed, and the time was scaled up.
    remark: str = ""

    @property
    def seconds(self) -> float:
        return self.measured.seconds

    @property
    def seconds_a_module(self) -> float:
        return self.seconds / len(self.checked)


@dataclass(frozen=True)
class Figure:
    """One line of the summary."""

    what: str
    value: float

    def __str__(self) -> str:
        return f"{self.what:<52}{self.value:8.2f}"


def by_modproof(
    tree: Tree, store: Path, *more: str, env: dict[str, str] | None = None, checkout: Path = HERE.parent
) -> Run:
    """Times `modproof check` on the tree."""
    options = ("--modulepath", tree.modulepath, "--store", store, "--format", "json", "--timeout", 600, *more)
    command = (sys.executable, "-m", "modproof", "check", *options)
    measured = measure(*command, env={**os.environ, **(env or {})}, cwd=checkout)
    if not measured.stdout:
        sys.exit(f"no report from: modproof check {' '.join(map(str, options))}")
    results = [each for each in json.loads(measured.stdout)["nodes"][0]["results"] if each.get("module")]
    loads = [each for each in results if each["check"] == "load"]
    return Run(
        measured,
        checked={each["module"] for each in loads},
        faulty={each["module"] for each in results if each["status"] in ("fail", "error", "warn")},
        reused_share=sum("reused" in each.get("evidence", ()) for each in loads) / len(loads),
    )


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def by_xargs(tree: Tree, listing: Path) -> Run:
    """Times xargs-baseline.sh on the listed modules."""
    measured = measure(HERE / "xargs-baseline.sh", tree.top, listing)
    verdicts = {name: verdict for verdict, name in map(str.split, measured.stdout.splitlines())}
    return Run(measured, set(verdicts), {name for name, verdict in verdicts.items() if verdict == "FAIL"})


def by_reframe(tree: Tree, listing: Path, program: str) -> Run:
    """Times ReFrame on the listed modules."""
    home = Path(tempfile.mkdtemp(dir=listing.parent))
    tuning = {"RFM_RESOLVE_MODULE_CONFLICTS": "0", "RFM_POLL_RATE_MAX": "50", "RFM_POLL_RATE_MIN": "50"}
    env = {**os.environ, **tuning, "LIST": listing, "MODULEPATH": tree.modulepath, "HOME": home}
    files = ("-C", HERE / "reframe/config.py", "-c", HERE / "reframe/load.py", "--report-file", "rfm.json")
    measured = measure("bash", "-c", '. "$0"; exec "$@"', LMOD_INIT, program, *files, "-r", env=env, cwd=home)
    cases = json.loads((home / "rfm.json").read_text())["runs"][0]["testcases"]
    verdicts = {each["display_name"].partition("=")[2]: each["result"] for each in cases}
    return Run(measured, set(verdicts), {name for name, verdict in verdicts.items() if verdict != "pass"})


def with_spider_cache(tree: Tree, folder: Path) -> dict[str, str]:
    """Builds a system cache as a site does, and returns the variables that make loads use it."""
    folder.mkdir()
    update = LMOD_INIT.parent.parent / "libexec/update_lmod_system_cache_files"
    subprocess.run([update, "-d", folder, "-t", folder / "timestamp", tree.modulepath], check=True)
    (folder / "lmodrc.lua").write_text(
        f'scDescriptT = {{{{dir = "{folder}", timestamp = "{folder}/timestamp"}}}}\n'
    )
    return {"LMOD_RC": str(folder / "lmodrc.lua"), "LMOD_CACHED_LOADS": "yes"}


def shown(label: str, tree: Tree, run: Run) -> Run:
    """Prints the line for a run, and returns the run.

    A version swap that the easyconfigs ask for counts as neither a planted fault nor a false alarm.
    """
    expected = set(tree.truth) & run.checked if run.is_scaled else set(tree.truth)
    planted = {name for name in expected if tree.truth[name]["fault"]}
    alarms = run.faulty - planted - {name for name, each in tree.truth.items() if each["swaps"]}
    print(
        f"{tree.top.name:<11}{label:<22}{run.seconds:8.1f} s{run.measured.own_cpu_seconds:6.1f} s own CPU"
        f"{run.measured.megabytes:5.0f} MB  found {len(run.faulty & planted)} of {len(planted)}, "
        f"false alarms {len(alarms)}, left out {len(expected - run.checked)}{run.remark}",
        flush=True,
    )
    return run


class Benchmark:
    """Works out the rows, with one method for each. A run is made when a row first needs it."""

    def __init__(self, given: argparse.Namespace, scratch: Path) -> None:
        self.given, self.scratch = given, scratch

    def tree(self, shape: str, size: int) -> Tree:
        """Returns the tree of this shape and size, and generates it if it does not exist."""
        top = (self.given.trees or self.scratch).resolve() / f"{shape}-{size}"
        if not (top / "truth.json").exists():
            if not self.given.easybuild:
                sys.exit(f"there is no tree at {top}: give --easybuild to make it")
            easyconfig_tree(self.given.easybuild, top, size, hierarchical=shape == "hier")
        return Tree(top)

    def full_run(self, tree: Tree) -> Run:
        return shown("modproof", tree, by_modproof(tree, self.store_of(tree)))

    def store_of(self, tree: Tree) -> Path:
        return self.scratch / f"store-{tree.top.name}"

    def peer_run(self, label: str, way, tree: Tree, *more) -> Run:
        """Times another tool. With --baseline-every, it times a sample and scales the time up."""
        every, listing = self.given.baseline_every, self.scratch / "list.txt"
        lines = (tree.top / "list.txt").read_text().splitlines(keepends=True)
        timed = lines[::every]
        listing.write_text("".join(timed))
        run = way(tree, listing, *more)
        if every > 1:
            scaled = replace(run.measured, seconds=run.seconds * len(lines) / len(timed))
            remark = f" (time scaled from {len(timed)} modules)"
            run = replace(run, measured=scaled, is_scaled=True, remark=remark)
        return shown(label, tree, run)

    def against_peers(self, label: str, tree: Tree, ours: Run) -> Figure:
        """Times the other tools, and returns how many times as fast as xargs modproof is."""
        xargs = self.peer_run("xargs", by_xargs, tree)
        if self.given.reframe:
            self.peer_run("ReFrame, tuned", by_reframe, tree, self.given.reframe)
        what = f"{label}: times as fast as xargs{' (scaled)' if xargs.is_scaled else ''}"
        return Figure(what, xargs.seconds / ours.seconds)

    @cached_property
    def flat_tree(self) -> Tree:
        return self.tree("flat", self.given.size)

    @cached_property
    def full(self) -> Run:
        return self.full_run(self.flat_tree)

    @cached_property
    def hierarchy(self) -> Tree:
        return self.tree("hier", self.given.size)

    @cached_property
    def full_of_hierarchy(self) -> Run:
        return self.full_run(self.hierarchy)

    @cached_property
    def cache_variables(self) -> dict[str, str]:
        return with_spider_cache(self.flat_tree, self.scratch / "spider")

    @cached_property
    def with_cache(self) -> Run:
        run = by_modproof(self.flat_tree, self.scratch / "store-cached", env=self.cache_variables)
        return shown("cached loads", self.flat_tree, run)

    @cached_property
    def unchanged(self) -> Run:
        _ = self.full  # It fills the store.
        tree = self.flat_tree
        return shown("--quick", tree, median([self.quick_run() for _ in range(QUICK_RUNS)]))

    def quick_run(self) -> Run:
        return by_modproof(self.flat_tree, self.store_of(self.flat_tree), "--quick")

    def flat(self) -> Iterator[Figure]:
        yield self.against_peers("flat", self.flat_tree, self.full)
        yield Figure("flat: peak MB", self.full.measured.megabytes)

    def hierarchical(self) -> Iterator[Figure]:
        yield self.against_peers("hierarchical", self.hierarchy, self.full_of_hierarchy)

    def cached(self) -> Iterator[Figure]:
        ratio = self.with_cache.seconds / self.full.seconds
        yield Figure("cached loads: times the time without", ratio)

    def quick(self) -> Iterator[Figure]:
        run = self.unchanged
        yield Figure("--quick: per cent of loads reused", 100 * run.reused_share)
        yield Figure("--quick: times as fast as the full run", self.full.seconds / run.seconds)

    def added(self) -> Iterator[Figure]:
        """Times --quick after a module is added. That module copies a healthy one of median depth."""
        tree, before = self.flat_tree, self.unchanged
        healthy = [each for each in tree.truth.values() if not each["fault"] and not each["swaps"]]
        name = sorted(healthy, key=lambda each: each["loads"])[len(healthy) // 2]["name"]
        runs = []
        for number in range(QUICK_RUNS):
            leaf = tree.modulepath / f"{name}-added{number}.lua"
            try:
                leaf.write_bytes((tree.modulepath / f"{name}.lua").read_bytes())
                runs.append(self.quick_run())
            finally:
                leaf.unlink(missing_ok=True)
            if f"{name}-added{number}" not in runs[-1].checked:
                sys.exit("the added module was not checked")
        run = shown("--quick, a leaf added", tree, median(runs))
        yield Figure("a leaf added: times the unchanged time", run.seconds / before.seconds)

    def growth(self) -> Iterator[Figure]:
        small, large = self.full, self.full_run(self.tree("flat", 10 * self.given.size))
        growth = large.seconds_a_module / small.seconds_a_module
        yield Figure("ten times the modules: growth of time per module", growth)

    def cpu(self) -> Iterator[Figure]:
        yield Figure("the main process's own CPU seconds", self.full.measured.own_cpu_seconds)

    def against(self) -> Iterator[Figure]:
        if not self.given.against:
            return
        theirs = partial(by_modproof, checkout=self.given.against)
        flat, store = self.flat_tree, self.scratch / "their-store"

        def compared(label: str, tree: Tree, ours: Run, other: Run) -> Figure:
            ratio = ours.seconds / shown(f"other, {label}", tree, other).seconds
            return Figure(f"{label}: times the other checkout's time", ratio)

        yield compared("flat", flat, self.full, theirs(flat, store))
        quick_runs = [theirs(flat, store, "--quick") for _ in range(QUICK_RUNS)]
        yield compared("--quick", flat, self.unchanged, median(quick_runs))
        yield compared("cached loads", flat, self.with_cache, theirs(flat, store, env=self.cache_variables))
        yield compared("hierarchical", self.hierarchy, self.full_of_hierarchy, theirs(self.hierarchy, store))


# `against` is first, so that the two runs of each pair follow each other.
ROWS = ("against", "flat", "hierarchical", "cached", "quick", "added", "growth", "cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--easybuild", type=Path, metavar="PREFIX", help="EasyBuild 5, to make missing trees")
    parser.add_argument("--trees", type=Path, metavar="DIR", help="keep and reuse the trees in this folder")
    parser.add_argument("--size", type=int, default=2000, metavar="N", help="modules (default: 2000)")
    parser.add_argument(
        "--baseline-every",
        type=int,
        default=1,
        metavar="N",
        help="time the other tools on every Nth module, and scale their time up",
    )
    parser.add_argument("--reframe", metavar="PROGRAM", help="time ReFrame wherever xargs is timed")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="for the row `against`")
    given = parser.parse_args()
    if "against" in given.rows and not given.against:
        parser.error("the row `against` needs --against")
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if given.baseline_every < 1:
        parser.error("--baseline-every must be 1 or more")
    os.umask(0o022)
    for checkout in filter(None, (HERE.parent, given.against)):
        for package in ("modproof", "checks"):  # pip also compiles them when it installs.
            compileall.compile_dir(checkout / package, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        benchmark = Benchmark(given, Path(name))
        figures = [
            figure for row in ROWS if row in (given.rows or ROWS) for figure in getattr(benchmark, row)()
        ]
    print("", *figures, sep="\n")


if __name__ == "__main__":
    main()
