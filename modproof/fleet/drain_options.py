"""The options that let a run drain and resume nodes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from modproof.results.causes import Cause


@dataclass(frozen=True)
class DrainOptions:
    """What the admin allows to be done in Slurm."""

    drain: bool = False
    drain_on: tuple[Cause, ...] = ()  # Causes that only stop profiling, but for which a node is drained too.
    max_percent: float = 25.0  # If more of the nodes would be drained, none is.
    resume: bool = False
    # A node whose reason matches this may be resumed, even if modproof did not write that reason.
    resume_matching: re.Pattern[str] | None = None
    resume_rebooted: bool = False  # Nodes that Slurm itself left down may be resumed too.
    dry_run: bool = False
    # The node decides about itself, as in `check`. It cannot see whether all other nodes have the same fault.
    decided_on_the_node: bool = False
