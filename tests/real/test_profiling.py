"""The probe kernel, built by real nvcc, on a replayed GPU."""

import shutil
import subprocess

import pytest
from lab import component, put, recording
from lab.command import check, modproof
from lab.machines import Machine
from lab.stacks import CUDA, NCU_TARGET, cc

from modproof.observe.nvidia import probe
from modproof.timing.ncu_export import read_ncu


@pytest.fixture
def run(stack, machine):
    stack.cuda()
    return lambda *args, on=machine, **more: stack.check("--node-name", "n1", *args, inside=on.enter, **more)


def test_a_healthy_node_passes_as_an_ordinary_user_and_does_no_harm(stack, machine, place):
    stack.cuda()
    machine.builds_with("")  # As on a real node. The other tests leave headers out, to be quicker.
    leftovers = ["sh", "-c", '"$@"; status=$?; ls -A /tmp >&2; exit $status', "-"]
    done = modproof("check", "--site", stack.site(), inside=[*machine.enter, *leftovers])
    assert (done.returncode, done.stderr) == (0, "")
    assert "1 x A100  driver 580.178.04" in done.stdout and f"{CUDA} (default)  2024.1.1  pass" in done.stdout
    (profile,) = machine.log("profiles")
    assert profile.startswith("uid=65534 HOME=/tmp/modproof-") and "TMPDIR=/tmp/modproof-" in profile
    assert "--clock-control none" in profile and machine.log("launches") == ["GPU-0"]


def test_init_drafts_a_site_file_that_check_accepts(stack, machine, place):
    stack.cuda()
    draft = modproof("init", "--modulepath", stack.modules, inside=machine.enter).stdout
    assert "A100: 1" in draft and "2024.1.1" in draft
    found = check("--site", put(place / "draft.yaml", draft), inside=machine.enter)
    assert (found["exit"], found.says("required", CUDA)) == (0, ("pass", None))


def test_counters_against_their_configuration_and_the_policy(run, machine):
    setting, closed = machine.top / "etc/modprobe.d/ncu.conf", {"nodes": {"n1": {"profiling": "closed"}}}
    assert run(site=closed).faults == {None: "fail counters-open-against-policy"}
    machine.counters(open=False)
    found = run()
    assert found.faults == {None: "fail counters-reboot-pending"}
    assert found.says("profile") == ("blocked", "counters-reboot-pending")
    setting.rename(setting.with_suffix(".off"))
    assert run().faults == {None: "fail counters-restricted"}
    assert run("--user", "root").faults == {None: "fail counters-restricted"}
    found = run(site=closed)
    assert (found["exit"], found.says("profile")) == (0, ("n/a", "counters-closed-by-policy"))
    machine.set(granted=1)
    assert run().faults == {}
    machine.counters(open=True)
    assert run().faults == {None: "warn counters-not-persistent"}
    cmdline = put(machine.top / "cmdline", "ro nvidia.NVreg_RestrictProfilingToAdminUsers=0")
    machine.on_entry(f"mount --bind {cmdline} /proc/cmdline")
    assert run().faults == {}


def offer_grant(machine, owner):
    """Closes the counters, as on driver 610, to all but the owner of the capability's device file."""
    machine.counters(open=False)
    (machine.top / "etc/modprobe.d/ncu.conf").unlink()
    # Constructed from a public report.
    capability = "DeviceFileMinor: 4324\nDeviceFileMode: 256\nDeviceFileModify: 1\n"
    put(machine.top / "proc/nvidia/capabilities/profiler-device", capability)
    shutil.chown(put(machine.top / "dev/nvidia-caps/nvidia-cap4324", mode=0o400), owner)
    put(machine.top / "dev/nvidia-caps/nvidia-cap4325", mode=0o444)  # Another capability, which all have.


@pytest.mark.parametrize(
    ("owner", "user", "verdict"),
    [
        ("nobody", "nobody", ("pass", None)),
        ("root", "nobody", ("fail", "counters-restricted")),
        ("root", "root", ("fail", "counters-restricted")),
    ],
    ids=["granted", "not granted", "as root"],
)
def test_a_grant_opens_the_counters_only_to_an_ordinary_user_who_holds_it(run, machine, owner, user, verdict):
    offer_grant(machine, owner)
    machine.set(0, processes=1)  # A busy GPU is not profiled, so only the grant file can decide.
    found = run("--user", user)
    assert found.says("counters") == verdict
    assert found.one("counters")["evidence"]["open_in_driver"] is False
    assert machine.log("profiles") == []


def test_a_user_with_a_grant_can_profile(run, machine):
    offer_grant(machine, "nobody")
    found = run()
    assert (found.faults, found.says("profile")) == ({}, ("pass", None))


def test_a_profile_by_root_proves_nothing(run):
    found = run("--user", "root")
    assert (found["exit"], found.faults) == (3, {CUDA: "error checked-as-root"})


