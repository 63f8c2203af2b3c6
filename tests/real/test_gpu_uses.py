"""Uses on the GPU keep to the rules of the probe kernel. scripts/prove_gpu.py runs the real ones."""

from lab import put
from lab.machines import Machine

# It has JAX's interface, and reaches the replayed GPU as JAX does: through the driver.
JAX = """import ctypes, os, sys, types
numpy = sys.modules["jax.numpy"] = types.SimpleNamespace(ones=lambda shape: shape, arange=lambda count: count)
lax = types.SimpleNamespace(conv=lambda *arguments: {{(0, 0, 0, 0): 72}})
def jit(function): return lambda numbers: 14
def default_backend():
    assert not os.path.samefile("/dev/nvidia0", "/dev/null")
    return "gpu" if {finds_cuda} and ctypes.CDLL("libcuda.so.1").cuInit(0) == 0 else "cpu"
"""


def jax(stack, name, is_built_for_cuda=True, finds_cuda=True):
    folder = stack.top / "software" / name
    put(folder / "jax/__init__.py", JAX.format(finds_cuda=finds_cuda))
    put(folder / "jaxlib/__init__.py")
    if is_built_for_cuda:
        put(folder / "jax_plugins/xla_cuda12/__init__.py")
    stack.file(f"{name}/1", f'prepend_path("PYTHONPATH", "{folder}")')


def test_a_gpu_build_that_falls_back_to_the_cpu_fails_and_a_cpu_build_does_not(stack, machine):
    jax(stack, "sound")
    jax(stack, "fallback", finds_cuda=False)
    jax(stack, "cpu", is_built_for_cuda=False)
    found = stack.check("--deep", inside=machine.enter)
    results = {each["module"]: each for each in found.where(check="gpu-use")}
    assert {name: each["status"] for name, each in results.items()} == {
        "sound/1": "pass",
        "fallback/1": "fail",
        "cpu/1": "n/a",
    }
    assert results["fallback/1"]["message"].startswith("JAX on the A100 printed '72 on cpu'")
    assert not stack.check("--deep").where(check="gpu-use")


def test_only_an_idle_gpu_of_each_model_is_used(stack, place):
    machine = Machine(place / "machine", ["A100", "A100", "H100"])
    machine.set(0, processes=1)
    jax(stack, "sound")
    assert stack.check("--deep", inside=machine.enter).one("gpu-use")["evidence"]["passed"] == 2
    assert machine.log("launches") == ["GPU-1", "GPU-2"]


def test_a_fault_stays_open_while_the_gpu_is_busy(stack, machine, place):
    jax(stack, "fallback", finds_cuda=False)
    store = ("--store", place / "store")
    stack.check("--deep", *store, inside=machine.enter)
    machine.set(0, processes=1)
    launches = machine.log("launches")
    result = stack.check("--deep", *store, inside=machine.enter).one("gpu-use")
    assert (result["status"], result["message"]) == ("n/a", "a process is using the GPU")
    assert machine.log("launches") == launches
    assert "use-failed" in stack.check(*store, command="report").faults["fallback/1"]


def test_a_broken_gpu_is_not_blamed_on_the_framework(stack, machine):
    jax(stack, "sound")
    machine.set(cuda_error=999)
    assert stack.check("--deep", inside=machine.enter).says("gpu-use") == ("n/a", "not-run")


def test_an_nsys_that_writes_no_report_fails_its_module(stack, machine):
    root = stack.cuda()
    answers = '[ "$1" != --version ] || exec echo NVIDIA Nsight Systems version 2025.3.1\n'
    answers += '[ "$1 $2" = "profile -t" ] || exit\n'
    tracing = 'shift 8; "$@" && touch trace.{}'
    for ending, says in (("nsys-rep", ("pass", None)), ("qdstrm", ("fail", "nsys-no-report"))):
        put(root / "bin/nsys", f"#!/bin/sh\n{answers}{tracing.format(ending)}\n", 0o755)
        found = stack.check("--deep", inside=machine.enter)
        assert found.says("gpu-use") == says
    assert found.one("gpu-use")["scope"] == "stack"
