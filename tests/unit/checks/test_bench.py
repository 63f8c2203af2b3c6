"""Output for one GPU is recorded. That for several is constructed."""

import json

import pytest
from lab.facts import (
    BLOCKED,
    HUNG,
    UNKNOWN,
    Bench,
    broken_module,
    gpu,
    gpus,
    judge,
    links,
    plan,
    ran,
    recorded,
)

from checks import test_bench as checks
from modproof.config.bench import ToolSettings
from modproof.observe.nvidia.bench import nvbandwidth
from modproof.observe.nvidia.bench.link import WatchedLinks
from modproof.results.figures import Reference
from modproof.survey.gpus.bench import Tool, ToolMissing

COPIES = recorded("nvbandwidth", "nvbandwidth-json")
ALL_REDUCE = recorded("nccl-tests", "nccl-all-reduce")
BARRIER = recorded("nvshmem", "nvshmem-barrier-machine-readable")
MEASURING = [
    (checks.test_bench_nvbandwidth, COPIES),
    (checks.test_bench_nccl, ALL_REDUCE),
    (checks.test_bench_nvshmem, BARRIER),
]
ALL = [checks.test_bench_link, *(check for check, _ in MEASURING)]
THREE_GPUS = gpus(gpu(0), gpu(1), gpu(2))


def judged(check, *runs, facts=None, **bench):
    subjects = {"figure": "host_to_device", "collective": "all_reduce", "perftest": "barrier_latency"}
    return judge(
        check, bench=Bench(*runs, **{"links": [links(16)], **bench}), **{**subjects, **(facts or {})}
    )


def matrix(*rows, figure="host_to_device", status="Passed"):
    case = {"name": nvbandwidth.CASES[figure], "status": status, "bandwidth_matrix": rows}
    return ran(json.dumps({"nvbandwidth": {"testcases": [case]}}))


def between_gpus(*rows, status="Passed", on=THREE_GPUS):
    output = matrix(*rows, figure="gpu_to_gpu", status=status)
    return judged(checks.test_bench_nvbandwidth, output, on=on, facts={"figure": "gpu_to_gpu"})


@pytest.mark.parametrize("check", ALL)
@pytest.mark.parametrize(
    ("bench", "says"),
    [
        ({"on": gpus()}, "n/a no-gpu"),
        ({"on": gpus(gpu(why_untested="another job's"))}, "n/a gpu-untested"),
        ({"on": gpus(gpu(mig=True))}, "n/a not-applicable"),
        ({"on": gpus(gpu(shown=False))}, BLOCKED),
        ({"on": gpus(gpu(why_untested="another job's"), gpu(1, shown=False))}, BLOCKED),
        ({"busy": True}, "error gpu-busy"),
        ({"found": UNKNOWN}, "error timeout"),
        ({"found": ToolMissing(ToolSettings())}, "n/a bench-tool-missing"),
        ({"found": ToolMissing(ToolSettings(required=True))}, "fail bench-tool-missing"),
    ],
)
def test_nothing_is_run_without_an_idle_gpu_and_the_tool(check, bench, says):
    assert judged(check, links=[], **bench).says == says


def test_a_missing_tool_points_to_its_broken_module():
    missing = ToolMissing(ToolSettings(module="nccl-tests"), (broken_module("nccl-tests/2"),))
    assert judged(checks.test_bench_nccl, found=missing).because == [
        "load nccl-tests/2",
        "paths nccl-tests/2",
    ]


@pytest.mark.parametrize(("check", "output"), MEASURING)
def test_recorded_output_passes_even_after_one_failed_run(check, output):
    found = judged(check, output)
    assert (found.says, set(found.evidence)) == ("pass", {"command", "module", "figures", "held_against"})
    assert found.evidence["figures"]
    again = judged(check, ran(status=1), output)
    assert (again.says, again.evidence["repeated"]) == ("pass", True)


@pytest.mark.parametrize(("check", "output"), MEASURING)
def test_a_run_without_a_valid_figure_never_passes(check, output):
    assert judged(check, UNKNOWN).says == judged(check, HUNG).says == "error timeout"
    assert judged(check, ran("all devices are busy or unavailable", 1)).says == "error gpu-busy"
    assert judged(check, ran(output.stdout, status=1)).says == "fail bench-failed"
    silent = judged(check, ran("hello"))
    assert (silent.says, silent.because, silent.evidence["output"]) == (
        "fail bench-failed",
        ["driver"],
        "hello",
    )


@pytest.mark.parametrize(
    ("readings", "says"),
    [
        ([links(16)], "pass"),
        ([links(8), links(16)], "pass"),
        ([links(8)], "fail link-degraded"),
        ([links()], "n/a not-applicable"),
        ([UNKNOWN], "error timeout"),
        ([WatchedLinks(links(16).links, -15, timed_out=True)], "error timeout"),
        ([WatchedLinks(links(8).links, status=1)], "error bench-failed"),
    ],
)
def test_a_link_fails_only_if_it_is_degraded_twice_under_load(readings, says):
    assert judged(checks.test_bench_link, links=readings).says == says


