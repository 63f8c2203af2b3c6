"""Code that real nvcc built, compared with what a real H100 did with the same builds."""

import json
import os
import random
import shutil
import subprocess

import pytest
from lab import DATA, component, put
from lab.machines import Machine

from modproof.config.gpu_fit import fit_of
from modproof.observe.installs.binaries.fatbin import read_gpu_code
from modproof.results.gpu_code import Component

KERNEL = "__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); }\n"
LAUNCHES = json.loads((DATA / "recordings/gpu-code.json").read_text())
# The tests' nvcc is 12.4, which knows neither Blackwell nor -compress-mode.
BUILDABLE = [name for name, launch in LAUNCHES.items() if not name.endswith("100") and name != "size90"]


def nvcc(output, *flags, sources=(KERNEL,)):
    cuda = component("cuda")
    files = [put(output.parent / f".{output.name}{number}.cu", text) for number, text in enumerate(sources)]
    command = [cuda / "bin/nvcc", "-ccbin", "/usr/bin/g++", f"-L{cuda}/lib", *flags, *files, "-o", output]
    subprocess.run([*command, "-std=c++03"], check=True)  # The oldest C++ has the smallest headers.
    return output


def only_for(sm):
    return f"-gencode=arch=compute_{sm},code=sm_{sm}"


@pytest.fixture(scope="module")
def built(shared_place):
    return {
        sm: nvcc(shared_place / f"sm{sm}.so", only_for(sm), "-shared", "-Xcompiler=-fPIC") for sm in (70, 80)
    }


def test_verdicts_agree_with_the_recorded_launches(place):
    by_flags = {LAUNCHES[name]["flags"]: LAUNCHES[name]["exit"] == 0 for name in BUILDABLE}
    for flags, has_run in by_flags.items():
        code = read_gpu_code(str(nvcc(place / "app", *flags.split())))
        assert (fit_of(Component("app", (code,)), 90, "580").runs in ("native", "jit"), code.cuda) == (
            has_run,
            12,
        )


def test_containers_with_no_kernel_neither_limit_nor_add_targets(place):
    assert read_gpu_code(str(nvcc(place / "host", sources=["int main() {}"]))) is None
    empty = nvcc(place / "empty.o", "-c", sources=["void helper() {}"])
    assert read_gpu_code(str(nvcc(place / "app", only_for(70), empty))).targets == ["sm_70"]


def test_data_debugging_and_the_device_runtime_add_no_targets(place):
    data = nvcc(place / "data.o", "-c", sources=["__device__ int table[4000] = {1};"])
    debug = nvcc(place / "debug.o", "-c", "-G", sources=["void helper() {}"])
    assert read_gpu_code(str(nvcc(place / "app", only_for(70), data, debug))).targets == ["sm_70"]
    nested = "__global__ void c() {}\n__global__ void k() { c<<<1, 1>>>(); }\nint main() { k<<<1, 1>>>(); }"
    assert read_gpu_code(str(nvcc(place / "app", only_for(70), "-rdc=true", sources=[nested]))).targets == [
        "sm_70"
    ]
    host = ["int main() {}"]
    assert (
        read_gpu_code(str(nvcc(place / "app", "-gencode=arch=compute_70,code=compute_70", sources=host)))
        is None
    )
    assert read_gpu_code(str(nvcc(place / "app", "-G", only_for(70), sources=host))).not_judged


def test_packed_cubins_still_show_their_toolkit(place):
    assert read_gpu_code(str(nvcc(place / "app", only_for(80), "-Xfatbin", "-compress-all"))).cuda == 12


def test_relocatable_code_runs_by_jit_as_it_did_on_an_h100(place):
    code = read_gpu_code(str(nvcc(place / "app", "-rdc=true", "-arch=sm_80")))
    assert fit_of(Component("app", (code,)), 90, "580").runs == "jit"


