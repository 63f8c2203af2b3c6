"""Times a sweep, `report` from a growing store, `diff` and `impact` for a large cluster.

usage: python benchmarks/cluster.py [NODES [MODULES]]

Each node replays a real report of a generated tree, with added results for four GPUs and seven toolkits.
A node is only a shell script on ClusterShell's exec worker, so the figures cover only the admin's machine.
"""

from __future__ import annotations

import dataclasses
import os
import shutil
import sys
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

from make_tree import make_tree
from measure import Measured, measure

from modproof.base import clock
from modproof.base.progress import Progress
from modproof.base.records import to_data
from modproof.compliance.open_faults.histories import save_run
from modproof.compliance.site_rules.odd_nodes import with_odd_nodes
from modproof.compliance.summary.overview import Overview
from modproof.config.plan import Options
from modproof.config.site import Site
from modproof.fleet import wire
from modproof.fleet.known_nodes import KnownNodes
from modproof.fleet.node_states import NodeStates
from modproof.fleet.release import own_release
from modproof.fleet.routes import Route, SshRouter
from modproof.fleet.store_writer import StoreWriter
from modproof.fleet.sweep import Sweep, SweepSettings
from modproof.history.store import Store
from modproof.render import text
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.jsonform import brief_data, read_report
from modproof.results.modules import records_of
from modproof.results.report import Gpu, NodeReport, Report, Toolkit
from modproof.results.result import Result, Status
from modproof.results.stack_results import StackResults
from modproof.schedulers.slurm_nodes import SlurmNode
from modproof.system.workers import Budget

MARK = "MODPROOF-benchmark"
MODPROOF = (sys.executable, "-m", "modproof")


class ReplayRouter(SshRouter):
    """Answers for each node with recorded frames, from a local shell."""

    def route(self, state: SlurmNode | None) -> Route:
        return Route('read request; cat brief; read reply; [ "$reply" = have ] || cat stack', over_ssh=False)


def recorded_node(top: Path, modules: int) -> NodeReport:
    """Checks a generated tree, and returns the report with made-up GPUs, toolkits and probe results."""
    make_tree(top / "tree", modules)
    measure(
        *MODPROOF,
        "check",
        "--modulepath",
        top / "tree/modules/all",
        "--format",
        "json",
        "--output",
        top / "one.json",
    )
    (node,) = read_report(top / "one.json").nodes
    toolkits = tuple(
        Toolkit(f"CUDA/12.{minor}.0", cuda=f"12.{minor}.0", ncu="2024.3.0") for minor in range(7)
    )
    probes = (
        Result(check, Status.PASS, each.module, gpu, evidence={"ncu": each.ncu, "counters": {"a": 8, "b": 1}})
        for check in ("kernel", "profile")
        for each in toolkits
        for gpu in range(4)
    )
    gpus = tuple(Gpu("NVIDIA H100 80GB HBM3", "9.0", index) for index in range(4))
    return dataclasses.replace(node, toolkits=toolkits, gpus=gpus).adding(*probes)


def dated(node: NodeReport, name: str, days_ago: float) -> NodeReport:
    """Returns a copy of the report, as if the node `name` had written it that many days ago."""
    started = clock.stamp(clock.now() - timedelta(days=days_ago))
    return dataclasses.replace(node, node=name, started=started, uptime=(1000 - days_ago) * 86400)


def silent_report(name: str) -> NodeReport:
    """Returns the report of a node that did not answer. All its earlier faults then stay open."""
    return NodeReport.unchecked(name, None, Check.ANSWER, Cause.NO_ANSWER, "it gave no report")


def sweep(count: int) -> None:
    """Sweeps the replayed nodes, saves their reports, and prints the summary."""
    writer = StoreWriter(Store(Path("swept"), Site()), 60)
    names = [f"n{number}" for number in range(count)]
    nodes = KnownNodes(names, NodeStates({}), {})
    engine = Sweep(ReplayRouter([]), nodes, SweepSettings(32, 60), None, Budget(), Progress())
    answers = engine.run(names, wire.Request(MARK, Options()), writer).reports
    if not all(node.stack.results for node in answers.values()) or writer.reports != answers:
        sys.exit("a node was lost")
    print(*text.render(Overview(with_odd_nodes(Report(tuple(answers.values())), Site()))))


