#!/usr/bin/env python3
"""Tests modproof on a real GPU: a healthy toolkit must pass, and each real breakage must get its cause.

usage: python scripts/prove_gpu.py [CUDA_ROOT] [--cuda-12 ROOT] [--python-root PREFIX]

The script also compares the verdicts on GPU code with real launches, and runs `doctor` as an ordinary user.
--cuda-12 is a second toolkit, for the builds that need CUDA 12. --python-root is a Python with GPU packages,
such as PyTorch, which must raise no alarm under --deep.

Run the script as root on an idle GPU node that has Lmod, with the Python that modproof is installed in.
It breaks only its own modules and folders, and uses the GPU for a few seconds at a time. To see what --deep
reports about a lost file, it hides that file in a private mount namespace. The file itself is not touched.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

HOLDER = """
#include <stdio.h>
__global__ void idle() {}
int main() { idle<<<1, 1>>>(); cudaDeviceSynchronize(); puts("holding"); fflush(stdout); getchar(); }
"""
LAUNCHER = """
#include <stdio.h>
__global__ void fill(int *p) { *p = 1; }
int main() {
    int *p;
    cudaMalloc(&p, 4);
    fill<<<1, 1>>>(p);
    return cudaGetLastError() || cudaDeviceSynchronize();
}
"""
BUILDS = Path(__file__).resolve().parent.parent / "tests/data/recordings/gpu-code.json"
# These checks are skipped, so that only a use can notice that a file is lost.
OTHER_CHECKS = (
    *("paths", "programs", "module-contents", "install-files", "gpu-code", "profile", "package-imports"),
    *("entry-points", "python-requirements", "known-answer", "tiny-build", "main-program"),
)
# Maps each file to hide to the module and the use that must then fail.
LOSSES = {
    "libcublasLt.so*": ("toolkit", "cuBLAS"),
    "cublas_api.h": ("toolkit", "cuBLAS"),
    "libsanitizer-collection.so": ("toolkit", "compute-sanitizer"),
    "libdw.so.1": ("toolkit", "nsys"),
    "libcufft.so*": ("toolkit", "cuFFT"),
    "libcupti.so*": ("toolkit", "CUPTI"),
    "libnvrtc-builtins.so*": ("toolkit", "NVRTC"),
    "libcudnn_engines_*": ("python", "PyTorch"),
    "libnvrtc-builtins*": ("python", "CuPy"),
    "xla_cuda_plugin.so": ("python", "JAX"),
}
LMOD_INIT = os.environ.get("LMOD_INIT", "/usr/share/lmod/lmod/init/bash")


class Tester:
    """Runs modproof on test modules in the folder `top`, and counts the cases with a wrong result."""

    def __init__(self, cuda: Path, top: Path) -> None:
        self.cuda, self.top, self.wrong = cuda, top, 0
        output = subprocess.check_output([cuda / "bin/nvcc", "--version"], text=True)
        self.module = "CUDA/" + re.findall(r"release ([0-9.]+),", output)[0]

    def expect(self, title: str, cause: str, *lines: str, tmp: str = "", options: Sequence[str] = ()) -> None:
        """Checks the toolkit with `lines` added to its modulefile, and records whether the result is right.

        `cause` must be the only fault. If `cause` is empty, there must be no fault and the profile must pass.
        """
        modulefile = self.top / f"modules/{self.module}.lua"
        modulefile.parent.mkdir(parents=True, exist_ok=True)
        modulefile.write_text(
            "\n".join(
                [f'setenv("CUDA_HOME", "{self.cuda}")', f'prepend_path("PATH", "{self.cuda}/bin")', *lines]
            )
        )
        site = self.top / "site.yaml"
        site.write_text(
            f"modulepath: [{self.top}/modules]\nenvironment: {{TMPDIR: {tmp or self.top / 'tmp'}}}\n"
        )
        began = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "modproof", "check", "--site", site, "--format", "json", *options],
            stdout=subprocess.PIPE,
            timeout=300,
        )
        seconds, node = time.monotonic() - began, json.loads(done.stdout)["nodes"][0]
        faults = {
            each["cause"]: each["message"] for each in node["results"] if each["status"] in ("fail", "error")
        }
        profile = next(each["status"] for each in node["results"] if each["check"] == "profile")
        right = list(faults) == [cause] if cause else not faults and profile == "pass"
        found = (
            "; ".join(f"{code}: {message}" for code, message in faults.items())
            or f"profile {profile} as {node['user']}"
        )
        self.record(right, title, f"{seconds:4.1f} s  {found}")

    def record(self, right: bool, title: str, found: str) -> None:
        """Prints the line for one case, and counts the case if it went wrong."""
        self.wrong += not right
        print(f"{'ok' if right else 'WRONG':<6}{title:<31}{found}", flush=True)

    def check(self, tree: str, modules: dict[str, str], *options: str) -> list[dict]:
        """Writes a module tree, checks it, and returns the results about its modules.

        `modules` maps the name of each module to the text of its modulefile.
        """
        for name, text in modules.items():
            (self.top / tree / name).mkdir(parents=True)
            (self.top / tree / name / "1.lua").write_text(text)
        command = ["check", "--modulepath", self.top / tree, "--format", "json", *options]
        done = subprocess.run(
            [sys.executable, "-m", "modproof", *command], stdout=subprocess.PIPE, timeout=500
        )
        return [result for result in json.loads(done.stdout)["nodes"][0]["results"] if result["module"]]

    def doctor(self, title: str, cause: str, setup: str, *args: str) -> None:
        """Runs `doctor` after the shell command `setup`, and records whether the result is right.

        `cause` must be among the faults. If `cause` is empty, there must be no fault.
        """
        home = tempfile.mkdtemp(dir=self.top)
        user = {}
        if os.geteuid() == 0:
            user = {"user": "nobody", "group": 65534, "extra_groups": []}
            shutil.chown(home, "nobody")
        doctor = f"{sys.executable} -m modproof doctor --format json {' '.join(args)}"
        script = f". {LMOD_INIT}; module use {self.top}/modules; module load {self.module}; {setup}; {doctor}"
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        began = time.monotonic()
        done = subprocess.run(
            ["bash", "-c", script], env=env, cwd=home, stdout=subprocess.PIPE, timeout=300, **user
        )
        seconds, results = time.monotonic() - began, json.loads(done.stdout)["nodes"][0]["results"]
        faults = {each["cause"]: each for each in results if each["status"] in ("fail", "error", "warn")}
        found = "; ".join(f"{code}: {each['message']} -> {each['remedy']}" for code, each in faults.items())
        self.record(
            cause in faults if cause else not faults, f"doctor: {title}", f"{seconds:4.1f} s  {found}"
        )

    @contextmanager
    def busy_gpu(self, *launcher: str) -> Iterator[None]:
        """Keeps the GPU busy during the block. `launcher` can start the busy program under a profiler."""
        env = {**os.environ, "TMPDIR": tempfile.mkdtemp(dir=self.top), "HOME": str(self.top)}
        with subprocess.Popen(
            [*launcher, self.top / "holder"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
        ) as holder:
            assert holder.stdout and any(b"holding" in line for line in holder.stdout)
            try:
                yield
            finally:
                holder.communicate(b"\n", timeout=60)


def prove_profiling(tester: Tester) -> None:
    """Checks a healthy toolkit, and then breaks it in several ways."""
    cuda, top = tester.cuda, tester.top
    (top / "tmp").mkdir()
    (top / "tmp").chmod(0o1777)
    tester.expect("healthy", "")
    tester.expect("healthy, --node-only", "", options=["--node-only"])

    (top / "stubs").mkdir()
    (top / "stubs/libcuda.so.1").symlink_to(cuda / "lib64/stubs/libcuda.so")
    tester.expect("stub libcuda", "stub-library", f'prepend_path("LD_LIBRARY_PATH", "{top}/stubs")')

    # When root runs ncu under umask 077, it leaves this folder (new versions) or this file (old versions).
    (top / "poisoned/nvidia").mkdir(parents=True, mode=0o700)
    (top / "poisoned/nsight-compute-lock").touch(mode=0o600)
    (top / "poisoned").chmod(0o1777)
    tester.expect("poisoned lock folder", "lock-blocked", tmp=str(top / "poisoned"))

    (top / "holder.cu").write_text(HOLDER)
    subprocess.run([cuda / "bin/nvcc", "-arch=native", top / "holder.cu", "-o", top / "holder"], check=True)
    with tester.busy_gpu():
        tester.expect("busy GPU", "gpu-busy")
    with tester.busy_gpu(
        str(cuda / "bin/ncu"), "--clock-control", "none", "--metrics", "smsp__inst_executed.sum"
    ):
        tester.expect("a user's ncu is running", "gpu-busy")

    tester.expect("no host compiler", "", 'setenv("NVCC_PREPEND_FLAGS", "-ccbin /nonexistent/g++")')
    tester.expect("healthy again", "")


def prove_gpu_code(tester: Tester, cuda_12: Path | None) -> None:
    """Builds a program with each set of flags, and compares the `gpu-code` verdict with a real launch."""
    source = tester.top / "launcher.cu"
    source.write_text(LAUNCHER)
    modules, has_run = {}, {}
    for name, build in json.loads(BUILDS.read_text()).items():
        cuda = cuda_12 if build["nvcc"].startswith("12.") else tester.cuda
        if cuda is None:
            print(f"{'-':<6}{name:<31}not built: give --cuda-12")
            continue
        program = tester.top / "builds" / name / "bin" / name
        program.parent.mkdir(parents=True)
        subprocess.run([cuda / "bin/nvcc", *build["flags"].split(), source, "-o", program], check=True)
        has_run[f"{name}/1"] = subprocess.run([program], timeout=60).returncode == 0
        modules[name] = f'prepend_path("PATH", "{program.parent}")'
    verdicts = {
        each["module"]: each for each in tester.check("built", modules) if each["check"] == "gpu-code"
    }
    for name, ran in has_run.items():
        verdict = verdicts.get(name, {"status": "absent", "evidence": {}})
        found = f"{'ran' if ran else 'did not run'}; {verdict['status']} {verdict['evidence'].get('runs')}"
        tester.record(verdict["status"] == ("pass" if ran else "warn"), name, found)


def prove_no_false_alarm(tester: Tester, python: Path | None) -> None:
    """Checks that the CUDA libraries and the given Python raise no alarm under --deep."""
    modules = {"libraries": f'prepend_path("LD_LIBRARY_PATH", "{tester.cuda}/lib64")'}
    if python:
        modules["python"] = f'setenv("PYTHON_ROOT", "{python}") prepend_path("PATH", "{python}/bin")'
    results = tester.check("real", modules, "--deep")
    for name in modules:
        own = {each["check"]: each for each in results if each["module"] == f"{name}/1"}
        alarms = [each["message"] for each in own.values() if each["status"] in ("fail", "warn", "error")]
        code = own["gpu-code"]["evidence"]
        imports = own.get("package-imports", {}).get("evidence", {}).get("passed", 0)
        found = f"{code['runs']} for {len(code['components'])} components, {imports} imports {alarms or ''}"
        tester.record(not alarms, f"real {name}", found)


def prefix_that_hides(pattern: str, folders: Sequence[Path], top: Path) -> list[str]:
    """Returns a command prefix that hides the files which match the pattern below these folders."""
    found = subprocess.run(["find", "-H", *folders, "-name", pattern], capture_output=True, text=True).stdout
    lines = []
    for folder in sorted({Path(path).parent.resolve() for path in found.splitlines()}):
        layers = Path(tempfile.mkdtemp(dir=top))
        for name in ("upper", "work"):
            (layers / name).mkdir()
        settings = f"lowerdir={folder},upperdir={layers}/upper,workdir={layers}/work"
        lines.append(shlex.join(["mount", "-t", "overlay", "-o", settings, "lost", str(folder)]))
        lines.append(f"rm {shlex.quote(str(folder))}/{pattern}")
    return ["unshare", "--mount", "sh", "-ec", "\n".join([*lines, 'exec "$@"']), "-"]


def prove_uses(tester: Tester, python: Path | None) -> None:
    """Checks that each use passes on healthy software, and fails when a file that it needs is lost."""
    cuda, tree = tester.cuda, tester.top / "uses"
    modules = {"toolkit": f'setenv("CUDA_HOME", "{cuda}") prepend_path("PATH", "{cuda}/bin")'}
    modules["toolkit"] += f' prepend_path("LD_LIBRARY_PATH", "{cuda}/lib64")'
    if not (cuda / "bin/nsys").exists():  # Nsight Compute also includes an nsys.
        (tester.top / "nsys").mkdir()
        (tester.top / "nsys/nsys").symlink_to(
            max(Path("/opt/nvidia").glob("nsight-*/*/**/target-linux-*/nsys"))
        )
        modules["toolkit"] += f' prepend_path("PATH", "{tester.top}/nsys")'
    if python:
        modules["python"] = f'setenv("PYTHON_ROOT", "{python}") prepend_path("PATH", "{python}/bin")'
        modules["python-on-cpu"] = modules["python"] + ' setenv("JAX_PLATFORMS", "cpu")'
    for name, text in modules.items():
        (tree / name).mkdir(parents=True)
        (tree / name / "1.lua").write_text(text)

    def expect(title: str, module: str, failing: str, inside: Sequence[str] = ()) -> None:
        command = [sys.executable, "-m", "modproof", "check", "--deep", "--modulepath", tree, f"{module}/1"]
        command += [word for check in OTHER_CHECKS for word in ("--skip", check)]
        began = time.monotonic()
        done = subprocess.run([*inside, *command, "--format", "json"], stdout=subprocess.PIPE, timeout=300)
        seconds, results = time.monotonic() - began, json.loads(done.stdout)["nodes"][0]["results"]
        result = next(each for each in results if each["check"] == "gpu-use")
        evidence = result["evidence"]
        failed = {name.partition(" on the ")[0]: text for name, text in evidence.get("failed", {}).items()}
        if failing:
            right = result["status"] == "fail" and failing in failed
            found = f"{result['cause']}: {failing} {failed.get(failing)}"
        else:
            right = result["status"] == "pass" and not evidence.get("not_judged")
            found = f"{evidence.get('passed', 0)} uses pass {failed or evidence.get('not_judged', '')}"
        tester.record(right, title, f"{seconds:4.1f} s  {found}")

    folders = [cuda, *Path("/usr/lib").glob("*-linux-gnu"), *filter(None, [python])]
    for name in sorted(modules.keys() - {"python-on-cpu"}):
        expect(f"uses of the {name}", name, "")
    for pattern, (name, use) in LOSSES.items():
        if name in modules:
            expect(f"no {pattern}", name, use, prefix_that_hides(pattern, folders, tester.top))
    if python:
        expect("JAX on the CPU", "python-on-cpu", "JAX")


def prove_doctor(tester: Tester) -> None:
    """Runs `doctor` in healthy and broken shells. It needs the files that the earlier steps made."""
    top = tester.top
    (top / "npm").mkdir()
    (top / "npm/ncu").write_text("#!/bin/sh\necho 16.0.0\n")
    (top / "npm/ncu").chmod(0o755)
    tester.doctor("healthy", "", ":")
    tester.doctor("no module", "ncu-not-on-path", "module purge")
    tester.doctor("foreign ncu", "ncu-foreign", f"PATH={top}/npm:$PATH")
    tester.doctor("stub libcuda", "stub-library", f"export LD_LIBRARY_PATH={top}/stubs")
    tester.doctor("bad TMPDIR", "tmpdir-unusable", "export TMPDIR=/nonexistent")
    tester.doctor("poisoned lock", "lock-blocked", f"export TMPDIR={top}/poisoned")
    tester.doctor("bad HOME", "home-unusable", "export HOME=/nonexistent")
    tester.doctor("forced JIT, no JIT", "gpu-error", "export CUDA_FORCE_PTX_JIT=1 CUDA_DISABLE_PTX_JIT=1")
    tester.doctor("code for another GPU", "no-gpu-code", ":", str(top / "builds/sm100/bin/sm100"))
    with tester.busy_gpu():
        tester.doctor("busy GPU", "gpu-busy", ":")


def main() -> int:
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cuda", nargs="?", type=Path, default=Path(nvcc).resolve().parent.parent)
    parser.add_argument("--cuda-12", type=Path, metavar="ROOT")
    parser.add_argument("--python-root", type=Path, metavar="PREFIX")
    given = parser.parse_args()
    cuda = given.cuda.absolute()
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        tester = Tester(cuda, Path(top))
        prove_profiling(tester)
        prove_gpu_code(tester, given.cuda_12)
        prove_doctor(tester)
        prove_no_false_alarm(tester, given.python_root)
        prove_uses(tester, given.python_root)
    return 1 if tester.wrong else 0


if __name__ == "__main__":
    sys.exit(main())
