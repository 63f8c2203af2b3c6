"""The GPUs are fast enough. These checks run NVIDIA's benchmarks, and compare each figure with its limits."""

from __future__ import annotations

import shlex
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import pytest

from modproof.base.text import some
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, end_with_error, end_with_failure, known, not_applicable
from modproof.observe.nvidia.bench import nccl, nvbandwidth, nvshmem
from modproof.observe.nvidia.bench.link import LoadedLink, WatchedLinks
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.figures import Figure
from modproof.results.result import Key
from modproof.survey.gpus.bench import BenchRunner, Tool
from modproof.survey.gpus.devices import GpuFacts

from ._bench_limits import HOST_COPIES, HardwareLimit, Limit, References, judge_figures
from ._bench_tools import explain_missing_figure, find_tool, idle_devices, note_command

pytestmark = pytest.mark.bench

# Packet overhead takes about a fifth of a link's rate, so a copy below half the rate shows a fault.
_LEAST_SHARE_OF_LINK = 0.5
# Over C2C the host's memory can be slower than the link, so the share is smaller.
_LEAST_SHARE_OF_C2C = 0.25


def test_bench_link(bench: BenchRunner, problems: Problems, evidence: dict[str, Any]) -> None:
    """Under load, each GPU's PCIe link is as wide and as fast as the GPU and its slot allow."""
    links = _links_under_load(bench)
    if _degraded(links):
        links = _links_under_load(bench, measure_again=True)
    evidence["links"] = links
    if not links:
        not_applicable(
            Cause.NOT_APPLICABLE, "the driver reports no PCIe link that carries copies to the host"
        )
    if degraded := _degraded(links):
        problems.fail(Cause.LINK_DEGRADED, some(degraded))


def test_bench_nvbandwidth(figure: str, bench: BenchRunner, plan: Plan, evidence: dict[str, Any]) -> None:
    """Copies between the host and each GPU, and between GPUs, are correct and fast enough."""
    tool = find_tool(bench, "nvbandwidth", "nvbandwidth")
    if figure in nvbandwidth.BETWEEN_GPUS and len(bench.gpus.usable) == 1:
        not_applicable(Cause.NOT_APPLICABLE, "it needs two GPUs, and this run has only one")
    hardware_limit: HardwareLimit | None = None
    if figure in HOST_COPIES:
        hardware_limit = partial(_share_of_the_links_rate, bench)
    elif figure == "gpu_to_gpu":
        hardware_limit = _a_third_of_the_usual_pair
    measure = partial(_measure_nvbandwidth, bench, tool, figure, evidence)
    judge_figures(measure, References(plan, bench.gpus, hardware_limit), evidence)


def test_bench_nccl(collective: str, bench: BenchRunner, plan: Plan, evidence: dict[str, Any]) -> None:
    """An NCCL collective gives the right values, and is fast enough."""
    tool = find_tool(bench, "nccl", f"{collective}_perf")
    launcher = shlex.split(plan.site.bench.nccl.launcher or "")
    measure = partial(_measure_nccl, bench, tool, collective, launcher, evidence)
    judge_figures(measure, References(plan, bench.gpus), evidence)


def test_bench_nvshmem(perftest: str, bench: BenchRunner, plan: Plan, evidence: dict[str, Any]) -> None:
    """One of NVSHMEM's performance tests runs, and is fast enough."""
    tool = find_tool(bench, "nvshmem", perftest)
    launcher = plan.site.bench.nvshmem.launcher or ""
    if nvshmem.needs_two_processes(perftest) and not launcher:
        not_applicable(Cause.NOT_APPLICABLE, "it needs two processes, and the site file names no launcher")
    measure = partial(_measure_nvshmem, bench, tool, perftest, launcher, evidence)
    judge_figures(measure, References(plan, bench.gpus), evidence)


def _cell_of(gpu: GpuFacts) -> str:
    """Returns the key by which figures and links name a GPU. Stored baselines use it too."""
    return f"GPU {gpu.index}"


