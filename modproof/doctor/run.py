"""Does one run of `doctor`, from the plan to the report."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path

from modproof import __version__
from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.progress import Progress
from modproof.base.redaction import Secrets
from modproof.base.text import one_line
from modproof.config.plan import Plan
from modproof.doctor import environment, profile, tools
from modproof.doctor.facts import OwnShell
from modproof.doctor.notes import Notes
from modproof.engine.blame import CheckFindings, UntracedProblem, trace_root_causes
from modproof.engine.outcome import CheckEnded
from modproof.observe.own_shell import OwnProgram
from modproof.results.causes import Cause, Scope
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence, WhoActs
from modproof.results.redacted import Redactor
from modproof.results.report import NodeReport
from modproof.results.result import Result, Status
from modproof.survey.known_secrets import secrets_of_session
from modproof.survey.survey import survey_node
from modproof.system.workers import Budget

_NEEDS_ANOTHER_NODE = (Cause.NO_GPU, Cause.COUNTERS_CLOSED_BY_POLICY)
_Rule = Callable[[OwnShell, Notes], None]
_BEFORE_A_PROFILE: dict[str, _Rule] = {
    Check.YOUR_GPU: environment.judge_gpu,
    Check.YOUR_NCU: tools.judge_ncu,
    Check.YOUR_LIBRARIES: environment.judge_libraries,
    Check.YOUR_FOLDERS: environment.judge_folders,
}


def examine_own_shell(
    plan: Plan, program: str | None, store: Path | None, budget: Budget, progress: Progress
) -> NodeReport:
    """Applies every rule to the environment of this process, and returns the report."""
    started, began = clock.now(), time.monotonic()
    with survey_node(plan, budget, progress) as survey:
        shell = OwnShell(survey, dict(os.environ), program, store)
        if program and isinstance(shell.program, OwnProgram) and not shell.program.path:
            raise InputError(f"there is no program '{program}', here or on your PATH")
        notes = {check: _apply(rule, shell) for check, rule in _BEFORE_A_PROFILE.items()}
        notes[Check.YOUR_PROFILE] = _profile(shell, notes)
        notes[Check.YOUR_NVCC] = _apply(tools.judge_nvcc, shell)
        if program:
            notes[Check.YOUR_PROGRAM] = _apply(tools.judge_program, shell)
        results = trace_root_causes([_findings_of(check, noted, shell) for check, noted in notes.items()])
    secrets = Secrets.joined([secrets_of_session(survey.context), Secrets.in_variables(shell.env.items())])
    return NodeReport(
        node=plan.node,
        started=clock.stamp(started),
        cluster=plan.site.cluster,
        seconds=round(time.monotonic() - began, 2),
        user=plan.account.name,
        driver=survey.gpus.driver_version,
        module_system=survey.session.version or None,
        modproof=__version__,
        complete=False,
        doctor=True,
        planned=len(results),
        gpus=tuple(gpu.record() for gpu in survey.gpus.all),
        own=tuple(map(Redactor(secrets).result, results)),
    )


def _apply(rule: _Rule, shell: OwnShell) -> Notes:
    notes = Notes()
    try:
        rule(shell, notes)
    except CheckEnded as ended:  # A fact could not be observed.
        problem = ended.problem
        if problem.cause == Cause.NOT_REACHED:
            notes.for_user(
                problem.status, problem.cause, problem.message, "run it again with a later --deadline"
            )
        else:
            notes.for_admins(problem.status, problem.cause, problem.message)
    return notes


def _profile(shell: OwnShell, earlier: dict[str, Notes]) -> Notes:
    """Tries a profile, unless an earlier rule found a failure or an error. Then no GPU is used."""
    blockers = [
        check
        for check, notes in earlier.items()
        if any(problem.status in (Status.FAIL, Status.ERROR) for problem in notes.problems)
    ]
    if not blockers:
        return _apply(profile.judge_profile, shell)
    notes = Notes("not tried")
    notes.for_user(Status.ERROR, Cause.NOT_REACHED, "not tried", "", *blockers)
    if shell.node.gpus.usable:
        profile.report_closed_counters(shell, notes)
    return notes


def _findings_of(check: str, notes: Notes, shell: OwnShell) -> CheckFindings:
    """Turns what one rule recorded into results, with the evidence that `doctor` prints."""
    scrub = shell.node.session.scratch.scrub
    evidence = {Evidence.SEEN: one_line(notes.seen, 700)} if notes.seen else {}
    if check == Check.YOUR_LIBRARIES:
        evidence[Evidence.SEEN] = (
            one_line(shell.env.get("LOADEDMODULES", "").replace(":", " "), 4000) or "none"
        )
    if not notes.problems:
        return CheckFindings.of(Result(check, Status.PASS, scope=Scope.STACK, evidence=evidence))
    worst = min(notes.problems, key=lambda problem: problem.status is not Status.FAIL)
    if worst.status is not Status.NOT_APPLICABLE and worst.remedy:
        evidence[Evidence.WHO_ACTS] = WhoActs.USER if worst.user_can_fix else WhoActs.ADMINS
    needs_another_node = not worst.user_can_fix or worst.cause in _NEEDS_ANOTHER_NODE
    if needs_another_node and shell.good_nodes:
        evidence[Evidence.WORKS_ON] = shell.good_nodes
    untraced = []
    for problem in notes.problems:
        result = Result(
            check,
            problem.status,
            scope=problem.scope or Scope.STACK,
            cause=problem.cause,
            message=one_line(scrub(problem.message)),
            remedy=one_line(problem.remedy or "", 700),
            evidence=evidence,
        )
        untraced.append(UntracedProblem(result, problem.because))
    return CheckFindings(tuple(untraced))
