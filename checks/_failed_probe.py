"""Finds out why the probe kernel or its profile failed, and whether the node or the stack is at fault."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.text import some
from modproof.base.versions import below, natural_key
from modproof.config.support import Objection
from modproof.engine.outcome import GPU_RESULTS
from modproof.observe.nvidia.gpu_messages import may_be_restricted, recognise, says_out_of_memory
from modproof.observe.nvidia.probe import could_not_start
from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.check_ids import Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.gpus.probes import ProbeResult
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.system.process import Completed
from modproof.system.workers import Unknown

_NOT_EXECUTABLE = 126


def diagnose_kernel(run: Completed, probe: ProbeResult, toolkit: ToolkitFacts) -> Problem:
    """Returns the problem of a probe kernel that failed with this toolkit loaded."""
    message = f"the probe kernel {'gave no result' if run.ok else run.complaint}"
    problem = _diagnose(run, toolkit, probe.kernel_objection, Cause.GPU_ERROR, message)
    if could_not_start(run) and not probe.kernel_objection:
        # If a program that nvcc built cannot start, users' programs fail too. That does not follow if our
        # PTX launcher cannot start, or if the scratch folder does not allow programs to run.
        fails_for_users = toolkit.seen_nvcc.probe and run.status != _NOT_EXECUTABLE
        return Problem(Status.FAIL if fails_for_users else Status.ERROR, Cause.PROBE_CANNOT_START, message)
    if problem.cause != Cause.GPU_BUSY:
        return problem
    if probe.refused_while_idle:
        message = f"the GPU is idle, and twice gave {problem.message}"
        return replace(problem, status=Status.FAIL, cause=Cause.GPU_ERROR, message=message)
    if says_out_of_memory(run.output):
        remedy = (
            "lift any limit on address space (ulimit -v), or see in nvidia-smi what holds the GPU's memory"
        )
        return replace(problem, remedy=remedy)
    return problem


def diagnose_without_modules(run: Completed, probe: ProbeResult) -> Problem:
    """Returns the problem of a probe kernel that failed with no module loaded, using only the driver."""
    cause, message = recognise(run.output) or (Cause.GPU_ERROR, outcome_of(probe))
    if not probe.suggests_a_node_fault:
        cause = Cause.TIMEOUT if run.timed_out else cause
        return Problem(Status.ERROR, Cause.PROBE_CANNOT_START if cause == Cause.GPU_ERROR else cause, message)
    return Problem(Status.FAIL, Cause.GPU_ERROR if cause == Cause.GPU_BUSY else cause, message, GPU_RESULTS)


def blame_node_or_stack(
    problem: Problem, probe: ProbeResult, toolkit: ToolkitFacts, probes: Sequence[ProbeResult]
) -> Problem:
    """Decides whether a failed kernel is a fault of the node or of the stack.

    It stays a fault of the node only if no module can be the reason. All nodes load the same toolkits, so
    blaming the node for a broken toolkit would drain the whole cluster.
    """
    control = probe.control
    if control and control.suggests_a_node_fault:
        return problem
    stack_fault = replace(
        problem, scope=Scope.STACK, remedy="look at the CUDA libraries that this module brings"
    )
    if control and control.ran:
        return replace(stack_fault, message=f"{problem.message}; with no module loaded, the GPU works")
    gpu_works = any(other.ran for other in probes if other.gpu is probe.gpu)
    if gpu_works or toolkit.module.seen_install.compat_driver:
        return stack_fault
    if control:
        message = f"{problem.message}; a run with no module could not confirm it: {outcome_of(control)}"
        return replace(problem, status=Status.ERROR, message=message)
    return problem


def outcome_of(control: ProbeResult) -> str:
    """Describes how the control run ended. That is the run of the kernel with no module loaded."""
    if isinstance(control.run, Unknown):
        return control.run.message
    if control.ran:
        return "the kernel ran"
    return "the probe gave no result" if control.run.ok else f"the probe {control.run.complaint}"


def diagnose_profile(
    profile: Completed, probe: ProbeResult, toolkit: ToolkitFacts, counters_open: bool
) -> Problem:
    """Returns the problem of a profile that failed although the kernel ran."""
    cause = probe.profile_cause
    if may_be_restricted(profile.output) and not counters_open:
        cause = Cause.COUNTERS_RESTRICTED
    if cause == Cause.COUNTERS_RESTRICTED:
        return Problem(
            Status.FAIL, cause, "ncu may not read the GPU's counters", because=(Key(Check.COUNTERS),)
        )
    if cause == Cause.COUNTERS_IN_USE and probe.dcgm_running:
        return Problem(Status.FAIL, cause, "the counters are in use, and DCGM is running")
    if cause == Cause.COUNTERS_IN_USE:
        return Problem(Status.ERROR, Cause.GPU_BUSY, "another tool holds the counters")
    if profile.ok:
        message = "ncu gave no plausible counter value for the probe kernel"
        return _diagnose(profile, toolkit, probe.objection, Cause.NO_COUNTER_VALUE, message)
    return _diagnose(profile, toolkit, probe.objection, Cause.PROFILE_FAILED, f"ncu {profile.complaint}")


def blame_ncu_or_node(
    problem: Problem, probe: ProbeResult, toolkit: ToolkitFacts, probes: Sequence[ProbeResult]
) -> Problem:
    """Decides whether ncu or the node is at fault, when the kernel ran and ncu failed without a reason.

    The node is blamed only on evidence: this ncu works on another GPU, or another version of ncu fails too.
    """
    on_this_gpu = [other for other in probes if other.gpu is probe.gpu]
    if working := [other for other in on_this_gpu if other.profiled]:
        return _blamed_on_its_ncu(problem, toolkit, working)
    failed_versions = {
        other.toolkit.seen_ncu.version
        for other in on_this_gpu
        if other.toolkit and isinstance(other.profile, Completed) and not other.objection
    }
    works_on_another_gpu = any(other.profiled for other in probes if other.toolkit is toolkit)
    if len(failed_versions) > 1 or works_on_another_gpu:
        return problem
    remedy = "try a newer ncu on this node; if that one fails too, read dmesg"
    return replace(problem, scope=Scope.STACK, remedy=remedy)


def _blamed_on_its_ncu(problem: Problem, toolkit: ToolkitFacts, working: Sequence[ProbeResult]) -> Problem:
    """Makes the problem a fault of the stack, and names the toolkits that do profile on the same GPU."""
    others = [probe.toolkit for probe in working if probe.toolkit]
    # Users should not be sent to a module that is hidden or not allowed, if there is another.
    offered = [probe.toolkit for probe in working if probe.toolkit and not probe.objection]
    offered = [other for other in offered if not other.module.hidden]
    names = sorted({other.module.name for other in offered or others}, key=natural_key, reverse=True)
    message = f"{problem.message}; profiling works with {some(names)}"
    remedy = f"profile with {names[0]}, or reinstall this module's Nsight Compute"

    version = toolkit.seen_ncu.version
    if version and all(below(version, other.seen_ncu.version or "0") for other in others):
        message = f"ncu {version} is too old for this GPU or driver: {message}"
        remedy = f"profile with {names[0]}, and keep older toolkits off this GPU with min_cuda under rules"
    return Problem(problem.status, problem.cause, message, scope=Scope.STACK, remedy=remedy)


def _diagnose(
    done: Completed,
    toolkit: ToolkitFacts,
    objection: Objection | None,
    usual_cause: Cause,
    usual_message: str,
) -> Problem:
    """Returns the problem that a failed probe's output names, or else `usual_cause` and `usual_message`."""
    if done.timed_out:
        return Problem(Status.ERROR, Cause.TIMEOUT, "the probe did not end in time")
    if done.killed_by == signal.SIGKILL and not done.flooded:
        return Problem(Status.ERROR, Cause.PROBE_KILLED, "the probe was killed by SIGKILL")
    cause, message = recognise(done.output) or (usual_cause, usual_message)
    if objection:
        return Problem(Status.NOT_APPLICABLE, objection.cause, f"{objection.reason}; tried anyway: {message}")
    because: list[Key] = []
    if toolkit.module.seen_install.stubs and cause in (Cause.STUB_LIBRARY, Cause.DRIVER_NOT_LOADED):
        because.append(toolkit.module.key(Check.PROGRAMS))
    if CAUSES[cause].scope is Scope.NODE:
        because += GPU_RESULTS
    return Problem(Status.ERROR if cause == Cause.GPU_BUSY else Status.FAIL, cause, message, tuple(because))
