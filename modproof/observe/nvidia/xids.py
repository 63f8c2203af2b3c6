"""Reads the Xid errors that NVIDIA's driver has written to the kernel log since the last boot."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

_LOG = "/dev/kmsg"
_RECORD_SIZE = 8192  # A smaller read fails on the longest record.
# A record has a priority, a sequence number, more fields and the text. Only the kernel writes priorities 0-7.
_DRIVERS_RECORD = re.compile(r"(?m)^[0-7],[^;\n]*;NVRM: (.*)")
_XID = re.compile(r"Xid \(PCI:([0-9a-fA-F:]+)(?:\.0)?[^)]*\): ([0-9]{1,4})\b")
_DRIVER_LOADED = "loading NVIDIA "
RECOVERY_XID = 154
# The end of the text of Xid 154, as in "changed from 0x0 (None) to 0x1 (GPU Reset Required)".
_NEW_ACTION = re.compile(r" to 0x([0-9a-f]{1,8}) \([^()]*\)\s*$")


@dataclass(frozen=True)
class KernelLog:
    """The Xids of each GPU by PCI address, each once, or why the log could not be read."""

    xids: dict[str, tuple[int, ...]] = field(default_factory=dict)
    is_complete: bool = True  # False if its oldest records have been overwritten or cleared.
    problem: str = ""
    # The Xids that have not occurred again since the driver was last loaded.
    before_reload: dict[str, tuple[int, ...]] = field(default_factory=dict)
    # The last recovery action that the driver requested for each GPU.
    recovery_actions: dict[str, int] = field(default_factory=dict)


def observe_kernel_log() -> KernelLog:
    """Reads the kernel log without changing it. On most systems, only root may read it."""
    try:
        return parse_kernel_log(_read_records().decode("utf-8", "replace"))
    except OSError as error:
        return KernelLog(problem=f"{_LOG}: {error.strerror}")


def parse_kernel_log(text: str) -> KernelLog:
    """Finds the Xids in records of the form that /dev/kmsg gives."""
    first = re.match(r"[0-9]+,([0-9]+),", text)
    if not first:
        return KernelLog(problem=f"{_LOG} holds no record")
    loads = 0
    # For each GPU and Xid: how often the driver had been loaded when the Xid last occurred.
    last_seen: dict[str, dict[int, int]] = defaultdict(dict)
    actions = {}
    for record in _DRIVERS_RECORD.findall(text):
        if record.startswith(_DRIVER_LOADED):
            loads += 1
        elif found := _XID.match(record):
            address, xid = f"{found[1].lower()}.0", int(found[2])
            last_seen[address][xid] = loads
            if xid == RECOVERY_XID and (action := _NEW_ACTION.search(record)):
                actions[address] = int(action[1], 16)

    xids, before_reload = {}, {}
    for address, seen in last_seen.items():
        xids[address] = tuple(seen)
        if older := tuple(xid for xid in seen if seen[xid] < loads):
            before_reload[address] = older
    return KernelLog(xids, is_complete=first[1] == "0", before_reload=before_reload, recovery_actions=actions)


def _read_records() -> bytes:
    records = []
    log = os.open(_LOG, os.O_RDONLY | os.O_NONBLOCK)
    try:
        while True:
            try:
                record = os.read(log, _RECORD_SIZE)
            except BrokenPipeError:  # The record was overwritten meanwhile. The next read continues.
                continue
            except BlockingIOError:
                break
            if not record:
                break
            records.append(record)
    finally:
        os.close(log)
    return b"".join(records)
