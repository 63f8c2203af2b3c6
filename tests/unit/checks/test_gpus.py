import pytest
from lab.facts import BLOCKED, DRIVER, UNKNOWN, gpu, gpus, judge, plan, probe

from checks import test_gpus as checks
from modproof.observe.nvidia.bus import Bus, DeviceFile
from modproof.observe.nvidia.nvml import Driver, MigDevice
from modproof.schedulers.slurm_nodes import Gres
from modproof.survey.in_slurm import InSlurm
from modproof.system.workers import Unknown

ALL = [checks.test_gpus, checks.test_driver, checks.test_device_files]
PASSED_THROUGH = gpu(1, shown=False, why_untested="passed to a virtual machine")


@pytest.mark.parametrize("check", ALL)
def test_a_healthy_node_a_cpu_node_and_a_bus_that_was_not_seen(check):
    assert judge(check, gpus=gpus(gpu(), PASSED_THROUGH)).says == "pass"
    assert judge(check, gpus=gpus()).says == "n/a no-gpu"
    assert judge(check, gpus=gpus(bus=UNKNOWN)).says == "error timeout"


@pytest.mark.parametrize("check", [checks.test_driver, checks.test_device_files])
def test_gpus_that_are_hidden_on_purpose_need_no_driver(check):
    assert judge(check, gpus=gpus(PASSED_THROUGH, bus=Bus(), driver=Driver())).says == "n/a gpu-untested"


@pytest.mark.parametrize(
    ("cards", "expected", "says"),
    [
        ([gpu()], "{A100: 1}", "pass"),
        ([], "{A100: 0}", "n/a no-gpu"),
        ([], "{A100: 1}", "fail gpu-missing"),
        ([gpu()], "{A100: 2}", "fail gpu-missing"),
        ([gpu(), gpu(1)], "{A100: 1}", "warn gpu-unexpected"),
        ([gpu()], "{H100: 1}", "fail gpu-missing, warn gpu-unexpected"),
    ],
)
def test_the_gpus_are_counted_against_the_site_file(cards, expected, says):
    assert judge(checks.test_gpus, gpus=gpus(*cards), plan=plan(node=f"{{gpus: {expected}}}")).says == says


def with_instances(count):
    return gpu(mig=True, mig_devices=tuple(MigDevice(f"MIG-{number}", 0) for number in range(count)))


@pytest.mark.parametrize(
    ("node", "gres", "says"),
    [
        (gpus(gpu()), "gpu:A100:1(S:0)", "pass"),
        (gpus(gpu(), gpu(1)), "gpu:1", "pass"),
        (gpus(gpu()), "gpu:A100:2,shard:16", "fail gpu-missing"),
        (gpus(), "gpu:1", "fail gpu-missing"),
        (gpus(), "(null)", "n/a no-gpu"),
        (gpus(bus=Bus(has_other_gpus=True)), "gpu:mi250:8", "n/a no-gpu"),
        (gpus(with_instances(7), gpu(1)), "gpu:1g.10gb:7,gpu:a100:1", "pass"),
        (gpus(with_instances(7)), "gpu:7", "pass"),
        (gpus(gpu()), "gpu:1g.10gb:7", "fail gpu-missing"),
        (gpus(with_instances(7), PASSED_THROUGH), "gpu:1g.10gb:14", "pass"),
    ],
)
def test_with_no_site_file_the_gpus_are_counted_against_gres(node, gres, says):
    assert judge(checks.test_gpus, gpus=node, in_slurm=InSlurm(Gres.parse(gres))).says == says


def test_the_store_counts_too_and_the_site_file_outranks_both():
    found = judge(checks.test_gpus, gpus=gpus(gpu()), in_slurm=InSlurm(Gres(1)), plan=plan(gpus_last_seen=2))
    assert found.message == "1 GPU on the bus, and the store last saw 2"
    assert found.evidence == {"expected": {"gres": 1, "store": 2}, "missing_gpus": 1}
    listed = plan(node="{gpus: {A100: 1}}", gpus_last_seen=2)
    assert judge(checks.test_gpus, gpus=gpus(gpu()), in_slurm=InSlurm(Gres(2)), plan=listed).says == "pass"


def test_a_gpu_that_the_driver_lost_is_missing():
    found = judge(checks.test_gpus, gpus=gpus(gpu(shown=False), PASSED_THROUGH))
    assert (found.says, found.because) == ("fail gpu-missing", ["driver", "device_files"])
    assert found.evidence == {
        "untested": {"1": "passed to a virtual machine"},
        "lost": [gpu().bus.pci],
        "missing_gpus": 1,
    }


