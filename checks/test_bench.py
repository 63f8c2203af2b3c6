"""The GPUs perform: NVIDIA's benchmarks, judged figure by figure."""

from __future__ import annotations

import shlex
import statistics
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NoReturn

import pytest

from modproof.base.text import one_line, some
from modproof.engine.bench import environment_for, find_tool, idle_gpus, run_tool
from modproof.engine.limits import Limit, judge_figures
from modproof.engine.outcome import error, fail, known, not_applicable
from modproof.observe.nvidia.bench import nccl, nvbandwidth, nvshmem
from modproof.observe.nvidia.bench.link import LoadedLink, watch_links
from modproof.observe.nvidia.gpu_messages import recognise
from modproof.results.figures import Figure
from modproof.results.model import Key
from modproof.survey.survey import Survey
from modproof.system.process import Completed

pytestmark = pytest.mark.bench

# Packet overhead takes a fifth or so of a link's rate, and sharing an uplink takes none from one
# copy at a time. So half the rate means that something is wrong.
_SHARE_OF_LINK = 0.5


def test_bench_link(survey: Survey, evidence: dict[str, Any]) -> None:
    degraded = _degraded(_links(survey)) and _degraded(_links.__wrapped__(survey))
    evidence["links"] = _links(survey)
    if not _links(survey):
        not_applicable("not-applicable", "no link could be read under load")
    if degraded:
        fail("link-degraded", some(degraded))


@pytest.mark.parametrize("figure", nvbandwidth.CASES)
def test_bench_nvbandwidth(figure: str, survey: Survey, evidence: dict[str, Any]) -> None:
    tool, case = find_tool(survey, "nvbandwidth", "nvbandwidth"), nvbandwidth.CASES[figure]
    between_gpus = figure.startswith("gpu_to_gpu")
    if between_gpus and len(survey.gpus.ours) == 1:
        not_applicable("not-applicable", "one GPU has no peer")

    def measure() -> list[Figure]:
        gpus = idle_gpus(survey)
        done = run_tool(
            survey, tool, [tool.program, "-j", "-t", case], environment_for(survey, tool, gpus), evidence
        )
        found, names = nvbandwidth.parse_case(done.stdout, case), [f"GPU {card.index}" for card in gpus]
        if "Invalid value when checking the pattern" in done.output:
            fail("bench-wrong-result", f"{case} copied wrong values")
        if found.waived and between_gpus:
            not_applicable("not-applicable", "these GPUs cannot reach each other")
        if not (done.ok and found.cells) or any(
            max(row, column) >= len(names) for row, column, _ in found.cells
        ):
            _failed(done, found.problem or "it waived the case")
        if not between_gpus and len(found.cells) < len(names):
            _failed(done, f"it measured {len(found.cells)} of {len(names)} GPUs")
        unit = "ns" if figure.endswith("latency") else "GB/s"
        if between_gpus:
            return [
                Figure(figure, f"{names[row]} reading {names[column]}", value, unit)
                for row, column, value in found.cells
                if row != column
            ]
        return [Figure(figure, names[column], value, unit) for _, column, value in found.cells]

    if figure in ("host_to_device", "device_to_host"):
        judge_figures(survey, measure, evidence, partial(_link_floor, survey))
    else:
        judge_figures(survey, measure, evidence, _twin_floor if figure == "gpu_to_gpu" else None)


