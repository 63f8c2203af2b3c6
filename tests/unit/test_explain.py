import pytest
from lab.in_process import modproof

from modproof.results.causes import CAUSES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ERR_NVGPUCTRPERM", "counters-restricted"),
        ("> RuntimeError: CUDA error: no kernel image is\r\n> available for execution", "no-gpu-code"),
        ("\x1b[31mFailed to initialize NVML: Driver/library version mismatch\x1b[0m", "driver-mismatch"),
        ("==PROF== Connected\n==ERROR== Failed to create temporary file.", "tmpdir-unusable"),
        ("the provided PTX was compiled with an unsupported toolchain", "ptx-too-new"),
        ("./a: /lib64/libc.so.6: version `GLIBC_2.38' not found", "symbol-version-missing"),
        ("CUDA error: an illegal instruction was encountered", "gpu-error"),
        ("libcuda.so.1: cannot open shared object file", "driver-not-loaded"),
        ("CUDA error 209", "kernel-image-missing"),
        ("cudaErrorNoDevice", "gpu-missing"),
        ("cudaErrorStubLibrary", "stub-library"),
        ("==WARNING== No kernels were profiled.", "no-counter-value"),
    ],
)
def test_a_pasted_error_gets_its_cause(text, cause):
    assert modproof("explain", text).stdout.startswith(f"{cause}: ")
    assert modproof("explain", *text.split()).stdout.startswith(f"{cause}: ")


def test_a_user_is_advised_what_to_rule_out_first():
    assert "--gres" in modproof("explain", "no CUDA-capable device is detected").stdout
    assert "cuda-compat" in modproof("explain", "CUDA error 803").stdout


def test_each_code_still_explains_itself():
    assert all(modproof("explain", code).stdout.startswith(f"{code}: ") for code in CAUSES)


def test_a_message_with_two_causes_names_both():
    said = modproof(
        "explain", "a driver resource was unavailable or the user does not have permission"
    ).stdout
    assert "counters-in-use: " in said and "counters-restricted: " in said


def test_other_text_is_refused():
    done = modproof("explain", "my job is slow")
    assert done.returncode == 3 and "modproof doctor" in done.stderr