def test_every_degraded_link_is_named():
    found = judged(checks.test_bench_link, on=THREE_GPUS, links=[links(8, 16, 4)])
    assert "GPU 0 runs at gen 5 x8" in found.message and "GPU 2 runs at gen 5 x4" in found.message
    assert list(found.evidence["links"]) == ["GPU 0", "GPU 1", "GPU 2"]


def test_a_copy_is_slow_only_if_the_same_gpu_misses_twice():
    def copies(*runs):
        outputs = [matrix(row) for row in runs]
        return judged(checks.test_bench_nvbandwidth, *outputs, on=THREE_GPUS, links=[links(16, 16, 16)])

    assert copies([20, 50, 50], [50, 20, 50]).says == "pass"
    slow = copies([20, 50, 21])
    assert (slow.says, slow.because) == ("fail bench-slow", ["bench_link"])
    assert "GPU 0: 20 GB/s" in slow.message and "GPU 2: 21 GB/s" in slow.message
    assert copies([50, 50]).says == copies([50, 50, 50, 50]).says == "fail bench-failed"


@pytest.mark.parametrize(
    ("site", "usual", "says", "source"),
    [
        ("bench: {thresholds: {A100: {host_to_device: 10}}}", None, "pass", "the site's threshold"),
        ("bench: {thresholds: {'*': {host_to_device: 25}}}", None, "fail bench-slow", "the site's threshold"),
        (
            "bench: {thresholds: {H100: {host_to_device: 10}}}",
            None,
            "fail bench-slow",
            "half the PCIe link's rate",
        ),
        ("{}", 24, "pass", "from the baseline"),
        ("{}", 26, "fail bench-slow", "from the baseline"),
    ],
)
def test_what_a_figure_is_compared_with(site, usual, says, source):
    baseline = Reference(f"1 x {gpu().model}", "host_to_device", "GPU 0", usual, "the baseline")
    facts = {"plan": plan(site, references=(baseline,) if usual else ())}
    found = judged(checks.test_bench_nvbandwidth, matrix([20]), facts=facts)
    assert (found.says, found.evidence["held_against"]) == (says, [source])


def test_copies_between_gpus():
    assert between_gpus(["N/A", 370, 370], [370, "N/A", 185], [370, 370, "N/A"]).says == "pass"
    slow = between_gpus(["N/A", 370, 370], [370, "N/A", 40], [370, 370, "N/A"])
    assert (slow.says, slow.because) == ("fail bench-slow", [])
    assert between_gpus(status="Waived").says == between_gpus(on=gpus(gpu())).says == "n/a not-applicable"
    assert between_gpus([900, "N/A"], ["N/A", 900]).says == "fail bench-failed"


def test_wrong_values_fail_at_once():
    copied = ran("Invalid value when checking the pattern", 1)
    assert judged(checks.test_bench_nvbandwidth, copied, COPIES).says == "fail bench-wrong-result"
    reduced = ran(ALL_REDUCE.stdout.replace("0 OK", "3 FAILED"))
    assert judged(checks.test_bench_nccl, reduced, ALL_REDUCE).says == "fail bench-wrong-result"


def test_nccl_must_check_its_values_and_run_as_one_job():
    assert judged(checks.test_bench_nccl, recorded("nccl-tests", "nccl-no-check")).says == "fail bench-failed"
    facts = {"plan": plan("bench: {nccl: {launcher: srun -n 2}}")}
    found = judged(checks.test_bench_nccl, ran(ALL_REDUCE.stdout * 2), facts=facts)
    assert found.says == "fail bench-failed" and "MPI=1" in found.message
    assert found.evidence["command"].startswith("srun -n 2 all_reduce_perf")


def test_a_latency_above_its_threshold_is_slow():
    facts = {"plan": plan("bench: {thresholds: {A100: {all_reduce_latency: 5, barrier_latency: 0.001}}}")}
    assert judged(checks.test_bench_nccl, ALL_REDUCE, facts=facts).says == "fail bench-slow"
    assert judged(checks.test_bench_nvshmem, BARRIER, facts=facts).says == "fail bench-slow"


def test_a_point_to_point_test_needs_a_launcher_and_records_no_secret():
    facts = {"perftest": "shmem_put_bw"}
    assert judged(checks.test_bench_nvshmem, facts=facts).says == "n/a not-applicable"

    facts["plan"] = plan("bench: {nvshmem: {launcher: 'srun -n {processes}'}}")
    tool = Tool("shmem_put_bw", {}, None, ToolSettings(environment={"IBGDA": "1", "API_TOKEN": "hunter2"}))
    lines = [f"&&&& PERF put___None___size__{size}___BW {size} +GB/sec" for size in (4, 64)]
    found = judged(checks.test_bench_nvshmem, ran("\n".join(lines)), found=tool, facts=facts)
    assert (found.says, found.evidence["command"]) == ("pass", "srun -n 2 shmem_put_bw")
    assert found.evidence["settings"] == {"IBGDA": "1", "API_TOKEN": "..."}
    assert [figure["value"] for figure in found.evidence["figures"]] == [64]


def test_a_copy_with_no_reference_says_so():
    found = judged(checks.test_bench_nvbandwidth, COPIES, links=[links()])
    assert (found.says, found.evidence["held_against"]) == ("pass", [])
