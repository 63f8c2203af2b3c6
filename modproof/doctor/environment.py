"""The rules about the caller's GPUs, folders and library path."""

from __future__ import annotations

import os
import shlex
from collections import Counter

from modproof.config.inventory import short_model
from modproof.doctor.advice import command_to_reach_a_gpu
from modproof.doctor.facts import OwnShell
from modproof.doctor.notes import Notes
from modproof.engine.outcome import known
from modproof.observe.nvidia.locks import locks_per_gpu
from modproof.observe.own_shell import OwnNcu
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.result import Status
from modproof.schedulers.allocations import job_id


def judge_libraries(shell: OwnShell, notes: Notes) -> None:
    """No stub of the driver's library is on the library path."""
    stub = known(shell.surroundings).stub
    if stub:
        message = f"{stub} is on your LD_LIBRARY_PATH, and hides the driver's library"
        notes.for_user(
            Status.FAIL, Cause.STUB_LIBRARY, message, remove_from_library_path(os.path.dirname(stub))
        )


def judge_gpu(shell: OwnShell, notes: Notes) -> None:
    """The caller has a GPU that the driver shows."""
    gpus = shell.node.gpus
    models = Counter(f"{short_model(gpu.model or '')} (sm_{gpu.sm})" for gpu in gpus.usable)
    notes.seen = ", ".join(f"{count} x {model}" for model, count in models.items()) or "none"
    if gpus.driver_version:
        notes.seen += f", driver {gpus.driver_version}"
    if not gpus.usable:
        _report_no_usable_gpu(shell, notes)


def _report_no_usable_gpu(shell: OwnShell, notes: Notes) -> None:
    gpus = shell.node.gpus
    known(gpus.bus)
    if not all(gpu.why_untested for gpu in gpus.all):
        driver = known(gpus.driver)
        cause = Cause.DRIVER_MISMATCH if driver.mismatch else Cause.DRIVER_NOT_LOADED
        message = f"the driver shows no GPU: {driver.error or 'it is not running'}"
        notes.for_admins(Status.FAIL, cause, message, Check.YOUR_LIBRARIES)
    elif gpus.all and "CUDA_VISIBLE_DEVICES" in shell.env and not job_id(shell.env):
        notes.for_user(
            Status.ERROR, Cause.GPU_UNTESTED, gpus.all[0].why_untested, "unset CUDA_VISIBLE_DEVICES"
        )
    else:
        cause = Cause.GPU_UNTESTED if gpus.all else Cause.NO_GPU
        message = gpus.all[0].why_untested if gpus.all else "there is no GPU here, so nothing was profiled"
        remedy = f"{command_to_reach_a_gpu(shell.node, shell.good_nodes)}   # then run modproof doctor there"
        notes.for_user(Status.ERROR, cause, message, remedy)


def judge_folders(shell: OwnShell, notes: Notes) -> None:
    """ncu can use the temporary folder and HOME, and can take its lock."""
    seen = known(shell.surroundings)
    notes.seen = seen.tmp
    own_tmp = (
        "export TMPDIR=$(mktemp -d -p ~)" if seen.tmp == "/tmp" else "export TMPDIR=$(mktemp -d -p /tmp)"
    )
    if seen.tmp_problem:
        notes.for_user(Status.FAIL, Cause.TMPDIR_UNUSABLE, f"{seen.tmp} {seen.tmp_problem}", own_tmp)
    if seen.home_problem:
        notes.for_user(
            Status.WARN, Cause.HOME_UNUSABLE, seen.home_problem, "export HOME=$(mktemp -d -p /tmp)"
        )
    version = shell.ncu.version if isinstance(shell.ncu, OwnNcu) else None
    lock = version and (seen.locks.per_gpu if locks_per_gpu(version) else seen.locks.single)
    if lock:
        message = f"{lock.path} belongs to {lock.owner}, and you may not use it"
        notes.for_user(
            Status.FAIL, Cause.LOCK_BLOCKED, message, f"export TMPDIR=$(mktemp -d -p {shlex.quote(seen.tmp)})"
        )


def remove_from_library_path(folder: str) -> str:
    """Returns the shell command that removes a folder from LD_LIBRARY_PATH."""
    spellings = f"-e {shlex.quote(folder)} -e {shlex.quote(f'{folder}/')}"
    kept = f"echo \"$LD_LIBRARY_PATH\" | tr : '\\n' | grep -vxF {spellings} | paste -sd:"
    return f"export LD_LIBRARY_PATH=$({kept})"
