"""The GPUs that should be there are there, with a driver and device files that users can use."""

from __future__ import annotations

from typing import Any

from modproof.base.text import some
from modproof.config.expectations import driver_breaches, gpu_breaches
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, blocked, end_with_error, end_with_failure, known, not_applicable
from modproof.observe.nvidia.bus import DeviceFile
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.model import Key
from modproof.survey.gpus import GpuFacts, NodeGpus
from modproof.system.workers import Unknown


def test_gpus(gpus: NodeGpus, plan: Plan, problems: Problems, evidence: dict[str, Any]) -> None:
    """The PCI bus, the driver and the site file agree on the node's GPUs."""
    known(gpus.bus)  # Ends the check if the bus could not be read.
    expected_counts = plan.expected.gpus or {}
    if not gpus.all and not any(expected_counts.values()):
        not_applicable("no-gpu", "no NVIDIA GPU")

    untested = {str(gpu.index): gpu.why_untested for gpu in gpus.all if gpu.why_untested}
    if untested:
        evidence[Evidence.UNTESTED] = untested

    problems.add_breaches(gpu_breaches(plan.expected, [gpu.record() for gpu in gpus.all]))
    lost = [gpu.bus.pci for gpu in gpus.all if not gpu.device and not gpu.why_untested]
    if lost:
        evidence["lost"] = lost
        message = f"the driver does not show the GPU at {some(lost)}"
        problems.fail("gpu-missing", message, because=[Key(Check.DRIVER), Key(Check.DEVICE_FILES)])


def test_driver(gpus: NodeGpus, plan: Plan, problems: Problems, evidence: dict[str, Any]) -> None:
    """The expected kernel module is loaded, its library matches and answers, and any fabric is up."""
    bus = known(gpus.bus)
    in_question = _gpus_that_should_work(gpus)
    if isinstance(gpus.driver, Unknown) and gpus.driver.cause == "timeout":
        end_with_error("driver-hangs", "the driver did not answer in time")
    driver = known(gpus.driver)
    evidence.update(kernel=bus.kernel_driver, library=driver.version)

    if not bus.kernel_driver and not driver.version:
        message = "the nvidia kernel module is not loaded"
        other_drivers = [gpu.bus.driver for gpu in in_question if gpu.bus.driver]
        if other_drivers:
            message += f"; {other_drivers[0]} holds the GPU"
        end_with_failure("driver-not-loaded", message)

    problems.add_breaches(driver_breaches(plan.expected, gpus.driver_version))
    versions_differ = driver.version and bus.kernel_driver and driver.version != bus.kernel_driver
    if driver.mismatch or versions_differ:
        message = (
            f"the running driver is {bus.kernel_driver}, and its library is {driver.version or 'another'}"
        )
        problems.fail("driver-mismatch", message)
    elif driver.error:
        # NVML also fails when it cannot open the device files.
        because = [] if driver.library_missing else [Key(Check.DEVICE_FILES)]
        problems.fail("driver-not-loaded", f"NVML says: {driver.error}", because)

    waiting = [str(gpu.index) for gpu in in_question if gpu.device and not gpu.device.fabric_ready]
    if waiting:
        problems.fail("fabric-not-ready", f"the fabric is not ready for GPU {','.join(waiting)}")


def test_device_files(gpus: NodeGpus, plan: Plan, problems: Problems, evidence: dict[str, Any]) -> None:
    """The driver's files in /dev exist, and the checking user can open them."""
    bus = known(gpus.bus)
    in_question = _gpus_that_should_work(gpus)
    if not gpus.driver_version:
        blocked("there is no driver", Key(Check.DRIVER))

    denied = [*bus.denied_files, *_device_files(in_question, DeviceFile.DENIED)]
    if denied:
        evidence["denied"] = denied
        problems.fail("device-files-denied", f"{plan.account.name} may not open {some(denied)}")

    missing = [*bus.missing_files, *_device_files(in_question, DeviceFile.MISSING)]
    if missing:
        evidence["missing"] = missing
    if missing and bus.files_made_on_demand:
        problems.warn(
            "device-files-missing", f"{some(missing)} appeared only on first use, too late for containers"
        )
    elif missing:
        problems.fail("device-files-missing", f"{some(missing)} does not exist")


def _gpus_that_should_work(gpus: NodeGpus) -> list[GpuFacts]:
    """All but those that are hidden from the driver on purpose. Ends the check if there are none."""
    if not gpus.all:
        not_applicable("no-gpu", "no NVIDIA GPU")
    in_question = [gpu for gpu in gpus.all if gpu.device or not gpu.why_untested]
    if not in_question:
        not_applicable("gpu-untested", gpus.all[0].why_untested)
    return in_question


def _device_files(gpus: list[GpuFacts], state: DeviceFile) -> list[str]:
    return [
        f"/dev/nvidia{gpu.bus.minor}"
        for gpu in gpus
        if gpu.bus.minor is not None and gpu.bus.device_file is state
    ]
