"""Keeps one input from taking more memory than this process can have."""

from __future__ import annotations

import json
import os
import resource
from typing import Any

# How many bytes Python needs for each object, list and further value, by the JSON character that starts it.
_BYTES_FOR = {b"{": 192, b"[": 64, b",": 64}


class DoesNotFit(ValueError):
    """An input needs more memory than this process can use."""

    def __init__(self) -> None:
        super().__init__(
            f"its content does not fit in the {usable_memory() >> 20:,} MiB of memory that modproof can "
            "have here; raise 'ulimit -v', or use a larger machine"
        )


def usable_memory() -> int:
    """Returns the machine's memory in bytes, or the ulimit if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            limits.append(limit)
    return min(limits)


def parse_json_if_it_fits(text: bytes) -> Any:
    """Parses JSON, or raises DoesNotFit if the values would fill more than half of the memory.

    The values can need 40 times as much memory as the text.
    """
    estimate = 2 * len(text) + sum(text.count(mark) * size for mark, size in _BYTES_FOR.items())
    if estimate > usable_memory() // 2:
        raise DoesNotFit
    return json.loads(text)