@pytest.mark.parametrize("case", ["unknown-metric", "profile-duration-only", "no-kernel"])
def test_ncu_exiting_0_without_a_counter_is_no_pass(run, machine, case):
    answer = recording("ncu", case)
    # An ncu that does not know a metric prints n/a for it. The fake ncu shows only metrics that we ask for.
    machine.replay({**answer, "stdout": answer["stdout"].replace("no__such_metric.sum", probe.INSTRUCTIONS)})
    assert run().faults == {CUDA: "fail no-counter-value"}


def test_a_kernels_time_comes_from_ncu_unrounded(stack, machine):
    root = stack.cuda()
    summary = put(root / "summary", recording("nsys", "nsys-stats-csv")["stdout"])
    version = recording("nsys", "nsys-version")["stdout"].strip()
    answers = f'--version) echo {version};; stats) cat {summary};; profile) touch "$8.nsys-rep";;'
    put(root / "bin/nsys", f"#!/bin/sh\ncase $1 in {answers} esac\n", 0o755)
    recorded = read_ncu(recording("ncu", "ncu-spin-base-units")["stdout"], "ncu")
    result = stack.check(command="bench", inside=machine.enter).one("bench_profilers_agree")
    assert result["status"] == "pass"
    mean_ns = sum(sample.total_ns for sample in recorded) / len(recorded)
    assert result["evidence"]["ncu"]["microseconds"] == pytest.approx(mean_ns / 1000)


def test_the_fake_ncu_refuses_what_the_real_ncu_refuses(stack, machine):
    ncu = stack.cuda() / NCU_TARGET / "ncu"

    def answer(program, *args):
        words = [*machine.enter, program, "--clock-control", "none", *args]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout

    recorded = recording("ncu", "missing-program")
    assert answer(ncu, "./nothing-here") == (recorded["exit"], recorded["stdout"])
    assert answer(ncu, "--cvs", "/bin/true") == answer(f"{ncu}.real", "--cvs", "/bin/true")


def test_counters_in_use_are_a_fault_only_beside_dcgm(run, machine):
    machine.replay(recording("ncu", "while-another-ncu-idles"))
    assert run().faults == {CUDA: "error gpu-busy"}
    machine.on_entry(f"{shutil.copy('/bin/sleep', machine.top / 'nv-hostengine')} 60 &")
    assert run().faults == {CUDA: "fail counters-in-use"}


def test_a_wrong_result_fails_the_node(run, machine):
    machine.set(wrong=1)
    found = run()
    assert (found.faults, found.one("kernel")["scope"]) == ({CUDA: "fail gpu-error"}, "node")
    assert machine.log("profiles") == []


def test_a_kernel_that_only_one_module_cannot_run_drains_no_node(run, stack, place):
    crash = "__attribute__((constructor)) void f(int n, char **v)"
    crash += '{ if (__builtin_strstr(*v, "/probe")) __builtin_trap(); }'
    stack.cuda(f"{CUDA}-odd", f'setenv("LD_PRELOAD", "{cc(place / "crash.so", crash, "-shared", "-fPIC")}")')
    found = run()
    assert (found.faults, found.one("kernel", f"{CUDA}-odd")["scope"]) == (
        {f"{CUDA}-odd": "fail gpu-error"},
        "stack",
    )


def test_a_setting_that_users_cannot_read_is_no_drift(run, machine):
    (machine.top / "etc/modprobe.d/ncu.conf").chmod(0o600)
    assert run().one("counters")["evidence"]["open_after_reboot"] is True


def test_a_job_that_slurm_cannot_be_asked_about_may_hold_any_gpu(run, machine):
    step = shutil.copy("/bin/sleep", machine.top / "slurmstepd")
    machine.on_entry(f"(exec -a 'slurmstepd infinity' {step} 60) &")
    assert run().faults == {}
    machine.on_entry(f"(exec -a 'slurmstepd: [7.batch]' {step} 60) &")
    assert run().faults == {CUDA: "error gpu-busy"}


def test_without_a_compiler_ncu_is_proved_on_ptx(stack, machine):
    stack.cuda(CUDA, 'setenv("NVCC_PREPEND_FLAGS", "-ccbin /gone/g++")')
    found = stack.check(inside=machine.enter)
    assert (found.faults, found.says("profile")) == ({CUDA: "warn host-compiler-missing"}, ("pass", None))
    assert machine.log("profiles")[0].endswith("launch_ptx.py")


def test_a_stub_of_the_driver_must_not_win(stack, machine, place):
    put(
        place / "stubs/libcuda.so.1",
        (component("cuda") / "targets/x86_64-linux/lib/stubs/libcuda.so").read_bytes(),
    )
    stack.cuda(CUDA, f'prepend_path("LD_LIBRARY_PATH", "{place}/stubs") setenv("NVCC_APPEND_FLAGS", "")')
    found = stack.check(inside=machine.enter)
    assert (found.faults, found.says("profile")) == ({CUDA: "fail stub-library"}, ("blocked", "stub-library"))


