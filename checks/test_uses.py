"""Checks of --deep: the software does a small piece of real work, and gets the right answer."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from modproof.base.text import some
from modproof.engine.outcome import Problems
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.failures import Failure
from modproof.observe.running.trial import Outcome
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.result import Status
from modproof.survey.deep.deep_facts import DeepFacts, TrialResults
from modproof.survey.modules.stack import Stack

from ._trials import explanations, judge_trials, record_outcomes, report_failures


def test_known_answer(
    used: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Each use in inventory/uses.yaml whose files the module installs prints the expected answer."""
    used = replace(used, outcomes=tuple(map(_as_a_launch, used.outcomes)))
    judge_trials(used, Cause.USE_FAILED, stack, deep, problems, evidence)


def test_gpu_use(
    used_on_a_gpu: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """A toolkit's libraries and tools, and each framework that is built for CUDA, work on the GPU."""
    judge_trials(used_on_a_gpu, Cause.USE_FAILED, stack, deep, problems, evidence)


def test_tls_certificates(
    tls_clients: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The module's TLS clients find certificates.

    It only warns, since everything that needs no HTTPS still works.
    """
    judge_trials(tls_clients, Cause.CERTIFICATES_MISSING, stack, deep, problems, evidence, status=Status.WARN)


def test_container_images(
    containers: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Each image that the module runs starts."""
    judge_trials(containers, Cause.PROGRAM_FAILED, stack, deep, problems, evidence, status=Status.FAIL)


def test_entry_points(
    entry_points: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The commands and plug-ins of the module's Python packages load. It fails if no command does."""
    others_load = any(outcome.passed for outcome in entry_points.outcomes)
    outcomes = (_as_an_entry_point(outcome, others_load) for outcome in entry_points.outcomes)
    entry_points = replace(entry_points, outcomes=tuple(outcomes))
    failed = record_outcomes(entry_points, problems, evidence)
    commands = [each for each in entry_points.outcomes if each.trial.bearing is Importance.ESSENTIAL]
    status = Status.FAIL if commands and all(each in failed for each in commands) else Status.WARN
    because = explanations(entry_points, failed, stack, deep)
    report_failures(status, Cause.IMPORT_FAILED, failed, entry_points, because, problems, evidence)


def test_python_requirements(
    requirements: TrialResults, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The module's Python finds the requirements that its packages declare.

    It only warns, since a package may work without some of them. If one is really needed, a use will fail.
    """
    failed = record_outcomes(requirements, problems, evidence)
    evidence.pop(Evidence.RAN, None)  # We did not run the pip command, and pip need not be installed.
    checks = (Check.PATHS, Check.MODULE_CONTENTS, Check.IMPORTS, Check.ENTRY_POINTS)
    because = [requirements.module.key(check) for check in checks]
    report_failures(Status.WARN, Cause.REQUIREMENT_UNMET, failed, requirements, because, problems, evidence)


def test_mpi_ranks(
    ranks: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Two ranks on this node find each other and add up their numbers, and srun could start them too."""
    launch_lines = deep.launch_lines_of(ranks.module)
    mpi = deep.mpis.get(ranks.module)
    if mpi and mpi.has_no_common_pmi and not any(line.startswith("srun") for line in launch_lines):
        offered = some([name for name in mpi.offered if name != "none"]) or "no PMI"
        message = f"srun cannot start it: it needs {' or '.join(mpi.needed)}, and srun has {offered}"
        problems.warn(Cause.PMI_MISMATCH, message)
    ranks = replace(ranks, outcomes=tuple(map(_as_a_launch, ranks.outcomes)))
    failed = record_outcomes(ranks, problems, evidence)
    because = explanations(ranks, failed, stack, deep)
    for outcome in failed:
        assert outcome.failure
        # An MPI that refuses to start may need a job, or an interconnect that the sandbox blocks.
        is_certain = not outcome.was_built or outcome.failure.cause or outcome.failure.is_a_wrong_answer
        status = Status.FAIL if is_certain and not launch_lines else Status.WARN
        cause = _cause_of_a_failed_launch(outcome) if outcome.was_built else Cause.BUILD_FAILED
        report_failures(status, cause, [outcome], ranks, because, problems, evidence)


def test_mpi_job(
    launched: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Inside a Slurm job, srun or mpirun starts the MPI across the job's nodes. One of them is enough."""
    failed = record_outcomes(launched, problems, evidence)
    if mpi := deep.mpis.get(launched.module):
        evidence[Evidence.JOB_NODES] = mpi.job_nodes
    if launch_lines := deep.launch_lines_of(launched.module):
        evidence[Evidence.LAUNCH] = launch_lines
        if failed:
            evidence[Evidence.NOTES] = evidence.pop(Evidence.FAILED)
    elif failed:
        because = [*explanations(launched, failed, stack, deep), launched.module.key(Check.MPI_RANKS)]
        # mpirun is tried last. It is the MPI's own launcher, so its failure is the most useful to show.
        cause = _cause_of_a_failed_launch(failed[-1])
        report_failures(Status.FAIL, cause, failed[::-1], launched, because, problems, evidence)


def _as_an_entry_point(outcome: Outcome, others_load: bool) -> Outcome:
    """Corrects the outcome of an entry point that failed for a reason which is not a fault.

    Some Python modules start their program when they are imported. That program may exit with an error, or
    wait. Others need an optional package.
    """
    failure = outcome.failure
    if outcome.timed_out or (failure and failure.is_an_ordinary_error and not failure.raised):
        return Outcome(outcome.trial, not_judged="it starts its work as soon as it is loaded")
    if failure and (package := failure.missing_package):
        # A command that expects the package to be absent catches Python's error, and raises its own.
        is_expected = others_load and not failure.is_about_a_missing_package
        if is_expected or package.lower() in outcome.trial.may_lack:
            return Outcome(outcome.trial, not_judged=f"it needs the optional package {package}")
    return outcome


def _as_a_launch(outcome: Outcome) -> Outcome:
    """Turns the time-out of a started MPI program into a failure. An MPI may wait forever for a network."""
    has_started = outcome.was_built or not outcome.trial.then
    if outcome.timed_out and outcome.trial.needs_loopback and has_started:
        return replace(outcome, failure=Failure("did not end in time"), timed_out=False)
    return outcome


def _cause_of_a_failed_launch(outcome: Outcome) -> Cause:
    is_wrong = outcome.failure and outcome.failure.is_a_wrong_answer
    return Cause.PMI_MISMATCH if is_wrong else Cause.MPI_CANNOT_START
