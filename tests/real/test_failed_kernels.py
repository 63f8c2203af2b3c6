"""Who is blamed when the probe kernel fails. The CUDA errors are constructed."""

import shutil

import pytest
from lab.stacks import CUDA, cc


@pytest.fixture
def run(stack, machine):
    stack.cuda()
    return lambda *args: stack.check(*args, site={"login_shells": []}, inside=machine.enter)


@pytest.mark.parametrize("exclusive", [0, 3])
def test_an_idle_gpu_that_is_unavailable_twice_fails_the_node(run, machine, exclusive):
    machine.set(cuda_error=46)
    machine.set(0, exclusive=exclusive)
    found = run()
    assert (found.faults, found.one("kernel")["scope"]) == ({CUDA: "fail gpu-error"}, "node")


@pytest.mark.parametrize("error", [46, 2])
def test_a_probe_that_was_turned_away_once_is_tried_again(run, machine, error):
    machine.set(cuda_error=error, failing_launches=1)
    assert (run().faults, machine.log("launches")) == ({}, ["GPU-0"] * 2)


@pytest.mark.parametrize("launches", [1, 2])
def test_a_gpu_that_a_job_took_just_before_a_launch_is_busy(run, machine, launches):
    machine.set(cuda_error=46)
    machine.set(0, taken_after=launches)
    assert (run().faults, len(machine.log("launches"))) == ({CUDA: "error gpu-busy"}, launches)


def test_a_busy_gpu_that_is_probed_anyway_is_not_called_broken(run, machine):
    machine.set(cuda_error=46)
    machine.set(0, processes=1, exclusive=3)
    assert run("--probe-busy").faults == {CUDA: "error gpu-busy"}


def test_neither_a_lack_of_memory_nor_mps_fails_the_node(run, machine):
    machine.set(cuda_error=2)
    assert run().faults == {CUDA: "error gpu-busy"}
    machine.set(cuda_error=46)
    machine.on_entry(f"{shutil.copy('/bin/sleep', machine.top / 'nvidia-cuda-mps-control')} 60 &")
    found = run()
    assert found.faults == {CUDA: "error gpu-busy"} and "MPS" in found.one("kernel")["message"]


def test_nothing_is_launched_in_prohibited_mode(run, machine):
    machine.set(0, exclusive=2)
    assert (run().faults, machine.log("launches")) == ({CUDA: "error gpu-prohibited"}, [])


def toolkit_whose_programs(stack, place, statement):
    """Adds a library to the only toolkit. The library runs this code when the probe starts."""
    source = "#include <stdio.h>\n#include <stdlib.h>\n"
    source += "__attribute__((constructor)) void f(int n, char **v)"
    source += f'{{ if (__builtin_strstr(*v, "/probe")) {{ {statement} }} }}'
    stack.cuda(CUDA, f'setenv("LD_PRELOAD", "{cc(place / "odd.so", source, "-shared", "-fPIC")}")')


def test_a_broken_toolkit_drains_no_node_even_if_it_is_the_only_one(stack, machine, place):
    toolkit_whose_programs(stack, place, "__builtin_trap();")
    found = stack.check(inside=machine.enter)
    assert (found.faults, found.one("kernel")["scope"]) == ({CUDA: "fail gpu-error"}, "stack")
    assert machine.log("launches") == ["GPU-0"]  # The run with no module.
    machine.set(wrong=1)
    assert stack.check(inside=machine.enter).one("kernel")["scope"] == "node"


def test_a_probe_that_cannot_start_needs_no_control_run(stack, machine, place):
    toolkit_whose_programs(stack, place, 'fputs("symbol lookup error", stderr); exit(127);')
    found = stack.check(inside=machine.enter)
    assert (found.faults, found.one("kernel")["scope"]) == ({CUDA: "fail probe-cannot-start"}, "stack")
    assert machine.log("launches") == []


def test_a_loader_that_cannot_find_the_driver_is_not_reported_as_a_driver_that_is_too_old(
    stack, machine, place
):
    """The stack's compiler links against a C library of its own. CUDA then gives error 35."""
    own_libc = place / "compat"
    own_libc.mkdir()
    for name in ("libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(f"/usr/lib/x86_64-linux-gnu/{name}", own_libc)
    flags = f"-Xlinker -z,nodefaultlib,--disable-new-dtags,-rpath,{own_libc}"
    stack.cuda(CUDA, f'setenv("NVCC_APPEND_FLAGS", "{flags}")')
    kernel = stack.check(site={"login_shells": []}, inside=machine.enter).one("kernel")
    assert (kernel["status"], kernel["cause"], kernel["scope"]) == ("fail", "library-missing", "stack")
