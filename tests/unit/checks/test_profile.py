from dataclasses import replace

import pytest
from lab.facts import (
    BLOCKED,
    CUDA,
    HUNG,
    UNKNOWN,
    broken_module,
    gpu,
    judge,
    module,
    ncu,
    plan,
    probe,
    ran,
    recorded,
    toolkit,
)

from checks import test_profile as checks
from modproof.config.expectations import CounterAccess
from modproof.config.support import Objection
from modproof.observe.installs.install import Install
from modproof.observe.nvidia.ncu import Ncu
from modproof.observe.nvidia.nvcc import Nvcc
from modproof.results.causes import Scope

OF_A_PAIR = [checks.test_kernel, checks.test_profile]
OF_A_GPU = [checks.test_gpu_can_be_profiled, checks.test_default_cuda]
OPEN, CLOSED = CounterAccess(True), CounterAccess(False)
FORBIDDEN = Objection("rule-forbids", "site rule: Ampere needs 12.6")
OLD_DRIVER = Objection("driver-too-old", "it needs driver 590")
GPU_RESULTS = ["driver", "device_files", "gpus"]
CRASHED = ran(status=1, stderr="cuda error 700")


def judged(check, subject, *others, **facts):
    usual = {
        "probe": subject,
        "probes": [subject, *others],
        "gpu": subject.gpu,
        "default_cuda": subject.toolkit,
        "counter_access": OPEN,
        "privileged": False,
    }
    return judge(check, **{**usual, **facts})


def ncu_says(error):
    return ran(f"==ERROR== {error}", status=9)


@pytest.mark.parametrize("check", OF_A_PAIR + OF_A_GPU)
def test_a_healthy_gpu_one_that_is_not_ours_and_one_that_is_lost(check):
    assert judged(check, probe()).says == "pass"
    assert judged(check, probe(gpu=gpu(why_untested="another job's"))).says == "n/a gpu-untested"
    lost = judged(check, probe(gpu=gpu(shown=False)))
    assert (lost.says, lost.because) == (BLOCKED, GPU_RESULTS)


@pytest.mark.parametrize("check", OF_A_PAIR)
def test_nothing_to_probe(check):
    cpu_node = judged(check, probe(gpu=None, toolkit=None))
    assert (cpu_node.says, cpu_node.because) == ("n/a no-gpu", ["gpus"])
    no_toolkit = judged(check, probe(toolkit=None))
    assert no_toolkit.says == "n/a not-applicable" and "module_trees" in no_toolkit.because
    assert "asked for" in judged(check, probe(toolkit=None), plan=plan(patterns=("zlib/*",))).message
    unloaded = judged(check, probe(toolkit=toolkit(broken_module(CUDA))))
    assert (unloaded.says, unloaded.because) == (BLOCKED, [f"load {CUDA}"])
    assert judged(check, probe(toolkit=toolkit(env={}, ncu=UNKNOWN))).says == "error timeout"


@pytest.mark.parametrize("check", OF_A_PAIR)
def test_an_unsupported_pair_is_no_fault_even_when_it_is_tried(check):
    failing = probe(objection=FORBIDDEN, run=CRASHED, profile=UNKNOWN)
    assert judged(check, failing).says == "n/a rule-forbids"
    tried = judged(check, failing, plan=plan(probe_unsupported=True))
    assert tried.says == "n/a rule-forbids" and "tried anyway" in tried.message


def test_the_evidence_of_a_pass():
    assert judged(checks.test_kernel, probe()).evidence == {"built_by": "nvcc", "ran": ["program"]}
    assert "PTX" in judged(checks.test_kernel, probe(toolkit=toolkit(nvcc=Nvcc()))).evidence["built_by"]
    unusual = probe(gpu=gpu(mig=True), objection=FORBIDDEN)
    found = judged(checks.test_profile, unusual, plan=plan(probe_unsupported=True))
    assert (found.says, set(found.evidence)) == (
        "pass",
        {"ncu", "counters", "note", "objection", "unsupported", "ran"},
    )
    assert found.evidence["counters"]["smsp__inst_executed.sum"] == 8


