"""What NVIDIA's benchmarks print, and how nodes of the same type are compared."""

from lab import recording
from lab.in_process import modproof
from lab.reports import keep, node_report

from modproof.base.records import to_data
from modproof.observe.nvidia.bench import nccl, nvbandwidth, nvshmem
from modproof.results.figures import Figure, slower_than_peers
from modproof.results.result import Result, Status

HOST = "bench_nvbandwidth[host_to_device]"


def test_nccl_layouts():
    old = "#   Rank  0 Pid 1\n#   Rank  1 Pid 2\n"
    old += "[1,0]<stdout>:  8  2  float  sum  12.90  0.00  0.00  2e-07  12.87  0.00  0.00  2e-07\n"
    old += "0:  1024  256  float  sum  -1 n1:7:7 [0] NCCL INFO Launch mode Parallel\n"
    old += " 14.1  0.07  92.5  0  14.0  0.07  92.6  0\n"
    table = nccl.parse_table(old + "# Out of bounds values : 0 OK\n")
    assert table == nccl.Table((nccl.Row(8, 12.9, 0), nccl.Row(1024, 14.1, 92.5)), 2, 0)
    assert nccl.parse_table(old).wrong is None
    assert nccl.parse_table(recording("nccl-tests", "nccl-no-check")["stdout"]).wrong is None
    assert len(nccl.parse_table(recording("nccl-tests", "nccl-all-gather")["stdout"]).rows) == 3
    assert nccl.parse_table(recording("nccl-tests", "nccl-too-many-gpus")["stdout"]).rows == ()


def test_nvshmem_and_nvbandwidth_output():
    table, machine_readable = (
        nvshmem.parse_points(recording("nvshmem", f"nvshmem-barrier{each}")["stdout"])
        for each in ("", "-machine-readable")
    )
    assert [each.series for each in table] == [each.series for each in machine_readable]
    assert list(
        map(nvshmem.needs_two_processes, ("shmem_get_latency", "stream_latency", "bcast_latency"))
    ) == [True, True, False]
    assert (
        "NO_DEVICE"
        in nvbandwidth.parse_case(recording("nvbandwidth", "nvbandwidth-no-device")["stdout"], "x").problem
    )


def test_nodes_of_the_same_type_show_who_must_measure_again_and_are_plotted(place):
    def measured(name, value, age=0):
        evidence = {"figures": to_data([Figure("host_to_device", "GPU 0", value, "GB/s")])}
        return node_report(name, Result(HOST, Status.PASS, evidence=evidence), age=age)

    nodes = [measured(f"n{number}", value) for number, value in enumerate((50.0, 51.0, 35.0, 49.0))]
    assert slower_than_peers(nodes, 20)[0] == ["n2"] and slower_than_peers(nodes[1:3], 20)[0] == []
    keep(place / "store", measured("n2", 50.0, age=1), *nodes)
    page = modproof("report", "--store", place / "store", "--format", "html").stdout
    assert page.count("<polyline") == 4 and "worst first (n2)" in page
