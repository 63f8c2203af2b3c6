"""What the driver, ncu, nvcc and Slurm say about GPUs."""

import pytest
from lab import recording

from modproof.observe.nvidia.counters import values_in_modprobe
from modproof.observe.nvidia.gpu_messages import may_be_restricted, recognise
from modproof.observe.nvidia.nsys import parse_status
from modproof.schedulers.allocations import parse_gres_used


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('options nvidia "NVreg_RestrictProfilingToAdminUsers=0"', [0]),
        ("options nvidia-current NVreg_A=1 \\\n NVreg_RestrictProfilingToAdminUsers=1", [1]),
        ('options nvidia NVreg_RegistryDwords="RmProfilingAdminOnly=0"', []),
        ("options nvidia NVreg_RegistryDwords=RmProfilingAdminOnly=1", []),
        ("# options nvidia NVreg_RestrictProfilingToAdminUsers=0", []),
        ("options nvidia_uvm NVreg_RestrictProfilingToAdminUsers=0", []),
    ],
)
def test_modprobe_lines(text, values):
    assert values_in_modprobe(text) == values


def test_slurms_allocations():
    assert parse_gres_used("GresUsed=gpu:H100:3(IDX:0,2-3)") == ["0", "2", "3"]
    assert parse_gres_used("GresUsed=gpu:2(IDX:0-1)") == ["0", "1"]
    assert parse_gres_used("GresUsed=gpu:(null):1(IDX:3),mps:0") == ["3"]
    assert parse_gres_used("GresUsed=gpu:H100:0(IDX:N/A)") == []
    assert parse_gres_used("GresUsed=gpu:1g.10gb:1(IDX:4)") == ["all"]


@pytest.mark.parametrize(
    ("tool", "case", "cause"),
    [
        ("ncu", "nonroot-tmpdir-readonly", "tmpdir-unusable"),
        ("ncu", "ncu-tmpdir-missing", "tmpdir-unusable"),
        ("ncu", "nonroot-after-root-umask-077", "profile-failed"),
        ("ncu", "home-of-another-user", "home-unusable"),
        ("ncu", "wrong-arch", "kernel-image-missing"),
        ("ncu", "missing-program", "profile-failed"),
        ("ncu", "stub-libcuda", "stub-library"),
        ("ncu", "while-another-ncu-idles", "counters-in-use"),
        ("ncu", "ncu-device-minus-one", "gpu-missing"),
        ("ncu", "nonroot-no-home", None),
        ("nvcc", "compile-dropped-arch", "architecture-unsupported"),
        ("nvcc", "driver-api-ptx-too-new", "ptx-too-new"),
        ("nvcc", "nvcc-tmpdir-missing", "tmpdir-unusable"),
    ],
)
def test_recorded_failures_get_their_cause(tool, case, cause):
    answer = recording(tool, case)
    assert (recognise(answer["stdout"] + "\n" + answer["stderr"]) or [None])[0] == cause


# Constructed from the text in ncu's binaries and in public reports.
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "driver resource was unavailable or the user does not have permission. ERR_NVGPUCTRPERM",
            "counters-in-use",
        ),
        ("Error: InterprocessLockFailed", "lock-blocked"),
        ("Failed to initialize the profiler: LibraryNotLoaded", "profiler-unavailable"),
        (
            "Cuda driver is not compatible with Nsight Compute.\n==ERROR== Unknown Error",
            "driver-too-old",
        ),
        ("Insufficient driver version to profile on device 0", "driver-too-old"),
        ("Profiling is not supported on device 0.", "architecture-unsupported"),
        ("Cannot lock GPU clock frequencies on MIG!", "clock-control-failed"),
        ("Profiling is not supported with Multi-Process Server (MPS) enabled", "profiling-unsupported-mode"),
        ("Confidential computing mode detected", "profiling-unsupported-mode"),
        ("cuda error 46: CUDA-capable device(s) is/are busy or unavailable", "gpu-busy"),
        ("cuda error 802: system not yet initialized", "fabric-not-ready"),
    ],
)
def test_known_messages_get_their_cause(line, cause):
    assert recognise(f"==ERROR== {line}")[0] == cause


def test_nsys_status():
    assert parse_status(recording("nsys", "nsys-status-nonroot")["stdout"]) is True


def test_only_one_of_ncus_messages_leaves_open_whether_the_counters_are_closed():
    in_use = "Profiling failed because a driver resource was unavailable"
    assert may_be_restricted(f"{in_use} or the user does not have permission")
    assert not may_be_restricted(f"{in_use}.")