def test_truncated_and_random_files_are_not_judged(built, place):
    intact, chance, path = built[70].read_bytes(), random.Random(15), place / "damaged"
    start = intact.rindex(b"\x50\xed\x55\xba\x01\x00\x10\x00")
    for _ in range(300):
        path.write_bytes(intact[: chance.randrange(8, len(intact))])
        assert read_gpu_code(str(path)).not_judged
        path.write_bytes(intact[:start] + chance.randbytes(200) + intact[start + 200 :])
        assert read_gpu_code(str(path)).not_judged
        path.write_bytes(intact[:6] + chance.randbytes(5000))
        assert read_gpu_code(str(path)).not_judged
        data = bytearray(intact)
        data[start + chance.randrange(100)] = chance.randrange(256)
        path.write_bytes(data)
        code = read_gpu_code(str(path))
        assert code is None or code.not_judged or len(code.targets) == 1


def test_programs_libraries_and_extensions_on_an_a100(stack, place, built):
    def holding(name, *lines, **files):
        root = stack.add(name, *lines)
        for sm, paths in files.items():
            for path in paths:
                put(root / path, built[int(sm[2:])].read_bytes(), 0o755)

    packages = "lib/python3.11/site-packages"
    holding("Sim/1", sm70=["bin/old"], sm80=["bin/new"])
    holding(
        "Variants/1",
        sm70=["bin/sim_sm70", f"{packages}/bits/a.so"],
        sm80=["bin/sim_sm80", f"{packages}/bits/b.so"],
    )
    holding("Solver/1", sm70=["lib/libsolver.so.1"], sm80=["lib/libvendor.so"])
    holding(
        "Torch/1", sm70=[f"{packages}/torch/lib/libtorch_cuda.so"], sm80=[f"{packages}/nvidia/libblas.so"]
    )
    holding("Steps/1", sm70=["bin/step_1"], sm80=["bin/step_2"])
    holding("Named/1", sm70=["bin/sim_volta"], sm80=["bin/sim_ampere"])
    holding("Vendored/1", sm70=[f"{packages}/pk/_c.so"], sm80=[f"{packages}/pk.libs/libnccl-1a.so.2"])
    holding(
        "Flat/1", stack.call("prepend_path", "PYTHONPATH", stack.top / "software/Flat/1"), sm70=["pk/_c.so"]
    )
    holding("Plugged/1", sm70=["lib/plugins/libcuda_platform.so"])
    holding("Kept/1", sm70=["bin/kept"])
    holding("Kept/2", sm80=["bin/kept"])
    stack.add("Plain/1")
    machine = Machine(place / "machine")
    site = {"nodes": {"old1": {"gpus": {"V100": 1}}}}
    found = stack.check(inside=machine.enter, site=site)
    warned = {each["module"] for each in found.where(cause="no-gpu-code", status="warn", scope="stack")}
    assert warned == {
        f"{name}/1" for name in ("Sim", "Solver", "Torch", "Steps", "Vendored", "Flat", "Plugged")
    }
    assert found.says("gpu-code", "Kept/1") == ("n/a", "not-applicable")
    assert "torch holds code only for sm_70" in found.one("gpu-code", "Torch/1")["message"]
    assert not found.where(check="gpu-code", module="Plain/1")


def test_quick_reads_only_files_that_changed(stack, place, built):
    library = stack.add("App/1") / "lib/libapp.so"
    put(library, built[70].read_bytes())
    store = ("--store", place / "store", "--quick")

    def evidence():
        return stack.check(*store).one("gpu-code")["evidence"]

    assert ("reused" in evidence(), "reused" in evidence()) == (False, True)
    before = library.stat()
    shutil.copy(built[80], library)
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert evidence()["components"][0]["variants"][0]["cubins"] == ["sm_80"]


def test_a_toolkit_newer_than_the_driver_is_reported(stack, machine):
    stack.cuda()
    machine.driver("535.104.05")
    assert stack.check(inside=machine.enter).one("kernel")["evidence"]["ptx_needs_driver"] == "550"