@pytest.mark.parametrize(
    ("run", "says"),
    [
        (UNKNOWN, "error timeout"),
        (HUNG, "error timeout"),
        (ran(), "fail gpu-error"),
        (ran("last=93", status=1), "fail gpu-error"),
        (ran("cuda error 700", 1), "fail gpu-error"),
        (ran("cuda error 46", 1), "error gpu-busy"),
        (ran("cuda error 34", 1), "fail stub-library"),
        (ran("cuda error 35", 1), "fail driver-too-old"),
        (ran("cuda error 100", 1), "fail gpu-missing"),
        (ran("cuda error 209", 1), "fail kernel-image-missing"),
        (ran("cuda error 222", 1), "fail ptx-too-new"),
        (ran("cuda error 802", 1), "fail fabric-not-ready"),
        (ran("cuda error 803", 1), "fail driver-mismatch"),
    ],
)
def test_a_kernel_that_does_not_run_blocks_the_profile(run, says):
    assert judged(checks.test_kernel, probe(run=run)).says == says
    profile = judged(checks.test_profile, probe(run=run, profile=UNKNOWN))
    assert (profile.says, profile.because) == (BLOCKED, [f"kernel {CUDA}"])


def test_a_failed_kernel_is_the_nodes_fault_only_if_no_toolkit_works_on_that_gpu():
    failing = probe(run=CRASHED)
    alone = judged(checks.test_kernel, failing, probe(gpu=gpu(1)))
    assert (alone.problems[0].scope, alone.because) == (None, GPU_RESULTS)
    assert alone.evidence["output"] == "cuda error 700"
    assert judged(checks.test_kernel, failing, probe(gpu=failing.gpu)).problems[0].scope is Scope.STACK
    with_its_own_driver = toolkit(module(CUDA, install=Install(compat_driver="590.1")))
    found = judged(checks.test_kernel, replace(failing, toolkit=with_its_own_driver))
    assert found.problems[0].scope is Scope.STACK


def test_a_stub_is_blamed_on_the_module_that_brings_it():
    with_a_stub = toolkit(module(CUDA, install=Install(stubs=("/stubs/libcuda.so.1",))))
    found = judged(checks.test_kernel, probe(toolkit=with_a_stub, run=recorded("ncu", "stub-libcuda")))
    assert (found.says, found.because) == ("fail stub-library", [f"programs {CUDA}"])


@pytest.mark.parametrize(
    ("profile", "says"),
    [
        (UNKNOWN, "error timeout"),
        (HUNG, "error timeout"),
        (recorded("ncu", "no-kernel"), "fail no-counter-value"),
        (recorded("ncu", "profile-duration-only"), "fail no-counter-value"),
        (recorded("ncu", "while-another-ncu-idles"), "error gpu-busy"),
        (recorded("ncu", "nonroot-after-root-umask-077"), "fail profile-failed"),
        (ran(status=1), "fail profile-failed"),
        (ncu_says("ERR_NVGPUCTRPERM"), "fail counters-restricted"),
        (ncu_says("InterprocessLockFailed"), "fail lock-blocked"),
        (ncu_says("Failed to create temporary file"), "fail tmpdir-unusable"),
        (ncu_says("Could not deploy stock section files"), "fail home-unusable"),
        (ncu_says("LibraryNotLoaded"), "fail profiler-unavailable"),
        (ncu_says("failed to connect to the CUDA driver"), "fail driver-not-loaded"),
        (ncu_says("Multi-Process Server is on"), "fail profiling-unsupported-mode"),
        (ncu_says("Profiling is not supported on device 0"), "fail architecture-unsupported"),
        (ncu_says("Cannot lock GPU clock"), "fail clock-control-failed"),
    ],
)
def test_the_cause_of_a_failed_profile(profile, says):
    assert judged(checks.test_profile, probe(profile=profile)).says == says


def test_ncus_one_message_for_two_causes():
    refused = probe(
        profile=ncu_says("a driver resource was unavailable or the user does not have permission")
    )
    closed = judged(checks.test_profile, refused, counter_access=CLOSED)
    assert (closed.says, closed.because) == ("fail counters-restricted", ["counters"])
    assert "unavailable" in closed.evidence["output"]
    assert judged(checks.test_profile, refused).says == "error gpu-busy"
    assert judged(checks.test_profile, replace(refused, dcgm_running=True)).says == "fail counters-in-use"


def test_a_profile_needs_a_usable_ncu():
    absent = judged(checks.test_profile, probe(toolkit=toolkit(ncu=Ncu())))
    assert (absent.says, absent.because) == ("n/a ncu-missing", [f"ncu {CUDA}"])
    foreign = judged(checks.test_profile, probe(toolkit=toolkit(ncu=ncu(foreign_command="/usr/bin/ncu"))))
    assert (foreign.says, foreign.because) == (BLOCKED, [f"ncu {CUDA}"])


