"""Finds out whether NVIDIA's Multi-Process Service (MPS) runs on this node."""

from __future__ import annotations

import glob
import os

from modproof.base.files import contents

_PROCESS_NAME = "nvidia-cuda-mps"  # The name of its control daemon and its server, cut to 15 characters.
_DEFAULT_PIPE = "/tmp/nvidia-mps/control"  # This shows the daemon even if /proc hides other users' processes.


def mps_is_running() -> bool:
    """Returns whether an MPS daemon runs. The driver lists no process for it until it starts a server."""
    if os.path.exists(_DEFAULT_PIPE):
        return True
    return any(contents(path).strip() == _PROCESS_NAME for path in glob.glob("/proc/[0-9]*/comm"))
