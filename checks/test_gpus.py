"""The GPUs that should be there are there, with a driver and device files that users can use."""

from __future__ import annotations

from typing import Any

from modproof.base.text import counted, some
from modproof.config.inventory import model_matches
from modproof.engine.outcome import blocked, error, fail, known, not_applicable, warn
from modproof.results.model import Key
from modproof.survey.gpus import GpuFacts
from modproof.survey.survey import Survey
from modproof.system.workers import Unknown


def test_gpus(survey: Survey, evidence: dict[str, Any]) -> None:
    known(survey.gpus.bus)
    cards, expected = survey.gpus.cards, survey.plan.expected.gpus
    if not cards and not any((expected or {}).values()):
        not_applicable("no-gpu", "no NVIDIA GPU")
    if untested := {str(card.index): card.untested for card in cards if card.untested}:
        evidence["untested"] = untested
    surplus = _judge_count(cards, expected) if expected is not None else []
    if lost := [card.bus.pci for card in cards if not card.device and not card.untested]:
        message = f"the driver does not show the GPU at {some(lost)}"
        fail("gpu-missing", message, because=[Key("driver"), Key("device_files")])
    if surplus:
        warn(
            "gpu-unexpected",
            f"the site file does not list {some([card.model or card.bus.pci for card in surplus])}",
        )


def test_driver(survey: Survey, evidence: dict[str, Any]) -> None:
    bus, driver = known(survey.gpus.bus), survey.gpus.driver
    cards = _tested(survey)
    if isinstance(driver, Unknown) and driver.cause == "timeout":
        error("driver-hangs", "the driver did not answer in time")
    driver = known(driver)
    evidence.update(kernel=bus.kernel_driver, library=driver.version)
    if not bus.kernel_driver and not driver.version:
        holder = next((f"; {card.bus.driver} holds the GPU" for card in cards if card.bus.driver), "")
        fail("driver-not-loaded", f"the nvidia kernel module is not loaded{holder}")
    if driver.mismatch or (driver.version and bus.kernel_driver and driver.version != bus.kernel_driver):
        fail(
            "driver-mismatch",
            f"the running driver is {bus.kernel_driver}, and its library is {driver.version or 'another'}",
        )
    if driver.error:
        because = [] if "Not Found" in driver.error else [Key("device_files")]
        fail("driver-not-loaded", f"NVML says: {driver.error}", because=because)
    if waiting := [str(card.index) for card in cards if card.device and not card.device.fabric_ready]:
        fail("fabric-not-ready", f"the fabric is not ready for GPU {','.join(waiting)}")


def test_device_files(survey: Survey) -> None:
    bus, cards = known(survey.gpus.bus), _tested(survey)
    if not survey.gpus.driver_version:
        blocked("there is no driver", Key("driver"))
    own = {
        f"/dev/nvidia{card.bus.minor}": card.bus.device_file for card in cards if card.bus.minor is not None
    }
    if denied := [*bus.denied_files, *(path for path, state in own.items() if state == "denied")]:
        fail("device-files-denied", f"{survey.plan.account.name} may not open {some(denied)}")
    if missing := [*bus.missing_files, *(path for path, state in own.items() if state == "missing")]:
        if bus.files_made_on_demand:
            warn(
                "device-files-missing", f"{some(missing)} appeared only on first use, too late for containers"
            )
        fail("device-files-missing", f"{some(missing)} does not exist")


def _tested(survey: Survey) -> list[GpuFacts]:
    cards = survey.gpus.cards
    if not cards:
        not_applicable("no-gpu", "no NVIDIA GPU")
    if not (tested := [card for card in cards if card.device or not card.untested]):
        not_applicable("gpu-untested", cards[0].untested)
    return tested


def _judge_count(cards: list[GpuFacts], expected: dict[str, int]) -> list[GpuFacts]:
    """Gives the GPUs left over. One whose model cannot be seen may be any."""
    left = sorted(cards, key=lambda card: card.model is None)
    for model, count in sorted(expected.items(), key=lambda each: -len(each[0])):
        found = [card for card in left if card.model is None or model_matches(model, card.model)][:count]
        if len(found) < count:
            fail("gpu-missing", f"{counted(len(found), model)} on the bus, and the site file expects {count}")
        left = [card for card in left if card not in found]
    return left
