"""The Xid errors that NVIDIA's driver has written to this boot's kernel log."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

_LOG = "/dev/kmsg"
_RECORD_SIZE = 8192  # A smaller read fails on the longest record.
# Priority, sequence number and more, then the text. A priority below 8 is the kernel's own.
_XID = re.compile(r"(?m)^[0-7],[^;\n]*;NVRM: Xid \(PCI:([0-9a-fA-F:]+)(?:\.0)?[^)\n]*\): ([0-9]{1,4})\b")


@dataclass(frozen=True)
class KernelLog:
    """The Xids of each GPU by PCI address, each once, or why the log could not be read."""

    xids: dict[str, tuple[int, ...]] = field(default_factory=dict)
    is_whole: bool = True  # False if its oldest records have been overwritten or cleared.
    problem: str = ""


def observe_kernel_log() -> KernelLog:
    """Reads the log without changing it. Most systems allow only root to."""
    try:
        return parse_kernel_log(_read_records().decode("utf-8", "replace"))
    except OSError as error:
        return KernelLog(problem=f"{_LOG}: {error.strerror}")


def parse_kernel_log(text: str) -> KernelLog:
    """Finds the Xids in records of the form that /dev/kmsg gives."""
    first = re.match(r"[0-9]+,([0-9]+),", text)
    if not first:
        return KernelLog(problem=f"{_LOG} holds no record")
    xids: dict[str, dict[int, None]] = defaultdict(dict)
    for address, number in _XID.findall(text):
        xids[f"{address.lower()}.0"][int(number)] = None
    return KernelLog({address: tuple(numbers) for address, numbers in xids.items()}, first[1] == "0")


def _read_records() -> bytes:
    records = []
    log = os.open(_LOG, os.O_RDONLY | os.O_NONBLOCK)
    try:
        while True:
            try:
                record = os.read(log, _RECORD_SIZE)
            except BrokenPipeError:  # The record was overwritten meanwhile. The next read goes on.
                continue
            except BlockingIOError:
                break
            if not record:
                break
            records.append(record)
    finally:
        os.close(log)
    return b"".join(records)