def _measure_nvbandwidth(
    bench: BenchRunner, tool: Tool, figure: str, evidence: dict[str, Any]
) -> list[Figure]:
    case_name, devices = nvbandwidth.CASES[figure], idle_devices(bench)
    args = [tool.program, "-j", "-t", case_name]
    note_command(tool, args, evidence)
    done = known(bench.run(tool, args, devices))
    case = nvbandwidth.parse_case(done.stdout, case_name)
    gpus = [_cell_of(gpu) for gpu in devices]
    between_gpus = figure in nvbandwidth.BETWEEN_GPUS

    if "Invalid value when checking the pattern" in done.output:
        end_with_failure(Cause.BENCH_WRONG_RESULT, f"{case_name} copied wrong values")
    if case.waived and between_gpus:
        not_applicable(Cause.NOT_APPLICABLE, "these GPUs cannot reach each other")
    names_another_gpu = any(max(row, column) >= len(gpus) for row, column, _ in case.cells)
    if not done.ok or not case.cells or names_another_gpu:
        explain_missing_figure(done, case.problem or "it skipped the test case", evidence)
    if not between_gpus and len(case.cells) < len(gpus):
        explain_missing_figure(done, f"it measured {len(case.cells)} of {len(gpus)} GPUs", evidence)

    figures = _figures_of(figure, case.cells, gpus)
    if not figures:
        explain_missing_figure(done, "it measured no pair of GPUs", evidence)
    return figures


def _figures_of(name: str, cells: Iterable[tuple[int, int, float]], gpus: Sequence[str]) -> list[Figure]:
    """Turns the cells of nvbandwidth's table into a figure for each GPU, or for each pair of GPUs."""
    unit = "ns" if name.endswith("latency") else "GB/s"
    figures = []
    for row, column, value in cells:
        if name not in nvbandwidth.BETWEEN_GPUS:
            figures.append(Figure(name, gpus[column], value, unit))
        elif row != column:
            figures.append(Figure(name, f"{gpus[row]} reading {gpus[column]}", value, unit))
    return figures


def _measure_nccl(
    bench: BenchRunner, tool: Tool, collective: str, launcher: Sequence[str], evidence: dict[str, Any]
) -> list[Figure]:
    devices = idle_devices(bench)
    gpus_per_process = 1 if launcher else len(devices)
    # The size goes from 8 B to 512 MiB, and is multiplied by four in each step. -c checks the values.
    sizes = ["-b", "8", "-e", "512M", "-f", "4"]
    args = [*launcher, tool.program, *sizes, "-c", "1", "-g", str(gpus_per_process)]
    note_command(tool, args, evidence)
    done = known(bench.run(tool, args, devices, launched=bool(launcher)))
    table = nccl.parse_table(done.stdout)

    if table.wrong:
        end_with_failure(Cause.BENCH_WRONG_RESULT, f"{collective} gave {table.wrong:,} wrong values")
    if not (done.ok and table.rows and table.ranks) or table.wrong is None:
        explain_missing_figure(done, "it printed no complete table with checked values", evidence)
    if launcher and done.stdout.count("Out of bounds values") > 1:
        explain_missing_figure(done, "each process ran alone; nccl-tests must be built with MPI=1", evidence)

    rows = sorted(table.rows, key=lambda row: row.size)
    ranks = "1 rank" if table.ranks == 1 else f"{table.ranks} ranks"
    figures = [Figure(f"{collective}_latency", ranks, rows[0].microseconds, "us")]
    if table.ranks > 1:  # One GPU has no bus to measure.
        figures.append(Figure(f"{collective}_bandwidth", ranks, rows[-1].bus_bandwidth, "GB/s"))
    return figures