def test_the_hopper_rule_and_nvidias_limits(run, place):
    mixed = Machine(place / "mixed", ["A100", "H100", "B200"])
    found = run(on=mixed)
    assert [found.says("profile", gpu=gpu) for gpu in range(3)] == [
        ("pass", None),
        ("n/a", "rule-forbids"),
        ("n/a", "architecture-unsupported"),
    ]
    assert found.says("gpu_can_be_profiled", gpu=1) == ("fail", "no-usable-toolkit")
    assert found.says("default_cuda", gpu=1) == ("warn", "default-cannot-profile")
    assert found.says("kernel", gpu=1) == ("pass", None) and len(mixed.log("profiles")) == 1
    assert sorted(mixed.log("launches")) == ["GPU-0", "GPU-1"]
    tried = run("--probe-unsupported", on=mixed).one("profile", gpu=1)
    assert (tried["status"], tried["evidence"]["unsupported"]) == ("pass", "site rule: Hopper needs 12.6")


def test_the_catalogue_offers_a_toolkit_on_a_gpu_where_it_only_may_not_profile(run, stack, place):
    run("--store", place / "store", on=Machine(place / "mixed", ["A100", "H100"]))
    page = modproof("docs", "--site", stack.site(), "--store", place / "store", "--sections", "catalogue")
    (row,) = [line for line in page.stdout.splitlines() if f"module load {CUDA}" in line]
    assert "A100" in row and "H100" in row


def test_gpus_that_are_not_ours_are_not_used(run, place):
    four = Machine(place / "four", ["A100"] * 4)
    four.set(1, processes=1)
    four.on_entry("env SLURM_JOB_ID=7 SLURMD_NODENAME=n1 SLURM_JOB_GPUS=2 sleep 60 &")
    found = run(on=four, env={"CUDA_VISIBLE_DEVICES": "0,1,2"})
    assert [found.says("kernel", gpu=gpu) for gpu in range(4)] == [
        ("pass", None),
        *[("error", "gpu-busy")] * 2,
        ("n/a", "gpu-untested"),
    ]
    assert (found["exit"], four.log("launches")) == (3, ["GPU-0"])
    assert run("--probe-busy", on=four)["exit"] == 0


def test_nothing_is_launched_beside_another_profiler(run, machine):
    machine.on_entry(f"{shutil.copy('/bin/sleep', machine.top / 'ncu')} 60 &")
    assert run().faults == {CUDA: "error gpu-busy"}
    assert machine.log("launches") == []


def test_a_job_that_starts_between_run_and_profile_is_seen(run, machine):
    state = machine.state
    (state / "0.processes").symlink_to("launches")
    # The first launch writes a GPU's name there, which must read as one process.
    machine.on_entry(f"(until [ -s {state}/launches ]; do sleep 0.001; done; echo 1 >{state}/launches) &")
    found = run()
    assert (found.says("kernel"), found.says("profile")) == (("pass", None), ("error", "gpu-busy"))
    assert machine.log("profiles") == []


def test_mig_is_probed_through_an_instance(run, place):
    two = Machine(place / "two", ["A100"] * 2)
    two.set(0, mig=1, instances=1)
    two.set(1, mig=1)
    found = run(on=two)
    assert (found.faults, two.log("launches")) == ({}, ["MIG-0"])
    assert found.says("profile", gpu=1) == ("n/a", "gpu-untested")


def test_a_lock_that_shuts_users_out(run, machine):
    lock = put(machine.top / "tmp/nsight-compute-lock", mode=0o600)
    assert run().faults == {None: "fail lock-blocked"}
    lock.chmod(0o666)
    (machine.top / "tmp/nvidia").mkdir(mode=0o755)
    assert run().faults == {None: "warn lock-blocked"}


def test_ssh_into_ones_own_job_tests_the_gpus_that_it_was_given(run, place):
    two = Machine(place / "two", ["A100"] * 2)
    scontrol = put(place / "bin/scontrol", "#!/bin/sh\nexit 1\n", 0o755)
    adopted = {"SLURM_JOB_ID": "7", "PATH": f"{scontrol.parent}:/usr/sbin:/usr/bin:/sbin:/bin"}
    assert (run(on=two, env=adopted).faults, two.log("launches")) == ({}, [])

    two.set(0, lost=1)
    # As under a device cgroup, the mode allows what the kernel refuses.
    two.on_entry("mount --bind -o ro /dev/nvidia0 /dev/nvidia0")
    found = run(on=two, env=adopted)
    assert [found.says("profile", gpu=gpu) for gpu in (0, 1)] == [("n/a", "gpu-untested"), ("pass", None)]
    assert two.log("launches") == ["GPU-1"]