def test_bench_nccl(collective: str, survey: Survey, evidence: dict[str, Any]) -> None:
    tool = find_tool(survey, "nccl", f"{collective}_perf")
    launcher = shlex.split(survey.plan.site.bench.nccl.launcher or "")

    def measure() -> list[Figure]:
        gpus = idle_gpus(survey)
        sizes = ["-b", "8", "-e", "512M", "-f", "4", "-c", "1", "-g", "1" if launcher else str(len(gpus))]
        env = environment_for(survey, tool, gpus, launched=bool(launcher))
        done = run_tool(survey, tool, [*launcher, tool.program, *sizes], env, evidence)
        table = nccl.parse_table(done.stdout)
        if table.wrong:
            fail("bench-wrong-result", f"{collective} gave {table.wrong:,} wrong values")
        if not (done.ok and table.rows and table.ranks) or table.wrong is None:
            _failed(done, "it printed no whole, checked table")
        if launcher and done.stdout.count("Out of bounds values") > 1:
            _failed(done, "each process ran alone; nccl-tests must be built with MPI=1")
        smallest, largest = (
            min(table.rows, key=lambda row: row.size),
            max(table.rows, key=lambda row: row.size),
        )
        ranks = f"{table.ranks} rank{'s' * (table.ranks > 1)}"
        figures = [Figure(f"{collective}_latency", ranks, smallest.microseconds, "us")]
        if table.ranks > 1:  # One GPU has no bus to measure.
            figures.append(Figure(f"{collective}_bandwidth", ranks, largest.bus_bandwidth, "GB/s"))
        return figures

    judge_figures(survey, measure, evidence)


def test_bench_nvshmem(perftest: str, survey: Survey, evidence: dict[str, Any]) -> None:
    tool, template = find_tool(survey, "nvshmem", perftest), survey.plan.site.bench.nvshmem.launcher
    two = nvshmem.needs_two_processes(perftest)
    if two and not template:
        not_applicable("not-applicable", "it needs two processes, and the site file names no launcher")

    def measure() -> list[Figure]:
        gpus = idle_gpus(survey)
        launcher = shlex.split((template or "").replace("{processes}", "2" if two else str(len(gpus))))
        env = {
            **environment_for(survey, tool, gpus, launched=bool(launcher)),
            "NVSHMEM_MACHINE_READABLE_OUTPUT": "1",
        }
        done = run_tool(survey, tool, [*launcher, tool.program], env, evidence)
        series = defaultdict(list)
        for point in nvshmem.parse_points(done.stdout):
            series[point.series].append(point)
        if not (done.ok and series):
            _failed(done, "it printed no figure")
        # Bandwidth shows in the largest message, and latency in the smallest.
        telling = (
            (max if each[0].is_bandwidth else min)(each, key=lambda point: point.size)
            for each in series.values()
        )
        return [
            Figure(
                perftest, f"{each.series}, {each.size} B", each.value, "GB/s" if each.is_bandwidth else "us"
            )
            for each in telling
        ]

    judge_figures(survey, measure, evidence)


@cache
def _links(survey: Survey) -> dict[str, LoadedLink]:
    tool, gpus = find_tool(survey, "nvbandwidth", "nvbandwidth"), idle_gpus(survey)
    args = [tool.program, "-j", "-t", nvbandwidth.CASES["host_to_device"]]
    watch = partial(watch_links, survey.session, args, environment_for(survey, tool, gpus))
    links = known(survey.context.one(dict[str, LoadedLink], watch))
    return {f"GPU {card.index}": links[card.bus.pci] for card in gpus if card.bus.pci in links}


def _degraded(links: dict[str, LoadedLink]) -> list[str]:
    return [
        f"{name} runs at gen {link.generation} x{link.width}, "
        f"and could at gen {link.max_generation} x{link.max_width}"
        for name, link in links.items()
        if link.generation < link.max_generation or link.width < link.max_width
    ]


def _link_floor(survey: Survey, figure: Figure, figures: Sequence[Figure]) -> Limit | None:
    link = _links(survey).get(figure.cell)
    rate = link.gigabytes_a_second if link else None
    return (rate * _SHARE_OF_LINK, "half the PCIe link's rate") if rate else None


def _twin_floor(figure: Figure, figures: Sequence[Figure]) -> Limit | None:
    """Links of one node may rightly differ twofold, as single and double NVLinks do."""
    others = [each.value for each in figures if each is not figure]
    return (statistics.median_low(others) / 3, "a third of this node's usual link") if others else None


def _failed(done: Completed, problem: str) -> NoReturn:
    if done.timed_out:
        error("timeout", "the benchmark did not end in time")
    if (found := recognise(done.output)) and found[0] == "gpu-busy":
        error(*found)
    message = problem if done.ok else one_line(f"{problem}; it {done.complaint}")
    fail("bench-failed", message, because=[Key("driver")], output=done.output.strip()[-1500:])
