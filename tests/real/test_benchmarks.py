"""Benchmarks on a replayed GPU. Output for one GPU is recorded; for several, constructed."""

import json

import pytest
from lab import put, recording
from lab.machines import Machine

from modproof.observe.nvidia.bench import nvbandwidth

HOST = "bench_nvbandwidth[host_to_device]"
ALL_REDUCE = recording("nccl-tests", "nccl-all-reduce")["stdout"]


def replaying(program, text, log=None):
    output = put(program.with_name(f".{program.name}"), text)
    put(program, f'#!/bin/sh\necho "$(id -un) $GDA $*" >>{log or "/dev/null"}\ncat {output}\n', 0o755)


def matrices(**cases):
    listed = [
        {
            "name": nvbandwidth.CASES[name],
            "status": "Passed",
            "bandwidth_matrix": [list(map(str, row)) for row in rows],
        }
        for name, rows in cases.items()
    ]
    return json.dumps({"nvbandwidth": {"testcases": listed}})


@pytest.fixture
def tools(stack, machine):
    replaying(
        stack.add("nvbandwidth/0.8") / "bin/nvbandwidth",
        recording("nvbandwidth", "nvbandwidth-json")["stdout"],
        machine.state / "launches",
    )
    replaying(stack.add("NCCL-tests/2.19.6") / "bin/all_reduce_perf", ALL_REDUCE)
    tests = stack.add("NVSHMEM/3.4.5") / "bin/perftest"
    replaying(
        tests / "device/coll/barrier_latency",
        recording("nvshmem", "nvshmem-barrier-machine-readable")["stdout"],
    )
    replaying(
        tests / "host/coll/broadcast_on_stream", recording("nvshmem", "nvshmem-broadcast-on-stream")["stdout"]
    )
    replaying(
        tests / "device/pt-to-pt/shmem_put_bw",
        "&&&& PERF shmem_put_bw_uni___None___size__1048576___BW 12.3 +GB/sec\n",
    )
    return lambda *args, on=machine, **bench: stack.check(
        *args, command="bench", site={"bench": bench}, inside=on.enter
    )


def figures(found, check):
    return {figure["cell"]: figure["value"] for figure in found.one(check)["evidence"]["figures"]}


def test_recorded_benchmarks_pass_and_run_as_the_user(tools, machine):
    found = tools()
    assert (found.faults, found["exit"]) == ({}, 0)
    assert figures(found, HOST) == {"GPU 0": 49.4538}
    assert figures(found, "bench_nccl[all_reduce]") == {"1 rank": 6.71}
    assert len(figures(found, "bench_nvshmem[barrier_latency]")) == 6
    assert "two processes" in found.one("bench_nvshmem[shmem_put_bw]")["message"]
    assert {line.split()[0] for line in machine.log("launches")} == {"nobody"}


def test_benchmarks_never_run_unasked_or_on_a_busy_gpu(tools, stack, machine):
    assert not any(
        result["check"].startswith("bench") for result in stack.check(inside=machine.enter)["results"]
    )
    machine.set(0, processes=1)
    assert tools().causes == {"error gpu-busy"}
    assert machine.log("launches") == []


def test_thresholds_and_a_baseline_with_a_second_measurement(tools, machine, place):
    good = tools()
    found = tools(thresholds={"A100": {"host_to_device": 55, "all_reduce_latency": 5}})
    assert found.says(HOST) == found.says("bench_nccl[all_reduce]") == ("fail", "bench-slow")
    assert found.one(HOST)["evidence"]["repeated"]
    good.one(HOST)["evidence"]["figures"][0]["value"] = 99.0
    baseline = put(place / "baseline.json", json.dumps({"schema": 1, "nodes": [good]}))
    assert "from the baseline" in tools("--baseline", baseline).one(HOST)["message"]


def test_one_bad_measurement_fails_no_node(tools, stack):
    program = stack.top / "software/NCCL-tests/2.19.6/bin/all_reduce_perf"
    program.write_text(
        program.read_text().strip()
        + " | if [ -e ~/again ]; then cat; else touch ~/again; sed s/6.71/99.9/; fi\n"
    )
    found = tools(thresholds={"A100": {"all_reduce_latency": 10}})
    assert (found.faults, found.one("bench_nccl[all_reduce]")["evidence"]["repeated"]) == ({}, True)


