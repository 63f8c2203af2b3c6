"""The options that let a run drain and resume nodes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from modproof.results.causes import Cause


@dataclass(frozen=True)
class Orders:
    """What the admin allows to be done in Slurm."""

    drain: bool = False
    drain_on: tuple[Cause, ...] = ()  # Profiling causes that also drain a node.
    max_percent: float = 25.0  # If more of the nodes would be drained, none is.
    resume: bool = False
    resume_matching: re.Pattern[str] | None = None  # Reasons of others that may be resumed too.
    resume_rebooted: bool = False  # Nodes that Slurm itself left down may be resumed too.
    dry_run: bool = False
    by_the_node: bool = False  # A node judges itself, and cannot see whether all others do the same.
