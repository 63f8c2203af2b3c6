"""The driver reports no problem with any GPU. A value that cannot be read is neither a pass nor a fault."""

from __future__ import annotations

from typing import Any, NoReturn

from modproof.engine.outcome import Problems, known, not_applicable, require_gpu
from modproof.observe.nvidia.health import Health
from modproof.observe.nvidia.xids import RECOVERY_XID, KernelLog
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.result import Key
from modproof.survey.gpus.devices import GpuFacts
from modproof.system.workers import Unknown

# NVML's recovery actions after which no job should start.
_SERIOUS_ACTIONS = {1: "a reset", 2: "a reboot", 4: "draining and a reset", 6: "a bus reset", 7: "a reboot"}
_OTHER_ACTIONS = {3: "draining of its peer-to-peer traffic", 5: "recovery of its IMEX domain"}
# The Xids that DCGM treats as a fault of the GPU. Most others come from a mistake in an application.
_SERIOUS_XIDS = (48, 64, 74, 79, 95, 119, 120, 140)
_MEMORY_XIDS = (48, 95, 140)
_COUNTED_MEMORY_XIDS = (48, 95)  # With Xid 140, the driver may be unable to count the error.


def test_gpu_recovery(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, problems: Problems) -> None:
    """The driver asks for no reset or reboot."""
    action = _health_of(gpu, gpu_health).recovery_action
    if action is None:
        _end_as_unread("the recovery action (the driver does not give it)")
    if action in _SERIOUS_ACTIONS:
        problems.fail(Cause.GPU_NEEDS_RESET, f"the driver asks for {_SERIOUS_ACTIONS[action]}")
    elif action:
        request = _OTHER_ACTIONS.get(action, f"recovery action {action}")
        problems.warn(Cause.GPU_NEEDS_RESET, f"the driver asks for {request}")


def test_gpu_remapping(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, problems: Problems) -> None:
    """Every bad row or page of the GPU's memory has been taken out of use, however many there were."""
    health = _health_of(gpu, gpu_health)
    if health.repair_pending is None:
        _end_as_unread("row remapping (the GPU does not report it)")
    if health.repair_failed:
        problems.fail(Cause.GPU_MEMORY_FAILED, "a bad row of its memory could not be remapped")
    if health.repair_pending:
        problems.fail(Cause.GPU_NEEDS_RESET, "bad memory stays in use until a reset")


def test_gpu_ecc(
    gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The GPU's memory has had no uncorrected error since the last reset."""
    errors = _health_of(gpu, gpu_health).uncorrected_errors
    if errors is None:
        _end_as_unread("ECC errors (ECC is off or absent)")
    if errors:
        evidence[Evidence.ECC_ERRORS] = errors
        problems.warn(Cause.GPU_ECC_ERRORS, f"uncorrected ECC errors since the last reset: {errors}")


def test_gpu_xids(
    gpu: GpuFacts,
    gpu_health: dict[str, Health] | Unknown,
    kernel_log: KernelLog | Unknown,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """This boot's kernel log has no Xid that shows a fault of the GPU, unless the GPU has recovered.

    The log is checked even if the driver hangs or has lost the GPU, because those faults can be the reason.
    """
    serious = [] if gpu.why_untested or isinstance(kernel_log, Unknown) else _serious_xids(gpu, kernel_log)
    if not serious:
        require_gpu(gpu)
    log = known(kernel_log)
    if log.problem:
        _end_as_unread(f"Xids ({log.problem})")
    if xids := log.xids.get(gpu.bus.pci):
        evidence["xids"] = xids
    if not serious:
        if not log.is_complete:
            _end_as_unread("Xids (the start of the kernel log is gone)")
        return

    message = f"the kernel log has Xid {', '.join(map(str, serious))}"
    parts = [f"Xid {xid}" for xid in serious]
    signs = [_sign_of_recovery(xid, gpu, gpu_health, log) for xid in serious]
    if all(signs):
        problems.warn(Cause.XID_ERROR, f"{message}; {signs[0]}", parts=parts)
    else:
        # If the driver gave no answer, gpu-recovery is an error, and an error must not hide this failure.
        asks_for_reset = _answer_about(gpu, gpu_health).recovery_action in _SERIOUS_ACTIONS
        because = [Key(Check.GPU_RECOVERY, gpu=gpu.index)] if asks_for_reset else []
        problems.fail(Cause.XID_ERROR, message, because, parts)


def _serious_xids(gpu: GpuFacts, log: KernelLog) -> list[int]:
    serious = [xid for xid in log.xids.get(gpu.bus.pci, ()) if xid in _SERIOUS_XIDS]
    if log.recovery_actions.get(gpu.bus.pci) in _SERIOUS_ACTIONS:
        serious.append(RECOVERY_XID)
    return serious


def _sign_of_recovery(
    xid: int, gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown, log: KernelLog
) -> str:
    """Describes the sign that the GPU has recovered from this Xid. Returns "" if there is none.

    A reset does not change the log, but it clears the recovery action and the count of ECC errors.
    """
    if not gpu.device or isinstance(gpu_health, Unknown):
        return ""
    health = _answer_about(gpu, gpu_health)
    if health.recovery_action in _SERIOUS_ACTIONS or (xid in _MEMORY_XIDS and health.uncorrected_errors):
        return ""
    if health.recovery_action is not None:
        return "the driver asks for no reset now"
    if xid in log.before_reload.get(gpu.bus.pci, ()):
        return "the driver has been loaded again since"
    if xid in _COUNTED_MEMORY_XIDS and health.uncorrected_errors == 0:
        return "a reset has cleared the count of ECC errors since"
    return ""


def _answer_about(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown) -> Health:
    """Returns what the driver reports about this GPU, or an empty `Health` if it did not answer."""
    if not gpu.device or isinstance(gpu_health, Unknown):
        return Health()
    return gpu_health.get(gpu.bus.pci, Health())


def _health_of(gpu: GpuFacts, gpu_health: dict[str, Health] | Unknown) -> Health:
    """Returns what the driver reports about this GPU, or ends the check if that cannot be known."""
    require_gpu(gpu)
    return known(gpu_health).get(gpu.bus.pci, Health())


def _end_as_unread(what: str) -> NoReturn:
    not_applicable(Cause.HEALTH_UNREAD, what)