@pytest.mark.parametrize(
    ("driver", "says", "because"),
    [
        (UNKNOWN, "error driver-hangs", []),
        (Unknown("check-crashed", "it crashed"), "error check-crashed", []),
        (Driver("570.1"), "fail driver-mismatch", []),
        (Driver(error="Version Mismatch", mismatch=True), "fail driver-mismatch", []),
        (Driver(error="Insufficient Permissions"), "fail driver-not-loaded", ["device_files"]),
        (Driver(error="Library Not Found", library_missing=True), "fail driver-not-loaded", []),
    ],
)
def test_a_library_that_does_not_answer_or_match(driver, says, because):
    found = judge(checks.test_driver, gpus=gpus(gpu(), driver=driver))
    assert (found.says, found.because) == (says, because)


def test_without_the_kernel_module_the_other_driver_is_named():
    node = gpus(gpu(shown=False, bus={"driver": "nouveau"}), bus=Bus(), driver=Driver())
    found = judge(checks.test_driver, gpus=node)
    assert found.says == "fail driver-not-loaded" and "nouveau holds the GPU" in found.message
    files = judge(checks.test_device_files, gpus=node)
    assert (files.says, files.because) == (BLOCKED, ["driver"])


def test_a_mismatch_hides_no_fabric_problem():
    waiting = gpu(fabric_ready=False)
    found = judge(checks.test_driver, gpus=gpus(waiting, driver=Driver("570.1")), awaiting_fabric=[waiting])
    assert found.says == "fail driver-mismatch, fail fabric-not-ready"
    assert found.evidence == {"kernel": DRIVER, "library": "570.1"}


@pytest.mark.parametrize(
    ("own_file", "shared_files", "says"),
    [
        (DeviceFile.DENIED, {}, "fail device-files-denied"),
        (DeviceFile.MISSING, {}, "fail device-files-missing"),
        (DeviceFile.MISSING, {"files_made_on_demand": True}, "warn device-files-missing"),
        (DeviceFile.PRESENT, {"denied_files": ("/dev/nvidiactl",)}, "fail device-files-denied"),
        (
            DeviceFile.DENIED,
            {"missing_files": ("/dev/nvidia-uvm",)},
            "fail device-files-denied, fail device-files-missing",
        ),
    ],
)
def test_device_files_that_users_cannot_open(own_file, shared_files, says):
    node = gpus(gpu(bus={"device_file": own_file}), bus=Bus(kernel_driver=DRIVER, **shared_files))
    assert judge(checks.test_device_files, gpus=node).says == says


@pytest.mark.parametrize(
    ("expected", "says"),
    [
        ("580", "pass"),
        ("580.178.4", "pass"),
        ("58", "fail driver-unexpected"),
        ("580.95", "fail driver-unexpected"),
    ],
)
def test_the_driver_is_the_one_that_the_site_file_names(expected, says):
    named = plan(f"nodes: {{n1: {{driver: {expected}}}}}")
    assert judge(checks.test_driver, gpus=gpus(gpu()), plan=named).says == says


@pytest.mark.parametrize(
    ("cards", "listed", "gres", "last_seen", "is_alone"),
    [
        ([gpu()], "{A100: 2}", None, 0, True),
        ([gpu()], "{A100: 2}", Gres(1), 1, True),
        ([gpu()], "{A100-40GB-SXM: 1}", Gres(2), 0, True),
        ([gpu()], "{A100: 2}", Gres(2), 0, False),
        ([gpu()], "{A100: 2}", None, 2, False),
        ([gpu(shown=False)], "{A100: 2}", None, 0, False),
    ],
)
def test_a_missing_gpu_is_based_on_the_site_file_alone_unless_something_confirms_it(
    cards, listed, gres, last_seen, is_alone
):
    site = plan(node=f"{{gpus: {listed}}}", gpus_last_seen=last_seen)
    found = judge(checks.test_gpus, gpus=gpus(*cards), in_slurm=InSlurm(gres), plan=site)
    assert found.says.startswith("fail gpu-missing") and ("site_file_alone" in found.evidence) == is_alone


def test_a_node_with_enough_gpus_of_another_model_points_at_the_site_file():
    found = judge(checks.test_gpus, gpus=gpus(gpu()), plan=plan(node="{gpus: {H100: 1}}"))
    assert found.problems[0].remedy.startswith("correct the site file")


def test_it_says_when_slurm_could_not_be_asked():
    assert "not_ruled_out" in judge(checks.test_gpus, gpus=gpus(gpu()), in_slurm=UNKNOWN).evidence
    unused = judge(checks.test_gpus, gpus=gpus(gpu()), in_slurm=InSlurm(found_no_cluster=True))
    assert unused.evidence == {"slurm_not_asked": True}


def test_the_fabric_state_that_the_driver_reports_for_a_busy_gpu_drains_nothing():
    waiting = gpu(fabric_ready=False)
    not_run = probe(gpu=waiting, run=Unknown("gpu-busy", "in use"))
    found = judge(checks.test_driver, gpus=gpus(waiting), awaiting_fabric=[waiting], probes=[not_run])
    assert found.says == "pass" and "fabric" in found.evidence["not_ruled_out"]
