"""Turns the outcomes of a module's trials into evidence and problems."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from modproof.base.text import one_line, some
from modproof.engine.outcome import Problems, not_applicable
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.failures import Failure
from modproof.observe.running.trial import Outcome
from modproof.results.causes import Cause, Scope
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.deep.deep_facts import DeepFacts, TrialResults
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.workers import Unknown

# For each check, the simpler checks of the same module. If one of those fails too, it is taken as the
# cause, so that the same damage is reported only once.
_EXPLAINED_BY = {
    Check.ENTRY_POINTS: (Check.SANITY_COMMANDS, Check.IMPORTS, Check.MAIN_PROGRAM),
    Check.KNOWN_ANSWER: (
        Check.MODULE_CONTENTS,
        Check.SANITY_COMMANDS,
        Check.IMPORTS,
        Check.TINY_BUILD,
        Check.MAIN_PROGRAM,
    ),
    Check.GPU_USE: (Check.MODULE_CONTENTS, Check.KNOWN_ANSWER),
    Check.TLS_CERTIFICATES: (Check.KNOWN_ANSWER, Check.MAIN_PROGRAM),
    Check.CONTAINER_IMAGES: (Check.MODULE_CONTENTS,),
    Check.MPI_RANKS: (Check.TINY_BUILD,),
}


def judge_trials(
    tried: TrialResults,
    usual_cause: Cause,
    stack: Stack,
    deep: DeepFacts,
    problems: Problems,
    evidence: dict[str, Any],
    *,
    status: Status | None = None,
) -> None:
    """Records the evidence and reports every failure. If `status` is not given, the failures decide it."""
    failed = record_outcomes(tried, problems, evidence)
    because = explanations(tried, failed, stack, deep)
    report_failures(
        status or status_of_failures(failed), usual_cause, failed, tried, because, problems, evidence
    )


def record_outcomes(tried: TrialResults, problems: Problems, evidence: dict[str, Any]) -> list[Outcome]:
    """Records the evidence, reports the trials that gave no answer, and returns those that failed.

    Ends the check as `n/a` if no trial passed, failed or hung.
    """
    evidence.update(_evidence_of(tried))
    if tried.unknown:
        report_unknown(tried.unknown, problems)
    if hung := [outcome for outcome in tried.outcomes if outcome.timed_out]:
        _report_hung_trials(hung, tried.module, problems, evidence)
    failed = [outcome for outcome in tried.outcomes if outcome.failure]
    has_passed = any(outcome.passed for outcome in tried.outcomes)
    if not (has_passed or failed or hung or tried.unknown):
        reasons = list(dict.fromkeys(_why_not_judged(tried).values())) or ["none of its commands is replayed"]
        not_applicable(Cause.NOT_RUN, some(reasons))
    return failed


def _evidence_of(tried: TrialResults) -> dict[str, Any]:
    """Returns what ran, passed, failed and was not judged. Empty values are left out."""
    outcomes = tried.outcomes
    passed = [outcome for outcome in outcomes if outcome.passed]
    evidence = {
        Evidence.PASSED: len(passed),
        Evidence.RAN: [_commands_of(outcome) for outcome in outcomes if not outcome.not_judged],
        Evidence.FAILED: failures_by_trial(outcomes),
        Evidence.NOT_JUDGED: _why_not_judged(tried),
        Evidence.NOT_REPLAYED: tried.not_replayed,
        Evidence.NOT_ITS_OWN: bool(passed) and not any(outcome.trial.is_own for outcome in passed),
    }
    return {name: value for name, value in evidence.items() if value}


def failures_by_trial(outcomes: Iterable[Outcome]) -> dict[str, str]:
    """Returns the text of each failure by the name of its trial, for the evidence."""
    return {outcome.trial.name: outcome.failure.text for outcome in outcomes if outcome.failure}


def _why_not_judged(tried: TrialResults) -> dict[str, str]:
    return {outcome.trial.name: outcome.not_judged for outcome in tried.outcomes if outcome.not_judged}


def _report_hung_trials(
    hung: Sequence[Outcome], module: ModuleFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    names = [outcome.trial.name for outcome in hung]
    command = command_to_repeat(module, _commands_of(hung[0]))
    evidence[Evidence.REPEAT] = command
    message = f"{some(names)} did not end; {_how_to_repeat(module, command)}"
    report_unknown(Unknown(Cause.TIMEOUT, message), problems)
    problems.add_parts(Cause.TIMEOUT, names)


def report_unknown(unknown: Unknown, problems: Problems) -> None:
    """Reports a step that gave no answer, as an error of the stack.

    Other people's software can hang for reasons of its own. That must not keep a node out of service.
    """
    problems.add(Problem(Status.ERROR, unknown.cause, unknown.message, scope=Scope.STACK))


def report_failures(
    status: Status,
    usual_cause: Cause,
    failed: Sequence[Outcome],
    tried: TrialResults,
    because: Sequence[Key],
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Reports the failed trials, with one problem for each cause.

    The message names the first trial with that cause, and the command that repeats it.
    """
    by_cause: dict[Cause, list[Outcome]] = {}
    for outcome in failed:
        assert outcome.failure
        by_cause.setdefault(outcome.failure.cause or outcome.trial.cause or usual_cause, []).append(outcome)
    for cause, same_cause in by_cause.items():
        first = same_cause[0]
        assert first.failure
        name = one_line(first.trial.name, 120)
        if first.was_built and first.trial.check == Check.TINY_BUILD:
            name = f"what {name} built"
        message = f"{name} {first.failure.text}"
        if len(same_cause) > 1:
            message += f" ({len(same_cause)} of {len(tried.outcomes)} fail)"
        command = command_to_repeat(tried.module, _commands_of(first))
        evidence.setdefault(Evidence.REPEAT, command)
        message += f"; {_how_to_repeat(tried.module, command)}"
        parts = tuple(outcome.trial.name for outcome in same_cause)
        problems.add(Problem(status, cause, message, tuple(because), Scope.STACK, parts=parts))


