import pytest
from lab.facts import (
    BLOCKED,
    CUDA,
    HUNG,
    UNKNOWN,
    Bench,
    gpu,
    gpus,
    judge,
    module,
    nvcc,
    ran,
    recorded,
    toolkit,
    toolkit_files,
)

from checks import test_bench_profilers as checks
from modproof.observe.nvidia.ncu import Ncu

BOTH = [checks.test_bench_nsys_trace, checks.test_bench_profilers_agree]
SPIN = recorded("nsys", "nsys-stats-csv")
FILL = ran(SPIN.stdout.replace("spin(float *, int)", "fill(int *)"))
SLOW_SPIN = ran(SPIN.stdout.replace("12562395", "22562395"))
PROFILE = recorded("ncu", "ncu-spin-base-units")


def judged(check, *traces, toolkits=None, **bench):
    steps = {"builds": [ran()], "profiles": [PROFILE], "traces": traces, **bench}
    return judge(check, bench=Bench(**steps), toolkits=toolkits or [toolkit()])


@pytest.mark.parametrize("check", BOTH)
@pytest.mark.parametrize(
    ("facts", "says"),
    [
        ({"on": gpus()}, "n/a no-gpu"),
        ({"on": gpus(gpu(shown=False))}, BLOCKED),
        ({"busy": True}, "error gpu-busy"),
        ({"toolkits": [toolkit(files=toolkit_files(nsys=None))]}, "n/a bench-tool-missing"),
        ({"toolkits": [toolkit(nvcc=nvcc(targets=(90,)))]}, "n/a bench-tool-missing"),
        ({"toolkits": [toolkit(nsys=UNKNOWN)]}, BLOCKED),
        ({"traces": [UNKNOWN]}, "error timeout"),
        ({"traces": [HUNG]}, "error timeout"),
        ({"traces": [recorded("nsys", "nsys-profile-missing-libdw")]}, "fail nsys-no-report"),
    ],
)
def test_what_prevents_a_trace(check, facts, says):
    assert judged(check, **facts).says == says


def test_the_trace_must_name_the_probe_kernel():
    found = judged(checks.test_bench_nsys_trace, FILL)
    assert (found.says, found.evidence) == ("pass", {"module": CUDA})
    assert judged(checks.test_bench_nsys_trace, SPIN).says == "fail nsys-no-report"


def test_the_default_toolkit_is_used_or_else_the_newest():
    newest = toolkit(module("CUDA/12.6.0"))
    for older, used in ((toolkit(default=True), CUDA), (toolkit(), "CUDA/12.6.0")):
        assert judged(checks.test_bench_nsys_trace, FILL, toolkits=[older, newest]).evidence["module"] == used


def test_the_profilers_disagree_only_if_they_do_so_twice():
    found = judged(checks.test_bench_profilers_agree, SLOW_SPIN, SPIN)
    assert (found.says, set(found.evidence)) == ("pass", {"module", "ncu", "nsys", "gap_percent"})
    assert judged(checks.test_bench_profilers_agree, SLOW_SPIN).says == "warn profilers-disagree"
    other_kernel = judged(checks.test_bench_profilers_agree, FILL)
    assert (other_kernel.says, other_kernel.because) == ("fail nsys-no-report", ["bench_nsys_trace"])


@pytest.mark.parametrize(
    ("facts", "says"),
    [
        ({"toolkits": [toolkit(ncu=Ncu())]}, "n/a not-applicable"),
        ({"builds": [UNKNOWN]}, "error timeout"),
        ({"builds": [HUNG]}, "error timeout"),
        ({"builds": [ran(status=1)]}, "fail nvcc-broken"),
        ({"profiles": [UNKNOWN]}, "error timeout"),
        ({"profiles": [HUNG]}, "error timeout"),
        ({"profiles": [recorded("ncu", "no-kernel")]}, "fail no-counter-value"),
        ({"profiles": [recorded("ncu", "while-another-ncu-idles")]}, "error counters-in-use"),
        ({"profiles": [ran("==ERROR== ERR_NVGPUCTRPERM", 1)]}, "n/a not-applicable"),
        ({"profiles": [ran("==ERROR== InterprocessLockFailed", 1)]}, "fail lock-blocked"),
    ],
)
def test_what_prevents_the_comparison(facts, says):
    assert judged(checks.test_bench_profilers_agree, SPIN, **facts).says == says
