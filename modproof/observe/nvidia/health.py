"""Asks the driver about the health of each GPU. Call it only in a worker, like nvml.py."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from modproof.observe.nvidia.nvml import ask, handles_by_address

# NVML's numbers. Older bindings have no names for them.
_RECOVERY_ACTION_FIELD = 230
_UNCORRECTED_ERRORS = 1
_SINCE_THE_LAST_RESET = 0


@dataclass(frozen=True)
class Health:
    """The health of one GPU. A value is None if the GPU or its driver does not report it."""

    recovery_action: int | None = None  # 0 if none is needed.
    repair_pending: bool | None = None  # The next reset will take a bad row or page of memory out of use.
    repair_failed: bool | None = None
    uncorrected_errors: int | None = None


def observe_health() -> dict[str, Health]:
    """Returns the health of each GPU, by PCI address."""
    return {address: _health(handle) for address, handle in handles_by_address().items()}


def _health(handle: Any) -> Health:
    pending: bool | None = None
    failed: bool | None = None
    if rows := ask("nvmlDeviceGetRemappedRows", handle):
        pending, failed = bool(rows[2]), bool(rows[3])
    elif (pages := ask("nvmlDeviceGetRetiredPagesPendingStatus", handle)) is not None:  # Before Ampere.
        pending = bool(pages)
    errors = ask("nvmlDeviceGetTotalEccErrors", handle, _UNCORRECTED_ERRORS, _SINCE_THE_LAST_RESET)
    return Health(_recovery_action(handle), pending, failed, errors)


def _recovery_action(handle: Any) -> int | None:
    fields = ask("nvmlDeviceGetFieldValues", handle, [_RECOVERY_ACTION_FIELD])
    if not fields or fields[0].nvmlReturn != 0:
        return None
    return int(fields[0].value.uiVal)