def test_the_slow_link_is_named(tools, stack, place):
    three = Machine(place / "three", ["H100"] * 3)
    peers = [["N/A", 370, 370], [370, "N/A", 40], [370, 370, "N/A"]]
    text = matrices(
        host_to_device=[[50, 24, 50]],
        device_to_host=[[50] * 3],
        gpu_to_gpu=peers,
        host_latency=[[900] * 3],
        gpu_to_gpu_latency=peers,
    )
    replaying(stack.top / "software/nvbandwidth/0.8/bin/nvbandwidth", text)
    found = tools(on=three)
    assert "GPU 1: 24 GB/s" in found.one(HOST)["message"]
    assert "GPU 1 reading GPU 2: 40 GB/s" in found.one("bench_nvbandwidth[gpu_to_gpu]")["message"]
    three.set(1, width=8)
    assert (
        tools(on=three).one("bench_link")["message"] == "GPU 1 runs at gen 5 x8, and could run at gen 5 x16"
    )


def test_copies_over_c2c_are_not_judged_by_the_pcie_link(tools, stack, place):
    grace = Machine(place / "grace", ["H100"] * 2)
    for gpu in (0, 1):
        grace.set(gpu, width=1, c2c_links=10, c2c_speed=44712)
    text = matrices(host_to_device=[[346, 50]], device_to_host=[[295, 295]])
    replaying(stack.top / "software/nvbandwidth/0.8/bin/nvbandwidth", text)
    found = tools(on=grace)
    assert found.says("bench_link") == ("n/a", "not-applicable")
    assert found.says("bench_nvbandwidth[device_to_host]") == ("pass", None)
    assert found.one(HOST)["message"].endswith(
        "GPU 1: 50 GB/s, below 111.8 (a quarter of the C2C links' rate)"
    )


def test_exit_0_without_a_figure_and_wrong_values_fail(tools, stack):
    replaying(
        stack.top / "software/nvbandwidth/0.8/bin/nvbandwidth",
        recording("nvbandwidth", "nvbandwidth-unknown-case")["stdout"],
    )
    replaying(
        stack.top / "software/NCCL-tests/2.19.6/bin/all_reduce_perf", ALL_REDUCE.replace("0 OK", "3 FAILED")
    )
    found = tools(nccl={"collectives": ["all_reduce", "broadcast"], "required": True})
    assert found.says(HOST) == ("fail", "bench-failed")
    assert found.says("bench_nccl[all_reduce]") == ("fail", "bench-wrong-result")
    assert found.says("bench_nccl[broadcast]") == ("fail", "bench-tool-missing")


def test_a_benchmark_that_hangs_is_an_error(tools, stack):
    put(stack.top / "software/nvbandwidth/0.8/bin/nvbandwidth", "#!/bin/sh\nexec sleep 60\n")
    found = tools("--timeout", "1.5")
    assert found.says("bench_link") == found.says(HOST) == ("error", "timeout")
    assert found["exit"] == 3


def test_the_sites_launcher_and_transport_are_used_and_recorded(tools, place):
    launcher = put(
        place / "launch",
        '#!/bin/sh\n[ "$1 $NVSHMEM_IB_ENABLE_IBGDA" = "2 1" ] && shift && exec "$@"\n',
        0o755,
    )
    settings = {
        "tests": ["shmem_put_bw"],
        "launcher": f"{launcher} {{processes}}",
        "environment": {"NVSHMEM_IB_ENABLE_IBGDA": 1},
    }
    result = tools(nvshmem=settings).one("bench_nvshmem[shmem_put_bw]")
    assert (result["status"], result["evidence"]["settings"]) == ("pass", {"NVSHMEM_IB_ENABLE_IBGDA": "1"})


def test_both_profilers_on_one_kernel(stack, machine):
    root = stack.cuda()
    summary = recording("nsys", "nsys-stats-csv")["stdout"]
    stats = put(
        root / "stats", summary + summary.splitlines()[3].replace("spin(float *, int)", "fill(int *)") + "\n"
    )
    version = recording("nsys", "nsys-version")["stdout"].strip()
    nsys = put(
        root / "bin/nsys",
        f"#!/bin/sh\ncase $1 in --version) echo {version};; stats) cat {stats};; "
        'profile) touch "$8.nsys-rep";; esac\n',
        0o755,
    )
    found = stack.check(command="bench", inside=machine.enter)
    assert found.faults == {} and abs(found.one("bench_profilers_agree")["evidence"]["gap_percent"]) < 1
    assert found.says("bench_link") == ("n/a", "bench-tool-missing")
    nsys.write_text(nsys.read_text().replace(".nsys-rep", ".qdstrm"))
    assert stack.check(command="bench", inside=machine.enter).faults == {None: "fail nsys-no-report"}
