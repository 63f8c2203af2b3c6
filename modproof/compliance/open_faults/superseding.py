"""Decides whether a later run supersedes a result.

A result ends when a later run measures the same subject, or shows that the subject is gone. Each public
function takes a result, the run that it comes from (`earlier`), and a run that is known to be `later`.
"""

from __future__ import annotations

from dataclasses import replace

from modproof.base.patterns import pattern_matches_module
from modproof.compliance.open_faults.run_coverage import RunCoverage, expected_gpus, is_site_check_with_our_id
from modproof.results.causes import Cause, Scope
from modproof.results.check_ids import (
    ABOUT_ALL_GPUS,
    ABOUT_ALL_MODULES,
    DEEP_CHECKS,
    LISTING_CHECKS,
    PROBE_CHECKS,
    Check,
    is_site_check,
)
from modproof.results.depends_on import DependsOn
from modproof.results.evidence import Evidence, GpuSource
from modproof.results.figures import figures_of, missed_limits_of
from modproof.results.result import Key, Result, Status, unwaived


def ends_fault(fault: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run's results replace this fault."""
    if later.report.is_silent:
        return False
    fault = unwaived(fault)
    if _is_about_a_whole_file(fault, earlier):
        return _has_run_the_file(fault, earlier, later)
    if not _ran_under_the_same_conditions(fault, earlier, later):
        return False
    if is_module_gone(fault, earlier, later):
        return _is_gpu_cleared(fault, earlier, later)
    if later.has_skipped(fault.key):
        return False
    if later.report.node_only and not earlier.report.node_only and fault.scope is not Scope.NODE:
        return False
    if _is_ended_by_any_toolkit(fault, earlier, later):
        return True
    return _is_replaced_by_its_check(fault, earlier, later)


def ends_observation(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run's results replace a result that is not a fault, such as a proof."""
    if is_module_gone(result, earlier, later):
        return True
    key = _key_in(result, earlier, later)
    if key is None or later.has_skipped(key) or not _has_the_same_subject(result, earlier, later):
        return False
    now = later.result(key)
    return _no_longer_applies(result, later) if now is None else not later.is_inconclusive(now)


def is_module_gone(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run listed the module's tree completely, and did not find the module."""
    if not result.module or result.check == Check.REQUIRED or not later.report.complete:
        return False
    if later.load_of(result.module_id):
        return False
    tree = earlier.tree_of(result)
    is_listed = tree in later.listed_trees if tree else _has_listed_the_same(earlier, later)
    return is_listed and not _may_be_out_of_reach(result, later)


def is_same_module(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run's module of this name counts as the module that the result is about."""
    old_tree, new_tree = earlier.tree_of(result), later.tree_of(replace(result, evidence={}))
    if not (old_tree and new_tree):
        return earlier.modulepath <= later.searched_folders
    # With MODULEPATH unchanged, a module from another tree is what users now get by that name.
    return old_tree == new_tree or earlier.modulepath == later.modulepath


def _is_replaced_by_its_check(fault: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run's result for the same check replaces the fault, or is no longer due."""
    key = _key_in(fault, earlier, later)
    if key is None:
        return False
    now = later.result(key) or _other_variant(fault, later)
    is_reported_again = now is not None and _reports_the_same_fault(fault, now, later)
    if not _has_the_same_subject(fault, earlier, later):
        if not is_reported_again:
            return False
        # If both runs covered the same things, keep only the newer copy of the fault.
        return later.what_it_covered == earlier.what_it_covered or _misses_more_gpus(now, fault)
    if now is None:
        return _no_longer_applies(fault, later) and _is_gpu_cleared(fault, earlier, later)
    if is_reported_again:
        return True
    return _rules_out(now, fault, later) and _is_gpu_cleared(fault, earlier, later)


def _ran_under_the_same_conditions(fault: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run had what it needs to find the fault: --deep, the user, the site file."""
    if fault.check in DEEP_CHECKS and not later.report.deep and later.load_of(fault.module_id):
        return False
    is_another_user = later.report.user != earlier.report.user
    if is_another_user and (later.report.user == "root" or DependsOn.USER in fault.depends_on):
        return False
    lacks_the_site_file = earlier.looked_at.site_file and not later.looked_at.site_file
    return not (lacks_the_site_file and fault.depends_on & {DependsOn.SITE_FILE, DependsOn.SITE_FILE_ALONE})


def _is_about_a_whole_file(fault: Result, earlier: RunCoverage) -> bool:
    """Returns whether the fault says that a check file could not be run, or its process hung or crashed."""
    is_named_after_a_file = fault.check in earlier.check_files and not fault.module
    return fault.cause == Cause.CHECK_FILE_BROKEN or (fault.status is Status.ERROR and is_named_after_a_file)


def _has_run_the_file(fault: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run shows the state of a broken check file, or that the file was removed.

    A check file has a result of its own only while it is broken. That result is named after the file.
    """
    if now := later.result(fault.key):
        return later.is_lasting_fault(now) or not later.is_inconclusive(now)
    name = fault.check.partition(".")[0]
    other_files = earlier.check_files - {name}
    was_taken_out = bool(other_files) and other_files <= later.check_files
    is_complete = later.report.complete or (later.report.node_only and earlier.report.node_only)
    return is_complete and (name in later.check_files or was_taken_out)


def _key_in(result: Result, earlier: RunCoverage, later: RunCoverage) -> Key | None:
    """Returns the key that this result would have in the later run. None if that run cannot have it."""
    # A run that separates the site's ids from ours calls the check FILE.ID.
    if is_site_check_with_our_id(result):
        keys = (other.key for other in later.report.results if other.check.endswith(f".{result.check}"))
        renamed = next((key for key in keys if replace(key, check=result.check) == result.key), None)
        return renamed or (result.key if later.looked_at.shared_ids else None)
    if result.gpu is None:
        return result.key
    index = later.tested_gpus.get(earlier.gpu_addresses.get(result.gpu, str(result.gpu)))
    return None if index is None else replace(result.key, gpu=index)


def _other_variant(fault: Result, later: RunCoverage) -> Result | None:
    """Returns the later result of the same site check under another key, for a fault that is an error.

    An admin often fixes such an error by changing the check's modules or parameters, which changes its key.
    """
    if fault.status is not Status.ERROR or not is_site_check(fault.check) or not later.report.complete:
        return None
    function = fault.check.partition("[")[0]
    return next((other for other in later.report.results if other.check.partition("[")[0] == function), None)


def _has_the_same_subject(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run covered the module, the modules or the GPUs that the result is about."""
    missing_gpus = earlier.tested_gpus.keys() - later.tested_gpus.keys()
    hidden_gpus = missing_gpus & set(later.gpu_addresses.values())
    if is_site_check(result.check) and hidden_gpus:  # A site's check may depend on any GPU.
        return False
    if result.module:
        return is_same_module(result, earlier, later)
    if result.check in ABOUT_ALL_MODULES:
        return _has_the_same_modules(result, earlier, later)
    if result.cause == Cause.GPU_UNEXPECTED:  # Removing the GPU fixes this fault.
        return not hidden_gpus
    return not (missing_gpus and (result.check in ABOUT_ALL_GPUS or result.is_benchmark))


def _has_the_same_modules(result: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether the later run covered enough modules to replace a result about all modules."""
    if not later.excluded <= earlier.excluded and result.check not in (Check.MODULE_SYSTEM, Check.LOCK):
        return False
    if later.report.node_only:  # Such a run checks enough modules to find the faults of the node.
        return earlier.modulepath <= later.searched_folders
    if later.report.is_partial and later.selection != earlier.selection:
        return False
    if result.check not in LISTING_CHECKS:
        return _has_listed_the_same(earlier, later)
    # The warning names a folder without modules, which an admin may remove from MODULEPATH.
    if result.status is Status.WARN:
        return earlier.listed_trees <= later.searched_folders
    return earlier.modulepath <= later.searched_folders


def _has_listed_the_same(earlier: RunCoverage, later: RunCoverage) -> bool:
    if earlier.listed_trees:
        return earlier.listed_trees <= later.listed_trees
    return earlier.modulepath <= later.searched_folders and not later.report.may_lack_modules


def _may_be_out_of_reach(result: Result, later: RunCoverage) -> bool:
    """Returns whether the module may still exist, although the later run did not find it.

    A parent that does not load, or a folder that users cannot enter, hides the modules behind it.
    """
    if any(parent in later.looked_at.closed_parents for parent in result.parents):
        return True
    for problem in later.report.stack.notable:
        if problem.check != Check.LOAD or not problem.module or unwaived(problem).status is Status.WARN:
            continue
        is_folder_placeholder = problem.module.endswith("/*")
        names = (*result.parents, result.module or "")
        if is_folder_placeholder and any(name.startswith(problem.module[:-1]) for name in names):
            return True
        if problem.module in result.parents:
            return True
    return False


def _no_longer_applies(result: Result, later: RunCoverage) -> bool:
    """Returns whether a complete run left the check out because the module or the site file has changed."""
    if not result.module or is_site_check(result.check) or not later.report.complete:
        return False
    if result.check == Check.REQUIRED:
        return not any(pattern_matches_module(pattern, result.module) for pattern in later.excluded)
    module_id = result.module_id
    return later.load_of(module_id) is not None and module_id not in later.report.stack.broken_modules


def _reports_the_same_fault(fault: Result, now: Result, later: RunCoverage) -> bool:
    for problem in map(unwaived, now.problems):
        if later.is_lasting_fault(problem) and _kind(problem) == _kind(fault):
            return True
    return False


def _misses_more_gpus(now: Result | None, fault: Result) -> bool:
    """Returns whether more GPUs are missing now, so that the later count includes the earlier one."""
    if now is None or fault.cause != Cause.GPU_MISSING:
        return False
    before, after = fault.evidence.get(Evidence.MISSING_GPUS), now.evidence.get(Evidence.MISSING_GPUS)
    is_more = isinstance(before, int) and isinstance(after, int) and after > before
    return is_more and expected_gpus(now).items() >= expected_gpus(fault).items()


def _kind(fault: Result) -> tuple[Status, Cause | None, Scope]:
    return fault.status, fault.cause, fault.scope


def _rules_out(now: Result, fault: Result, later: RunCoverage) -> bool:
    """Returns whether the later result would have shown the fault, if the fault were still there."""
    problems = [unwaived(problem) for problem in now.problems]
    if fault.status is Status.ERROR and any(_is_an_answer(problem, later) for problem in problems):
        return True  # An error only means that nothing was found out, so any answer replaces it.
    if _may_have_missed(now, fault, later):
        return False
    worst = problems[0]
    if worst.status is Status.BLOCKED:
        return now.check == Check.LOAD  # A load is the only check that is tried even when it is blocked.
    if fault.scope is Scope.NODE and now.is_benchmark:
        tool_failed = worst.status is Status.FAIL and worst.scope is Scope.STACK
        return not tool_failed and (fault.cause != Cause.BENCH_SLOW or _is_compared_as_strictly(now, fault))
    if _is_refusal_despite_the_setting(fault):
        # The driver's setting was open in the earlier run too. Only a profile showed that users were refused.
        return bool(later.report.profiled_gpus) or now.evidence.get(Evidence.OPEN) is False
    return True


def _is_an_answer(problem: Result, later: RunCoverage) -> bool:
    return later.is_lasting_fault(problem) or problem.cause == Cause.NOT_APPLICABLE


def _may_have_missed(now: Result, fault: Result, later: RunCoverage) -> bool:
    """Returns whether the later result is inconclusive, or checked less than the run that found the fault."""
    if later.is_inconclusive(now) or Evidence.NOT_RULED_OUT in now.evidence:
        return True
    if fault.cause == Cause.GPU_MISSING and not _expects_as_many_gpus(now, fault, later):
        return True
    if fault.check == Check.MPI_JOB and _stays_within_a_node(now, fault):
        return True
    return fault.check in DEEP_CHECKS and _has_left_out_a_failed_command(now, fault)


def _stays_within_a_node(now: Result, earlier: Result) -> bool:
    """Returns whether an MPI ran in a job of one node, although the earlier job had several nodes.

    A job of one node does not test the interconnect.
    """
    return now.evidence.get(Evidence.JOB_NODES) == 1 and earlier.evidence.get(Evidence.JOB_NODES) != 1


def _has_left_out_a_failed_command(now: Result, fault: Result) -> bool:
    """Returns whether a command that failed earlier was now stopped by the sandbox, or not replayed."""
    left_out = [*now.evidence.get(Evidence.NOT_JUDGED, ())]
    left_out += [f"`{command}`" for command in now.evidence.get(Evidence.NOT_REPLAYED, ())]
    return any(name in left_out for name in fault.evidence.get(Evidence.FAILED, ()))


def _expects_as_many_gpus(now: Result, fault: Result, later: RunCoverage) -> bool:
    """Returns whether the later run knew how many GPUs the node should have.

    A run that could not ask Slurm or the store would pass although a GPU is still missing.
    """
    asked = expected_gpus(now)
    if GpuSource.SITE_FILE in asked:
        return True
    for source, count in expected_gpus(fault).items():
        if source not in asked and len(later.report.gpus) < count:
            return False
    return True


def _is_compared_as_strictly(now: Result, slow: Result) -> bool:
    """Returns whether a benchmark had the same references as the slow run, or meets the limits it missed."""
    references = now.evidence.get(Evidence.COMPARED_WITH)
    limits = missed_limits_of(slow)
    if not limits:  # The evidence does not say which limits it missed.
        return references != []
    old_references = slow.evidence.get(Evidence.COMPARED_WITH, [])
    if isinstance(references, list) and all(source in references for source in old_references):
        return True
    figures = {(figure.name, figure.cell): figure for figure in figures_of([now])}
    for limit in limits:
        figure = figures.get((limit.name, limit.cell))
        if figure is None or figure.misses(limit.value):
            return False
    return True


def _is_refusal_despite_the_setting(fault: Result) -> bool:
    """Returns whether users could not read the counters, although the driver's setting opens them."""
    if fault.check != Check.COUNTERS or not fault.evidence.get(Evidence.OPEN_IN_DRIVER):
        return False
    return fault.status is Status.FAIL and fault.evidence.get(Evidence.OPEN) is False


def _is_probe_fault_of_the_node(fault: Result) -> bool:
    return fault.check in PROBE_CHECKS and fault.scope is Scope.NODE and fault.gpu is not None


def _is_gpu_cleared(fault: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns False if a probe blamed the node, and no toolkit of the later run has tried that GPU again.

    Removing the toolkit that showed such a fault does not fix it. Returns True for all other faults.
    """
    if not _is_probe_fault_of_the_node(fault):
        return True
    key = _key_in(fault, earlier, later)
    for result in map(unwaived, later.report.own):
        if key is None or (result.check, result.gpu) != (key.check, key.gpu):
            continue
        blames_the_node = result.status is Status.FAIL and result.scope is Scope.NODE
        if result.status is Status.PASS or blames_the_node or result.cause == Cause.COUNTERS_CLOSED_BY_POLICY:
            return True
    return False


def _is_ended_by_any_toolkit(fault: Result, earlier: RunCoverage, later: RunCoverage) -> bool:
    """Returns whether a pass with another toolkit ends a probe's fault of the node.

    --node-only tries one toolkit or none. So if one of the runs had that option, any pass on the GPU ends the
    fault, unless the fault is a failure and another toolkit passed on that GPU in the earlier run.
    """
    if not _is_probe_fault_of_the_node(fault):
        return False
    if not (earlier.report.node_only or later.report.node_only):
        return False
    key = _key_in(fault, earlier, later)
    if key is None or later.result(key) is not None:
        return False
    if fault.status is Status.FAIL and _passes_on(earlier, fault.check, fault.gpu):
        return False  # Only some toolkits had the fault.
    return _passes_on(later, key.check, key.gpu)


def _passes_on(coverage: RunCoverage, check: str, gpu: int | None) -> bool:
    return any(
        (result.check, result.gpu, result.status) == (check, gpu, Status.PASS)
        for result in coverage.report.own
    )
