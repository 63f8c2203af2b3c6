import pytest
from lab.facts import (
    BLOCKED,
    CUDA,
    CUDA_ROOT,
    HUNG,
    UNKNOWN,
    broken_module,
    judge,
    module,
    ncu,
    nvcc,
    plan,
    ran,
    recorded,
    toolkit,
    toolkit_files,
)

from checks import test_toolkits as checks
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.programs import FileProblem
from modproof.observe.nvidia.ncu import Ncu
from modproof.observe.nvidia.nsys import Nsys
from modproof.observe.nvidia.nvcc import Nvcc

ALL = [checks.test_nvcc, checks.test_ncu, checks.test_ncu_ui, checks.test_nsys]
GUI_NODE = plan(node="{gui: true}")
PROFILER = toolkit(module("Nsight-Compute/2024.1"), files=toolkit_files(kind="nsight-compute"), nvcc=Nvcc())


def judged(check, subject, *others):
    return judge(check, toolkit=subject, toolkits=[subject, *others], plan=GUI_NODE)


@pytest.mark.parametrize("check", ALL)
def test_a_healthy_toolkit_a_broken_module_and_tools_that_were_not_seen(check):
    assert judged(check, toolkit()).says == "pass"
    unloaded = judged(check, toolkit(broken_module(CUDA), files=None))
    assert (unloaded.says, unloaded.because) == (BLOCKED, [f"load {CUDA}"])
    assert judged(check, toolkit(nvcc=UNKNOWN, ncu=UNKNOWN, nsys=UNKNOWN)).says == "error timeout"


@pytest.mark.parametrize(
    ("tool", "version"), [("nvcc", "12.4.131"), ("ncu", "2024.1.1.0"), ("nsys", "2023.4.4")]
)
def test_each_tools_path_and_version_are_evidence(tool, version):
    found = judged(getattr(checks, f"test_{tool}"), toolkit())
    assert found.evidence.pop("ran")
    assert found.evidence == {"path": f"{CUDA_ROOT}/bin/{tool}", "version": version}


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (Nvcc(), "fail nvcc-missing"),
        (Nvcc("/usr/bin/nvcc"), "fail nvcc-foreign"),
        (nvcc(release=None, answer=ran(status=1)), "fail nvcc-broken"),
        (nvcc(release=None, answer=HUNG), "error timeout"),
        (nvcc(build=HUNG), "error timeout"),
        (nvcc(build=ran(status=1, stderr="cicc: not found")), "fail nvcc-broken"),
        (nvcc(build=ran(status=1, stderr="gcc: No such file")), "warn host-compiler-missing"),
        (nvcc(build=ran(status=1, stderr="unsupported GNU version!")), "fail host-compiler-unsupported"),
        (nvcc(build=recorded("nvcc", "compile-dropped-arch")), "fail architecture-unsupported"),
        (nvcc(build=recorded("nvcc", "nvcc-tmpdir-missing")), "fail tmpdir-unusable"),
        (nvcc(version="12.4.99"), "warn version-mismatch"),
        (nvcc(release="12.2", version="12.2.140"), "fail version-mismatch"),
        (nvcc(release="12.2", build=ran(status=1)), "fail nvcc-broken, fail version-mismatch"),
    ],
)
def test_what_is_wrong_with_nvcc(answer, says):
    assert judged(checks.test_nvcc, toolkit(nvcc=answer)).says == says


def test_the_site_files_cuda_version_outranks_the_name():
    found = judged(checks.test_nvcc, toolkit(module(CUDA, settings={"cuda": "12.6"})))
    assert (found.says, found.message) == (
        "fail version-mismatch",
        "CUDA is 12.4.1, and the site file says 12.6",
    )


