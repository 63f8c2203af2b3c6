"""Decides whether the result of a probe kernel or a profile is still valid.

Such a result depends on the boot, the driver, the counter setting, the GPU and the toolkit. It stays valid,
however old it is, until a later run shows that one of these has changed.
"""

from __future__ import annotations

from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.open_faults.superseding import is_same_module
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.report import Toolkit
from modproof.results.result import Key, Result


def has_basis_changed(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run shows a change in something that this kernel or profile depends on."""
    return (
        has_node_changed(earlier, later)
        or _has_gpu_changed(result, earlier, later)
        or _has_toolkit_changed(result, earlier, later)
    )


def has_node_changed(earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the node has rebooted, or has another driver or counter setting."""
    old, new = earlier.report, later.report
    if new.is_silent:  # For a busy node, the sweep notes the boot time that Slurm gives.
        return (new.booted or "") > old.started
    return (
        _differ(old.boot_id, new.boot_id)
        or _differ(old.driver, new.driver)
        or _differ(earlier.counters_are_open, later.counters_are_open)
    )


def is_same_toolkit(one: Toolkit, other: Toolkit) -> bool:
    """Returns whether both are the same install with the same nvcc and ncu, so that one proof covers both."""
    return _identity(one) == _identity(other)


def _identity(toolkit: Toolkit) -> tuple[object, ...]:
    install = (toolkit.module, toolkit.parents, toolkit.real_root or toolkit.root)
    return (*install, toolkit.cuda, toolkit.nvcc, toolkit.ncu, toolkit.ncu_path)


def _has_gpu_changed(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    gpus = later.result(Key(Check.GPUS))
    if result.gpu is None or gpus is None or (later.is_inconclusive(gpus) and gpus.cause != Cause.NO_GPU):
        return False
    address = earlier.gpu_addresses.get(result.gpu)
    then, now = earlier.gpu_at(address), later.gpu_at(address)
    if now is None or address in gpus.evidence.get(Evidence.LOST, ()):
        return True
    if then is None or now.uuid is None:  # The GPU was hidden from the later run.
        return False
    return _differ(then.uuid, now.uuid) or then.mig != now.mig


def _has_toolkit_changed(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    module = result.module_id
    then, now = earlier.toolkit_in(module), later.toolkit_in(module)
    if not (then and now and later.has_checked_toolkit(module) and is_same_module(result, earlier, later)):
        return False
    return not is_same_toolkit(then, now)


def _differ(old: object, new: object) -> bool:
    """Returns whether both runs recorded a value, and the values differ."""
    return old is not None and new is not None and old != new
