"""The driver knows of nothing wrong with each GPU. What cannot be read is neither a pass nor a fault."""

from __future__ import annotations

from typing import Any, NoReturn

from modproof.engine.outcome import Problems, known, not_applicable, require_gpu
from modproof.observe.nvidia.health import Health
from modproof.observe.nvidia.xids import KernelLog
from modproof.results.check_ids import Check
from modproof.results.model import Key
from modproof.survey.gpus import GpuFacts
from modproof.system.workers import Unknown

# NVML's recovery actions after which no job should start.
_GRAVE_ACTIONS = {1: "a reset", 2: "a reboot", 4: "draining and a reset", 6: "a bus reset", 7: "a reboot"}
_OTHER_ACTIONS = {3: "draining of its peer-to-peer traffic", 5: "recovery of its IMEX domain"}
# The Xids that DCGM takes for a fault of the GPU. Most others come from an application's own mistake.
_GRAVE_XIDS = (48, 64, 74, 79, 95, 119, 120, 140)
_MEMORY_XIDS = (48, 95, 140)


def test_gpu_recovery(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, problems: Problems) -> None:
    """The driver asks for no reset or reboot."""
    action = _health_of(gpu, gpu_health).recovery_action
    if action is None:
        _end_as_unread("the recovery action (the driver does not give it)")
    if action in _GRAVE_ACTIONS:
        problems.fail("gpu-needs-reset", f"the driver asks for {_GRAVE_ACTIONS[action]}")
    elif action:
        wish = _OTHER_ACTIONS.get(action, f"recovery action {action}")
        problems.warn("gpu-needs-reset", f"the driver asks for {wish}")


def test_gpu_remapping(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, problems: Problems) -> None:
    """Every bad row or page of the GPU's memory has been taken out of use, however many there were."""
    health = _health_of(gpu, gpu_health)
    if health.repair_pending is None:
        _end_as_unread("row remapping (the GPU does not report it)")
    if health.repair_failed:
        problems.fail("gpu-memory-failed", "a bad row of its memory could not be remapped")
    if health.repair_pending:
        problems.fail("gpu-needs-reset", "bad memory stays in use until a reset")


def test_gpu_ecc(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, problems: Problems) -> None:
    """The GPU's memory has had no uncorrected error since the last reset."""
    errors = _health_of(gpu, gpu_health).uncorrected_errors
    if errors is None:
        _end_as_unread("ECC errors (ECC is off or absent)")
    if errors:
        problems.warn("gpu-ecc-errors", f"uncorrected ECC errors since the last reset: {errors}")


def test_gpu_xids(
    gpu: GpuFacts,
    gpu_health: dict[str, Health] | Unknown,
    kernel_log: KernelLog | Unknown,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """This boot's kernel log has no Xid that points at the GPU itself."""
    health, log = _health_of(gpu, gpu_health), known(kernel_log)
    if log.problem:
        _end_as_unread(f"Xids ({log.problem})")
    xids = log.xids.get(gpu.bus.pci, ())
    if xids:
        evidence["xids"] = xids
    grave = [xid for xid in xids if xid in _GRAVE_XIDS]
    if not grave:
        if not log.is_whole:
            _end_as_unread("Xids (the start of the kernel log is gone)")
        return

    # A reset leaves the log as it is, and clears the recovery action and the count of ECC errors.
    message = f"the kernel log has Xid {', '.join(map(str, grave))}"
    memory_is_still_bad = health.uncorrected_errors and any(xid in _MEMORY_XIDS for xid in grave)
    if health.recovery_action in _GRAVE_ACTIONS or memory_is_still_bad:
        problems.fail("xid-error", message, because=[Key(Check.GPU_RECOVERY, gpu=gpu.index)])
    else:
        problems.warn("xid-error", f"{message}; the GPU may have been reset since")


def _health_of(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown) -> Health:
    require_gpu(gpu)
    return known(gpu_health).get(gpu.bus.pci, Health())


def _end_as_unread(what: str) -> NoReturn:
    not_applicable("health-unread", what)
