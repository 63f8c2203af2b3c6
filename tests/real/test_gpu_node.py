"""The GPUs, the driver and the device files, as they go wrong after a reboot."""

import shutil

import pytest
from lab import put
from lab.machines import Machine


@pytest.fixture
def two(place):
    return Machine(place / "two", ["H100", "H100"])


@pytest.fixture
def run(stack, two):
    stack.add("App/1")

    def check(*args, **expected):
        site = {"nodes": {"n1": expected}, "login_shells": []}
        return stack.check("App/*", "--node-name", "n1", *args, site=site, inside=two.enter)

    return check


def test_gpus_are_counted_against_the_site_file(run, stack):
    assert run(gpus={"H100": 2}).faults == {}
    assert run(gpus={"H100": 4}).one("gpus")["message"] == "2 H100s on the bus, and the site file expects 4"
    assert run(gpus={"H100": 1}).faults == {None: "warn gpu-unexpected"}
    assert stack.check("--node-name", "n1", site={"nodes": {"n1": {"gpus": {"H100": 1}}}}).faults == {
        None: "fail gpu-missing"
    }


def test_a_gpu_that_the_driver_lost_is_missing_and_one_given_to_a_vm_is_not(run, two):
    two.set(1, lost=1)
    assert run().faults == {None: "fail gpu-missing"}
    (two.slot(1) / "driver").unlink()
    (two.slot(1) / "driver").symlink_to("../vfio-pci")
    found = run(gpus={"H100": 2})
    assert (found.faults, found.says("profile", gpu=1)) == ({}, ("n/a", "gpu-untested"))


def test_a_gpu_that_a_cgroup_hides_is_untested(run, two):
    two.set(1, lost=1)
    # As under a device cgroup, the mode allows what the kernel refuses.
    two.on_entry("mount --bind -o ro /dev/nvidia1 /dev/nvidia1")
    found = run(gpus={"H100": 2})
    assert (found.faults, found.one("profile", gpu=1)["message"]) == ({}, "the GPU is hidden from this job")


def test_driver_faults_are_one_finding_each(run, two):
    two.set(0, fabric=2)
    assert run().faults == {None: "fail fabric-not-ready"}
    two.set(nvml_error=18)
    assert run().faults == {None: "fail driver-mismatch"}
    two.set(hang=1)
    assert run("--timeout", "2").faults == {None: "error driver-hangs"}
    shutil.rmtree(two.top / "proc/nvidia")
    for device in (two.top / "dev").iterdir():
        device.unlink()
    assert run().faults == {None: "fail driver-not-loaded"}


def test_device_files(run, two):
    (two.top / "dev/nvidia-uvm").unlink()
    assert run().faults == {None: "fail device-files-missing"}
    (two.top / "dev/nvidia1").chmod(0o660)
    assert run().faults == {None: "fail device-files-denied"}


def test_a_gpu_node_with_no_toolkit_fails(stack, two):
    stack.add("App/1")
    assert stack.check(inside=two.enter).faults == {None: "fail no-usable-toolkit"}


def test_cpu_sampling_is_a_fault_only_against_a_policy(run, two):
    level = put(two.top / "paranoid", "4\n")
    two.on_entry(f"mount --bind {level} /proc/sys/kernel/perf_event_paranoid")
    found = run()
    assert (found.faults, found.one("cpu_sampling")["evidence"]["cpu_sampling"]) == ({}, False)
    assert run(cpu_sampling="open").faults == {None: "fail cpu-profiling-restricted"}
    level.write_text("2\n")
    assert run(cpu_sampling="open", cpu_counters="closed").says("cpu_sampling") == ("pass", None)
    assert run(cpu_sampling="closed").faults == {None: "fail cpu-profiling-open-against-policy"}