def test_closed_counters_matter_more_than_what_prevented_the_profile():
    for subject in (probe(run=CRASHED), probe(profile=UNKNOWN)):
        assert judged(checks.test_profile, subject, counter_access=CLOSED).because == ["counters"]


def test_a_profile_with_privileges_proves_nothing():
    assert judged(checks.test_profile, probe(), privileged=True).says == "error checked-as-root"
    assert judged(checks.test_profile, probe(), privileged=True, counter_access=CLOSED).because == [
        "counters"
    ]
    assert (
        judged(checks.test_profile, probe(), privileged=True, counter_access=UNKNOWN).says == "error timeout"
    )
    for check in OF_A_GPU:
        assert f"profile {CUDA}" in judged(check, probe(), privileged=True).because


@pytest.mark.parametrize(
    ("check", "says"),
    [
        (checks.test_profile, "n/a counters-closed-by-policy"),
        (checks.test_gpu_can_be_profiled, "n/a counters-closed-by-policy"),
        (checks.test_default_cuda, "n/a not-applicable"),
    ],
)
@pytest.mark.parametrize("policy", ["closed", "pending"])
def test_counters_that_the_site_lets_be_closed(check, says, policy):
    refused, site = probe(profile=ncu_says("ERR_NVGPUCTRPERM")), plan(node=f"{{profiling: {policy}}}")
    assert judged(check, refused, counter_access=CLOSED, plan=site).says == says
    assert judged(check, probe(), plan=site).says == "pass"
    assert judged(check, probe(profile=ran(status=1)), plan=site).problems[0].status.value != "n/a"


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ([{"objection": FORBIDDEN}, {}], "pass"),
        ([{"toolkit": None}], "fail no-usable-toolkit"),
        ([{"objection": FORBIDDEN}], "fail no-usable-toolkit"),
        ([{"objection": OLD_DRIVER}], "fail driver-too-old"),
        ([{"objection": OLD_DRIVER}, {"objection": FORBIDDEN}], "fail no-usable-toolkit"),
        ([{"objection": OLD_DRIVER}, {"profile": UNKNOWN}], "fail no-usable-toolkit"),
    ],
)
def test_some_allowed_module_must_profile_on_each_gpu(changes, says):
    card = gpu()
    probes = [
        probe(**{"gpu": card, "toolkit": toolkit(module(f"CUDA/12.{minor}")), **change})
        for minor, change in enumerate(changes)
    ]
    assert judged(checks.test_gpu_can_be_profiled, *probes, probe(gpu=gpu(1))).says == says


def test_a_run_of_some_modules_cannot_say_that_none_profiles():
    found = judged(checks.test_gpu_can_be_profiled, probe(toolkit=None), plan=plan(patterns=("zlib/*",)))
    assert found.says == "n/a not-applicable"


def test_a_default_that_cannot_profile_warns():
    assert judged(checks.test_default_cuda, probe(), default_cuda=None).says == "n/a not-applicable"
    forbidden = judged(checks.test_default_cuda, probe(objection=FORBIDDEN))
    assert (forbidden.says, forbidden.because) == ("warn default-cannot-profile", [])
    failing = judged(checks.test_default_cuda, probe(profile=UNKNOWN))
    assert (failing.says, failing.because) == ("warn default-cannot-profile", [f"profile {CUDA}"])


def test_a_probe_that_was_killed_proves_nothing_about_the_gpu():
    killed = ran(status=-9)
    assert judged(checks.test_kernel, probe(run=killed)).says == "error probe-killed"
    assert judged(checks.test_profile, probe(profile=killed)).says == "error probe-killed"
    assert judged(checks.test_kernel, probe(run=ran(status=-11))).says == "fail gpu-error"


def test_an_idle_gpu_that_stays_unavailable_is_broken_and_one_out_of_memory_is_not():
    refused = judged(checks.test_kernel, probe(run=ran("cuda error 46", 1), refused_while_idle=True))
    assert (refused.says, refused.because) == ("fail gpu-error", GPU_RESULTS)
    full = judged(checks.test_kernel, probe(run=ran("cuda error 2: out of memory", 1)))
    assert full.says == "error gpu-busy" and "ulimit -v" in full.problems[0].remedy
    assert judged(checks.test_kernel, probe(run=ran("cuda error 805", 1))).says == "error gpu-busy"


NO_LIBRARY = ran(status=127, stderr="probe: error while loading shared libraries: libstdc++.so.6")
OLD_LIBRARY = ran(status=1, stderr="probe: libc.so.6: version `GLIBC_2.38' not found (required by probe)")
BAD_PYTHON = ran(status=-6, stderr="Fatal Python error: init_fs_encoding")