def command_to_repeat(module: ModuleFacts, command: str) -> str:
    """Returns what a user types to load the module and run the command."""
    loads = [f"module load {shlex.quote(name)}" for name in module.working_order]
    return " && ".join([*loads, command])


def status_of_failures(failed: Sequence[Outcome]) -> Status:
    """Returns FAIL if the module's own software fails or gives a wrong answer, and otherwise WARN."""
    for outcome in failed:
        is_wrong = outcome.trial.is_own and outcome.failure and outcome.failure.is_a_wrong_answer
        if is_wrong or outcome.trial.bearing is Importance.ESSENTIAL:
            return Status.FAIL
    return Status.WARN


def explanations(tried: TrialResults, failed: Sequence[Outcome], stack: Stack, deep: DeepFacts) -> list[Key]:
    """Returns the results that may explain these failures.

    These are the simpler checks of the same module, and dependencies that are broken or fail in the same way.
    """
    module = tried.module
    keys = [module.key(Check.PATHS), module.key(Check.PROGRAMS)]
    if failed:
        keys += map(module.key, _EXPLAINED_BY.get(failed[0].trial.check, ()))
    failures = {outcome.failure for outcome in failed if outcome.failure and outcome.failure.quote}
    lacks_a_library = any(failure.cause == Cause.LIBRARY_MISSING for failure in failures)
    for dependency in stack.dependencies_of(module):
        if dependency.main_gap or (lacks_a_library and dependency.seen_install.missing_sanity_paths):
            keys.append(dependency.key(Check.PATHS))
        if failures:
            keys += _results_with_the_same_failures(dependency, failures, deep)
    return keys


def _results_with_the_same_failures(
    module: ModuleFacts, failures: set[Failure], deep: DeepFacts
) -> list[Key]:
    """Returns the checks of this module in which all these failures occur too."""
    keys = []
    for check, by_module in deep.tried.items():
        tried = by_module.get(module)
        if tried and failures <= {outcome.failure for outcome in tried.outcomes}:
            keys.append(module.key(check))
    return keys


def _commands_of(outcome: Outcome) -> str:
    trial = outcome.trial
    commands = f"{trial.command} && {trial.then}" if trial.then else trial.command
    # A script of several lines may call exit and write files, so it gets a subshell and a new folder.
    return f'(cd "$(mktemp -d)"\n{commands}\n)' if "\n" in commands else commands


def _how_to_repeat(module: ModuleFacts, command: str) -> str:
    if "\n" in command:  # A message has only one line.
        return f"`modproof check --deep -v {shlex.quote(module.name)}` shows the commands"
    return f"repeat: {command}"
