"""The probe kernel runs, and an ordinary user's ncu reads hardware counters from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modproof.base.text import some
from modproof.base.versions import below
from modproof.config.expectations import CounterAccess, unprofilable_gpu_problem, why_counters_may_be_closed
from modproof.config.gpu_fit import driver_for_ptx_of
from modproof.config.plan import Plan
from modproof.config.support import Objection
from modproof.engine.outcome import (
    Problems,
    blocked,
    end_with_error,
    known,
    not_applicable,
    require_gpu,
    require_install,
)
from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.check_ids import STACK_ACCESS_CHECKS, Check
from modproof.results.evidence import Evidence
from modproof.results.result import Key, Status
from modproof.survey.gpus.devices import GpuFacts, NodeGpus
from modproof.survey.gpus.probes import ProbeResult
from modproof.survey.gpus.toolkit_facts import ToolkitFacts, is_toolkit
from modproof.survey.modules.stack import Stack
from modproof.system.process import Completed
from modproof.system.workers import NOT_STARTED, Unknown

from ._command_evidence import as_typed, end_of_output
from ._failed_probe import (
    blame_ncu_or_node,
    blame_node_or_stack,
    diagnose_kernel,
    diagnose_profile,
    diagnose_without_modules,
    outcome_of,
)

_LISTING_RESULTS = tuple(map(Key, STACK_ACCESS_CHECKS))
_NONE_FOUND = "--node-only found no working toolkit to try; run a full check"
_UNEXPLAINED_CAUSES = (Cause.PROFILE_FAILED, Cause.NO_COUNTER_VALUE)


def test_kernel(
    probe: ProbeResult,
    probes: Sequence[ProbeResult],
    gpus: NodeGpus,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """A tiny kernel, built by the toolkit, computes the right result on the GPU."""
    if plan.options.node_only and probe.toolkit is None and probe.run is not NOT_STARTED:
        evidence["built_by"] = "the driver, from PTX"
        evidence[Evidence.RAN] = as_typed(probe.run)
        if not probe.ran:
            problems.add(diagnose_without_modules(known(probe.run), probe))
        return
    toolkit, _ = _require_toolkit_and_gpu(probe, probe.kernel_objection, plan, evidence)
    driver = toolkit.module.seen_install.compat_driver or gpus.driver_version
    needed = driver_for_ptx_of(toolkit.cuda or "")
    if driver and needed and below(driver, needed):
        evidence[Evidence.PTX_NEEDS_DRIVER] = needed
    evidence["built_by"] = "nvcc" if toolkit.seen_nvcc.probe else "the driver, from PTX"
    run = known(probe.run)
    evidence[Evidence.RAN] = as_typed(run)
    if probe.ran:
        return

    evidence["output"] = end_of_output(run)
    problem = diagnose_kernel(run, probe, toolkit)
    if problem.status is Status.FAIL and CAUSES[problem.cause].scope is Scope.NODE:
        problem = blame_node_or_stack(problem, probe, toolkit, probes)
        if probe.control:
            evidence["with_no_module"] = outcome_of(probe.control)
    problems.add(problem)


def test_profile(
    probe: ProbeResult,
    probes: Sequence[ProbeResult],
    counter_access: CounterAccess | Unknown | None,
    privileged: bool,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """The toolkit's ncu, run by an ordinary user, reads plausible hardware counters from that kernel."""
    if probe.gpu and _are_closed_by_policy(counter_access, plan):
        not_applicable(Cause.COUNTERS_CLOSED_BY_POLICY, why_counters_may_be_closed(plan.expected))
    toolkit, gpu = _require_toolkit_and_gpu(probe, probe.objection, plan, evidence)
    _require_usable_ncu(toolkit)
    no_user_profile = not probe.ran or isinstance(probe.profile, Unknown) or (privileged and probe.profiled)
    if no_user_profile:
        _require_open_counters(counter_access)
    _require_a_kernel_that_ran(probe, toolkit, gpu)

    profile = known(probe.profile)
    evidence[Evidence.RAN] = as_typed(profile)
    evidence[Evidence.NCU] = toolkit.seen_ncu.version
    evidence["counters"] = probe.counters
    if not probe.profiled:
        evidence["output"] = end_of_output(profile)
        problem = diagnose_profile(profile, probe, toolkit, _are_open(counter_access))
        if problem.cause in _UNEXPLAINED_CAUSES:
            problem = blame_ncu_or_node(problem, probe, toolkit, probes)
        problems.add(problem)
        return
    if privileged:
        end_with_error(
            Cause.CHECKED_AS_ROOT,
            "profiling works with privileges, which does not show that it works for users",
        )
    if probe.objection:
        evidence[Evidence.UNSUPPORTED] = probe.objection.reason
    if gpu.device and gpu.device.mig:
        evidence["note"] = "on MIG, users must pass --clock-control none"