@pytest.mark.parametrize(("kind", "because"), [("file_troubles", "paths"), ("start_troubles", "programs")])
def test_a_tool_that_cannot_start_points_to_the_result_about_its_file(kind, because):
    install = Install(programs=9, **{kind: (FileProblem("program-corrupt", "is empty", nvcc().path),)})
    found = judged(checks.test_nvcc, toolkit(module(CUDA, install=install), nvcc=nvcc(release=None)))
    assert (found.says, found.because) == ("fail nvcc-broken", [f"{because} {CUDA}"])


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (Ncu(), "fail ncu-missing"),
        (Ncu(foreign_command="/usr/bin/ncu"), "fail ncu-foreign"),
        (ncu(version=None), "fail ncu-broken"),
        (ncu(version=None, answer=HUNG), "error timeout"),
        (ncu(foreign_command="/usr/bin/ncu"), "fail ncu-foreign"),
        (ncu(version="2025.1.0", installed_version="2024.1.1", lacking=("sections",)), "fail ncu-foreign"),
        (ncu(on_path=False), "warn ncu-not-on-path"),
        (ncu(lacking=("sections",)), "fail ncu-incomplete"),
        (ncu(version="2024.3.0"), "warn version-mismatch"),
        (
            ncu(on_path=False, lacking=("sections",), version="2024.3.0"),
            "warn ncu-not-on-path, fail ncu-incomplete, warn version-mismatch",
        ),
    ],
)
def test_what_is_wrong_with_ncu(answer, says):
    assert judged(checks.test_ncu, toolkit(ncu=answer)).says == says


def test_an_ncu_outside_the_toolkit_is_known_by_its_version():
    files = toolkit_files(ncu_installs=())
    assert judged(checks.test_ncu, toolkit(files=files)).says == "pass"
    assert (
        judged(checks.test_ncu, toolkit(files=files, ncu=ncu(version="2025.1.0"))).says == "fail ncu-foreign"
    )


@pytest.mark.parametrize(
    ("settings", "answer", "says"),
    [
        ({"ncu": "2024.3"}, ncu(version="2024.3.0"), "pass"),
        ({"ncu": "2024.3"}, ncu(), "fail version-mismatch"),
        ({"ncu_path": "/opt/ncu"}, ncu(on_path=False), "pass"),
        ({}, Ncu(), "warn ncu-missing"),
        ({"ncu": "2024.1"}, Ncu(), "fail ncu-missing"),
    ],
)
def test_ncu_against_the_site_file_beside_a_stand_alone_profiler(settings, answer, says):
    subject = toolkit(module(CUDA, settings=settings), ncu=answer)
    assert judged(checks.test_ncu, subject, PROFILER).says == says


def test_a_toolkit_that_is_gone_altogether_is_one_fault():
    found = judged(checks.test_ncu, toolkit(files=toolkit_files(nvcc=None), nvcc=Nvcc(), ncu=Ncu()))
    assert (found.says, found.because) == ("fail ncu-missing", [f"nvcc {CUDA}"])


@pytest.mark.parametrize(
    ("check", "subject"),
    [
        (checks.test_nvcc, PROFILER),
        (checks.test_ncu, toolkit(module("PyTorch/2"), ncu=Ncu())),
        (checks.test_ncu, toolkit(module("CUDA/9.2"), nvcc=nvcc(release="9.2"), ncu=Ncu())),
        (checks.test_ncu_ui, toolkit(ncu=Ncu())),
        (checks.test_nsys, toolkit(files=toolkit_files(nsys=None))),
    ],
)
def test_a_tool_that_the_module_need_not_have(check, subject):
    assert judged(check, subject).says == "n/a not-applicable"


def test_ncu_ui_counts_only_on_a_gui_node():
    broken = toolkit(ncu=ncu(ui_problem="needs libxcb.so.1"))
    assert judged(checks.test_ncu_ui, broken).says == "fail ncu-ui-broken"
    assert judge(checks.test_ncu_ui, toolkit=broken).says == "n/a not-applicable"
    without_ncu = judged(checks.test_ncu_ui, toolkit(ncu=ncu(version=None)))
    assert (without_ncu.says, without_ncu.because) == (BLOCKED, [f"ncu {CUDA}"])


def test_an_nsys_that_gives_no_version():
    assert judged(checks.test_nsys, toolkit(nsys=Nsys(ran(status=1)))).says == "fail nsys-broken"
    assert judged(checks.test_nsys, toolkit(nsys=Nsys(HUNG))).says == "error timeout"