@pytest.mark.parametrize(
    ("control", "says", "scope"),
    [
        (ran("last=93"), "fail gpu-error", Scope.STACK),
        (CRASHED, "fail gpu-error", None),
        (ran(status=-11), "fail gpu-error", None),
        (UNKNOWN, "error gpu-error", None),
        (HUNG, "error gpu-error", None),
        (BAD_PYTHON, "error gpu-error", None),
        (ran(status=1, stderr="python3: not licensed"), "error gpu-error", None),
        (ran(status=-9), "error gpu-error", None),
        (ran("cuda error 2", 1), "error gpu-error", None),
    ],
)
def test_only_a_kernel_that_also_fails_with_no_module_fails_the_node(control, says, scope):
    found = judged(checks.test_kernel, probe(run=CRASHED, control=probe(toolkit=None, run=control)))
    assert (found.says, found.problems[0].scope) == (says, scope)
    assert found.evidence["with_no_module"]


@pytest.mark.parametrize(
    ("run", "built", "status"),
    [
        (NO_LIBRARY, True, "fail"),
        (OLD_LIBRARY, True, "fail"),
        (ran(status=126), True, "error"),
        (BAD_PYTHON, False, "error"),
    ],
)
def test_a_probe_that_cannot_start_proves_nothing_about_the_gpu(run, built, status):
    subject = probe(run=run, toolkit=toolkit() if built else toolkit(nvcc=Nvcc()))
    assert judged(checks.test_kernel, subject).says == f"{status} probe-cannot-start"
    assert not subject.suggests_a_node_fault


def with_ncu(name, version, **changes):
    return probe(toolkit=toolkit(module(name), ncu=ncu(version=version)), **changes)


@pytest.mark.parametrize("version", ["2023.1.1", "2024.1.1"])
def test_an_ncu_that_fails_where_newer_ones_profile_is_too_old(version):
    failure = recorded("ncu-versions", f"{version} one-counter on a CUDA 12.4 program")
    old = with_ncu(CUDA, version, profile=failure)
    newer = [
        with_ncu("CUDA/12.6.2", "2024.3.2", gpu=old.gpu),
        with_ncu("CUDA/13.0.2", "2025.3.1", gpu=old.gpu),
    ]
    found = judged(checks.test_profile, old, *newer)
    (problem,) = found.problems
    assert (found.says, problem.scope, found.because) == ("fail profile-failed", Scope.STACK, [])
    assert f"ncu {version} is too old" in found.message and "CUDA/13.0.2, CUDA/12.6.2" in found.message
    assert "CUDA/13.0.2" in problem.remedy and "dmesg" not in problem.remedy


def test_an_ncu_that_fails_without_a_reason_blames_the_node_only_on_evidence():
    failing = probe(profile=ran(status=9))

    def scope(*others):
        return judged(checks.test_profile, failing, *others).problems[0].scope

    assert scope() is Scope.STACK
    assert scope(with_ncu("Same/1", "2024.1.1.0", gpu=failing.gpu, profile=ran(status=9))) is Scope.STACK
    assert scope(with_ncu("Newer/1", "2025.3.1", gpu=failing.gpu, profile=UNKNOWN)) is Scope.STACK
    assert scope(with_ncu("Newer/1", "2025.3.1", gpu=failing.gpu, profile=ran(status=9))) is None
    assert scope(probe(toolkit=failing.toolkit, gpu=gpu(1))) is None


@pytest.mark.parametrize(
    ("profile", "scope"),
    [(ran(status=1), Scope.STACK), (ran(), Scope.STACK), (ncu_says("InterprocessLockFailed"), None)],
)
def test_only_an_unexplained_failure_beside_a_working_toolkit_is_a_fault_of_the_stack(profile, scope):
    failing = with_ncu("CUDA/13.0.2", "2025.3.1", profile=profile)
    found = judged(checks.test_profile, failing, probe(gpu=failing.gpu))
    assert found.problems[0].scope is scope and "too old" not in found.message


def test_a_rule_limits_profiling_and_the_kernel_must_still_run():
    ruled_out = probe(objection=FORBIDDEN, kernel_may_run=True, profile=UNKNOWN)
    assert judged(checks.test_kernel, ruled_out).says == "pass"
    assert judged(checks.test_profile, ruled_out).says == "n/a rule-forbids"
    assert judged(checks.test_kernel, replace(ruled_out, run=CRASHED)).says == "fail gpu-error"