def _measure_nvshmem(
    bench: BenchRunner, tool: Tool, perftest: str, launcher: str, evidence: dict[str, Any]
) -> list[Figure]:
    devices = idle_devices(bench)
    processes = 2 if nvshmem.needs_two_processes(perftest) else len(devices)
    args = [*shlex.split(launcher.replace("{processes}", str(processes))), tool.program]
    note_command(tool, args, evidence)
    done = known(bench.run(tool, args, devices, launched=bool(launcher), NVSHMEM_MACHINE_READABLE_OUTPUT="1"))
    by_series = defaultdict(list)
    for point in nvshmem.parse_points(done.stdout):
        by_series[point.series].append(point)
    if not (done.ok and by_series):
        explain_missing_figure(done, "it printed no figure", evidence)

    figures = []
    for series, points in by_series.items():
        # The largest message shows the bandwidth best, and the smallest shows the latency.
        if points[0].is_bandwidth:
            point, unit = max(points, key=lambda point: point.size), "GB/s"
        else:
            point, unit = min(points, key=lambda point: point.size), "us"
        figures.append(Figure(perftest, f"{series}, {point.size} B", point.value, unit))
    return figures


def _links_under_load(bench: BenchRunner, *, measure_again: bool = False) -> dict[str, LoadedLink]:
    """Returns the state of each PCIe link while nvbandwidth copies over it, by names such as `GPU 0`."""
    watched = _watch_links(bench, measure_again=measure_again)
    links = {}
    for gpu in bench.gpus.usable:
        if gpu.bus.pci in watched.links and gpu.bus.pci not in watched.c2c_rates:
            links[_cell_of(gpu)] = watched.links[gpu.bus.pci]
    return links


def _watch_links(bench: BenchRunner, *, measure_again: bool = False) -> WatchedLinks:
    tool, devices = find_tool(bench, "nvbandwidth", "nvbandwidth"), idle_devices(bench)
    args = [tool.program, "-j", "-t", nvbandwidth.CASES["host_to_device"]]
    watched = known(bench.links_under_load(tool, args, devices, again=measure_again))
    if watched.timed_out:
        end_with_error(Cause.TIMEOUT, "nvbandwidth did not end in time")
    if watched.status != 0:
        message = f"nvbandwidth ended with status {watched.status}, so no link was under load"
        end_with_error(
            Cause.BENCH_FAILED, message, because=[Key(f"{Check.BENCH_NVBANDWIDTH}[host_to_device]")]
        )
    return watched


def _degraded(links: dict[str, LoadedLink]) -> list[str]:
    """Returns a message for each link that is slower or narrower than it could be."""
    messages = []
    for gpu, link in links.items():
        if link.generation < link.max_generation or link.width < link.max_width:
            best = f"gen {link.max_generation} x{link.max_width}"
            messages.append(f"{gpu} runs at gen {link.generation} x{link.width}, and could run at {best}")
    return messages


def _share_of_the_links_rate(bench: BenchRunner, figure: Figure, figures: Sequence[Figure]) -> Limit | None:
    """Returns the lowest bandwidth that a copy must reach over the link between the host and this GPU."""
    watched = _watch_links(bench)
    pci = next(gpu.bus.pci for gpu in bench.gpus.usable if figure.cell == _cell_of(gpu))
    if pci in watched.c2c_rates:
        rate = watched.c2c_rates[pci]
        return Limit(rate * _LEAST_SHARE_OF_C2C, "a quarter of the C2C links' rate") if rate else None
    link = watched.links.get(pci)
    if not link or not link.gigabytes_a_second:
        return None
    return Limit(link.gigabytes_a_second * _LEAST_SHARE_OF_LINK, "half the PCIe link's rate")


def _a_third_of_the_usual_pair(figure: Figure, figures: Sequence[Figure]) -> Limit | None:
    """Returns a third of the median bandwidth of the node's other pairs of GPUs.

    The limit is this low because one healthy pair may be twice as fast as another, as with double and single
    NVLinks.
    """
    others = [other.value for other in figures if other is not figure]
    if not others:
        return None
    return Limit(statistics.median_low(others) / 3, "a third of this node's usual link")