def show(label: str, measured: Measured, count: int, first: int = 0) -> None:
    """Prints the time and memory of a command. Exits if its output lacks a node."""
    if f"n[{first}-{count - 1}]" not in measured.stdout:
        sys.exit(f"{label}: not every node is in the answer")
    print(f"{label:<36}{measured.seconds:6.1f} s {measured.megabytes:5.0f} MB", flush=True)


def time_diff_and_impact(top: Path, node: NodeReport, count: int) -> None:
    """Times `diff` and `impact` after a night in which 50 modules were removed and the driver changed.

    There are ten types of node, each with its own stack.
    """
    store = Store(top / "store-questions", Site())
    names = sorted(node.stack.names)
    for kind in range(10):
        before, after = without(node, names[-kind - 1 :]), without(node, names[-kind - 51 :])
        for number in range(kind, count, 10):
            save_run(store, dataclasses.replace(dated(before, f"n{number}", 2), driver="570.86.10"))
            save_run(store, dataclasses.replace(dated(after, f"n{number}", 0), driver="580.95.05"))
    needs = Counter(name for record in records_of(node.stack).values() for name, _ in record.dependencies)
    commands = {
        "diff": ("diff", "yesterday"),
        "impact --remove": ("impact", "--remove", needs.most_common(1)[0][0]),
        "impact --gpu": ("impact", "--gpu", "B200"),
        "impact --driver": ("impact", "--driver", "590"),
    }
    for label, words in commands.items():
        measured = measure(*MODPROOF, *words, "--store", store.files.top)
        if f"n[0-{count - 1}]" not in measured.stdout and f"from {count:,} nodes" not in measured.stdout:
            sys.exit(f"{label}: not every node is in the answer")
        print(f"{label:<36}{measured.seconds:6.1f} s {measured.megabytes:5.0f} MB", flush=True)


def without(node: NodeReport, modules: list[str]) -> NodeReport:
    """Returns a copy of the report without the results of these modules."""
    stack = StackResults(tuple(result for result in node.stack.results if result.module not in set(modules)))
    return dataclasses.replace(node, stack=stack, planned=len(node.own) + len(stack.results))


def main(count: int = 1000, modules: int = 2000) -> None:
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        node = recorded_node(top, modules)
        frames = {"release": to_data(own_release()), "hello": {}, "brief": brief_data(node)}
        (top / "brief").write_bytes(b"".join(wire.frame(MARK, *frame) for frame in frames.items()))
        (top / "stack").write_bytes(wire.frame(MARK, "stack", to_data(node.stack.results)))
        print(
            f"on the wire: {(top / 'brief').stat().st_size:,} B a node, "
            f"{(top / 'stack').stat().st_size:,} B a stack"
        )
        show(
            "sweep, stored and summarised",
            measure(sys.executable, Path(__file__).resolve(), "--sweep", count, cwd=top),
            count,
        )
        time_diff_and_impact(top, node, count)
        for days, is_silent in ((30, False), (300, False), (300, True)):
            store = Store(top / f"store-{days}-{is_silent}", Site())
            for age in reversed(range(days)):
                save_run(store, dated(node, "n0", age + 1))
            first = store.files.top / "nodes/%/n0"
            for number in range(1, count):
                # The older runs are hard links to those of n0. Only the last two runs are really saved.
                shutil.copytree(first, first.with_name(f"n{number}"), copy_function=os.link)
                save_run(store, dated(node, f"n{number}", 0.5))
                last = silent_report(f"n{number}") if is_silent else dated(node, f"n{number}", 0)
                latest = save_run(store, last).path
            print(f"in the store: {(store.files.top / latest).stat().st_size:,} B a run")
            for form in ("text", "html"):
                show(
                    f"report, {days} days, {form}" + (", silent" if is_silent else ""),
                    measure(*MODPROOF, "report", "--store", store.files.top, "--format", form),
                    count,
                    first=1 if is_silent else 0,  # n0 always answers.
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--sweep"]:  # main() runs the sweep in a process of its own, to measure it.
        sweep(int(sys.argv[2]))
    else:
        main(*map(int, sys.argv[1:]))