def test_gpu_can_be_profiled(
    gpu: GpuFacts,
    probes: Sequence[ProbeResult],
    counter_access: CounterAccess | Unknown | None,
    privileged: bool,
    stack: Stack,
    plan: Plan,
    problems: Problems,
) -> None:
    """At least one module that the site allows can profile on the GPU."""
    require_gpu(gpu)
    if _are_closed_by_policy(counter_access, plan):
        not_applicable(Cause.COUNTERS_CLOSED_BY_POLICY, why_counters_may_be_closed(plan.expected))
    tried, objections = [], {}
    for probe in probes:
        if probe.gpu is not gpu or not probe.toolkit:
            continue
        if probe.objection:
            objections[probe.toolkit.module.name] = probe.objection
        elif probe.profiled and not privileged:
            return
        else:
            tried.append(probe.toolkit.module.key(Check.PROFILE, gpu.index))
    if plan.options.patterns:
        not_applicable(Cause.NOT_APPLICABLE, "only some modules were asked for")
    if not tried:
        _end_if_toolkits_may_have_been_missed(objections, stack, plan)

    newest_first = [f"{name}: {objection.reason}" for name, objection in reversed(objections.items())]
    causes = {objection.cause for objection in objections.values()}
    problem = unprofilable_gpu_problem(
        gpu.model, newest_first, by_driver=not tried and causes == {Cause.DRIVER_TOO_OLD}
    )
    problems.add_all([problem], because=[*tried, *_LISTING_RESULTS])


def test_default_cuda(
    gpu: GpuFacts,
    default_cuda: ToolkitFacts | None,
    probes: Sequence[ProbeResult],
    counter_access: CounterAccess | Unknown | None,
    privileged: bool,
    plan: Plan,
    problems: Problems,
) -> None:
    """The toolkit that `module load CUDA` gives can profile on the GPU."""
    require_gpu(gpu)
    if default_cuda is None or _are_closed_by_policy(counter_access, plan):
        not_applicable(
            Cause.NOT_APPLICABLE, "there is no default CUDA, or the site keeps the counters closed"
        )
    module = default_cuda.module
    (probe,) = [probe for probe in probes if probe.gpu is gpu and probe.toolkit is default_cuda]
    if probe.objection:
        problems.warn(Cause.DEFAULT_CANNOT_PROFILE, f"the default is {module.name}: {probe.objection.reason}")
    elif privileged or not probe.profiled:
        message = f"the default, {module.name}, does not profile"
        problems.warn(Cause.DEFAULT_CANNOT_PROFILE, message, because=[module.key(Check.PROFILE, gpu.index)])


def _end_if_toolkits_may_have_been_missed(objections: dict[str, Objection], stack: Stack, plan: Plan) -> None:
    """Ends the check as `n/a` if a toolkit was skipped, or if --node-only found none."""
    if names := [module.name for module in stack.skipped if is_toolkit(module)]:
        not_applicable(Cause.SKIPPED, f"{some(names)} might profile on it, but was skipped")
    if plan.options.node_only and not objections:
        not_applicable(Cause.NOT_APPLICABLE, _NONE_FOUND, because=_LISTING_RESULTS)


def _are_open(access: CounterAccess | Unknown | None) -> bool:
    return isinstance(access, CounterAccess) and access.open


def _are_closed_by_policy(access: CounterAccess | Unknown | None, plan: Plan) -> bool:
    return bool(why_counters_may_be_closed(plan.expected)) and not _are_open(access)


def _require_open_counters(counter_access: CounterAccess | Unknown | None) -> None:
    """Blocks the check if the counters are closed. Then no user can profile, whatever else is wrong."""
    access = known(counter_access)
    if access and not access.open:
        blocked("the counters are closed", Key(Check.COUNTERS))


def _require_toolkit_and_gpu(
    probe: ProbeResult, objection: Objection | None, plan: Plan, evidence: dict[str, Any]
) -> tuple[ToolkitFacts, GpuFacts]:
    """Returns the probe's toolkit and GPU.

    Ends the check unless this run may use the GPU, and the toolkit loads and may be tried on it.
    """
    toolkit, gpu = probe.toolkit, probe.gpu
    if gpu is None:
        not_applicable(Cause.NO_GPU, "no NVIDIA GPU", because=[Key(Check.GPUS)])
    require_gpu(gpu)
    if toolkit is None:
        if plan.options.patterns:
            not_applicable(Cause.NOT_APPLICABLE, "no module that was asked for has a CUDA toolkit")
        if plan.options.node_only:
            not_applicable(Cause.NOT_APPLICABLE, _NONE_FOUND, because=_LISTING_RESULTS)
        not_applicable(Cause.NOT_APPLICABLE, "no module has a CUDA toolkit", because=_LISTING_RESULTS)
    if objection:
        evidence[Evidence.OBJECTION] = objection
        if not plan.options.probe_unsupported:
            not_applicable(objection.cause, objection.reason)
    require_install(toolkit.module)
    if not toolkit.env:
        known(toolkit.ncu)  # Ends the check with the reason why the toolkit could not be loaded again.
    return toolkit, gpu


def _require_usable_ncu(toolkit: ToolkitFacts) -> None:
    ncu_result = toolkit.module.key(Check.NCU)
    if known(toolkit.ncu).command is None:
        not_applicable(Cause.NCU_MISSING, "no ncu", because=[ncu_result])
    if not toolkit.usable_ncu:
        blocked("its ncu cannot be used", ncu_result)


def _require_a_kernel_that_ran(probe: ProbeResult, toolkit: ToolkitFacts, gpu: GpuFacts) -> None:
    if probe.ran:
        return
    if probe.objection and isinstance(probe.run, Completed):
        not_applicable(
            probe.objection.cause, f"{probe.objection.reason}; tried anyway: the kernel does not run"
        )
    blocked("the kernel did not run", toolkit.module.key(Check.KERNEL, gpu.index))
