"""Finds the GPUs that reach the host over NVLink-C2C and not over PCIe, as in GH200 and GB200.

Call it only in a worker, like nvml.py.
"""

from __future__ import annotations

from typing import Any

from modproof.observe.nvidia.nvml import ask, handles_by_address

# NVML's fields. The speed is that of one link, in MB/s.
_LINK_COUNT = 170
_LINK_SPEED = 172


def observe_c2c_rates() -> dict[str, float]:
    """Returns the total rate of each GPU's C2C links in one direction, in GB/s, by PCI address.

    The rate is 0 if it is not known. A GPU without such links is left out.
    """
    rates = {}
    for pci, handle in handles_by_address().items():
        if count := _field(handle, _LINK_COUNT):
            rates[pci] = sum(_field(handle, _LINK_SPEED, link) for link in range(count)) / 1000
    return rates


def _field(handle: Any, field: int, link: int = 0) -> int:
    values = ask("nvmlDeviceGetFieldValues", handle, [(field, link)])
    if not values or values[0].nvmlReturn != 0:
        return 0
    return int(values[0].value.uiVal)
