"""The rule that a profile works in the caller's own environment."""

from __future__ import annotations

import os

from modproof.config.expectations import why_counters_may_be_closed
from modproof.doctor.advice import command_to_reach_ncu
from modproof.doctor.environment import remove_from_library_path
from modproof.doctor.facts import OwnShell
from modproof.doctor.notes import Notes
from modproof.doctor.tools import suggest_another_ncu, suggest_another_toolkit
from modproof.engine.outcome import known
from modproof.observe.nvidia.counters import Counters
from modproof.observe.nvidia.gpu_messages import may_be_restricted, recognise
from modproof.observe.own_shell import OwnNcu
from modproof.results.causes import Cause
from modproof.results.result import Status
from modproof.survey.gpus.probes import ProbeResult
from modproof.system.process import Completed
from modproof.system.workers import Unknown

_WAIT = "wait until the GPU is idle, or ask for one of your own; --probe-busy tries anyway"
_VARIABLES_THAT_AFFECT_A_KERNEL = ("NVCC_", "CUDA_FORCE", "CUDA_DISABLE", "CUDA_MPS", "LD_PRELOAD")
_FOLDER_REMEDIES = {
    Cause.HOME_UNUSABLE: "export HOME=$(mktemp -d -p /tmp)",
    Cause.TMPDIR_UNUSABLE: "export TMPDIR=$(mktemp -d -p ~)",
    Cause.LOCK_BLOCKED: "export TMPDIR=$(mktemp -d -p /tmp)",
}


def judge_profile(shell: OwnShell, notes: Notes) -> None:
    """The caller's ncu reads hardware counters from a tiny kernel."""
    ncu = known(shell.ncu)
    assert ncu.tool
    probe = shell.probe_with(ncu.tool.path)
    notes.seen = "does not work"
    last_step = probe.profile if probe.ran else probe.run
    if isinstance(last_step, Unknown):
        notes.seen = "not tried"
        _not_tried(shell, last_step, notes)
    elif last_step.timed_out:
        notes.for_admins(Status.ERROR, Cause.TIMEOUT, "the probe kernel did not end in time")
    elif not probe.ran:
        _kernel_failed(shell, probe, last_step, notes)
    elif not probe.profiled:
        _profile_failed(shell, ncu, last_step, notes)
    else:
        assert probe.gpu and probe.gpu.device
        notes.seen = f"works on GPU {probe.gpu.index}"
        if probe.gpu.device.mig:
            notes.seen += "; on MIG, pass --clock-control none"
        if shell.node.privileged:
            message = "profiling works with privileges, which does not show that it works for users"
            notes.for_user(Status.ERROR, Cause.CHECKED_AS_ROOT, message, "run it as an ordinary user")


def report_closed_counters(shell: OwnShell, notes: Notes) -> None:
    """Reports closed counters from the driver's setting alone, for when no profile can be tried."""
    if _are_closed(shell):
        _counters_are_closed(shell, notes, "only root may read this node's GPU counters")


def _counters_are_closed(shell: OwnShell, notes: Notes, message: str) -> None:
    """Reports closed counters.

    If the site closes them on purpose, the admins have nothing to fix, and the user must go to another node.
    """
    if why := why_counters_may_be_closed(shell.node.plan.expected):
        message = f"this node's GPU counters are {why}"
        notes.for_user(
            Status.FAIL,
            Cause.COUNTERS_CLOSED_BY_POLICY,
            message,
            command_to_reach_ncu(shell.node, shell.good_nodes),
        )
    else:
        notes.for_admins(Status.FAIL, Cause.COUNTERS_RESTRICTED, message)


def _are_closed(shell: OwnShell) -> bool:
    settings = shell.node.gpus.counters
    is_closed = isinstance(settings, Counters) and settings.open_now is False and not settings.granted
    return is_closed and not shell.node.privileged


def _not_tried(shell: OwnShell, why: Unknown, notes: Notes) -> None:
    report_closed_counters(shell, notes)
    if why.cause == Cause.GPU_BUSY:
        notes.for_user(Status.ERROR, why.cause, why.message, _WAIT)
    else:
        notes.for_admins(Status.ERROR, why.cause, why.message)


def _kernel_failed(shell: OwnShell, probe: ProbeResult, run: Completed, notes: Notes) -> None:
    assert probe.gpu
    cause, message = recognise(run.output) or (Cause.PROBE_CANNOT_START, f"the probe kernel {run.complaint}")
    libcuda = known(shell.surroundings).own_libcuda
    if cause == Cause.GPU_BUSY:
        notes.for_user(Status.ERROR, cause, message, _WAIT)
    elif not shell.kernel_runs_in_a_clean_shell(probe.gpu):
        notes.for_admins(Status.FAIL, cause, f"{message}; it fails in a clean shell too")
    elif libcuda:
        message += f"; {libcuda} is found before the driver's library"
        notes.for_user(Status.FAIL, cause, message, remove_from_library_path(os.path.dirname(libcuda)))
    elif cause in (Cause.DRIVER_TOO_OLD, Cause.PTX_TOO_NEW):
        suggest_another_toolkit(shell, notes, Status.FAIL, cause, message)
    else:
        names = [name for name in shell.env if name.startswith(_VARIABLES_THAT_AFFECT_A_KERNEL)]
        remedy = f"unset {' '.join(names)}" if names else "module purge   # and load only CUDA"
        notes.for_user(Status.FAIL, cause, f"{message}; in a clean shell it runs", remedy)


def _profile_failed(shell: OwnShell, ncu: OwnNcu, profile: Completed, notes: Notes) -> None:
    unexplained = "ncu gave no counter value" if profile.ok else f"ncu {profile.complaint}"
    cause, message = recognise(profile.output) or (Cause.PROFILE_FAILED, unexplained)
    if cause == Cause.COUNTERS_RESTRICTED or (may_be_restricted(profile.output) and _are_closed(shell)):
        _counters_are_closed(shell, notes, message)
    elif cause in _FOLDER_REMEDIES:
        notes.for_user(Status.FAIL, cause, message, _FOLDER_REMEDIES[cause])
    elif cause in (Cause.PROFILE_FAILED, Cause.ARCHITECTURE_UNSUPPORTED, Cause.DRIVER_TOO_OLD):
        suggest_another_ncu(shell, ncu, notes, cause, message)
    else:
        notes.for_admins(Status.FAIL, cause, message)
