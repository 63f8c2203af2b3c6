"""Builds the evidence about a command that a check ran: how to type it again, and what it printed."""

from __future__ import annotations

import os
import shlex

from modproof.base.resources import data_folder
from modproof.system.process import Completed
from modproof.system.workers import Unknown

_PROBE_SOURCES = ("kernel.cu", "launch_ptx.py")
_MAX_OUTPUT = 1500


def as_typed(*runs: Completed | Unknown | None) -> list[str]:
    """Returns a command line for each command that was run."""
    return [shlex.join(map(_permanent_path, run.args)) for run in runs if isinstance(run, Completed)]


def end_of_output(done: Completed) -> str:
    """Returns the last part of what a command printed."""
    return done.output.strip()[-_MAX_OUTPUT:]


def _permanent_path(word: str) -> str:
    """Replaces the path of a probe's file with a path that is still usable after the run."""
    name = os.path.basename(word)
    if name in _PROBE_SOURCES:
        return str(data_folder("checks/probe") / name)
    return "./probe" if name == "probe" else word
