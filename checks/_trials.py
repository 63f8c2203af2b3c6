"""Turns the outcomes of a module's trials into evidence and problems."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

from modproof.base.text import one_line, some
from modproof.engine.outcome import Problems, not_applicable
from modproof.observe.installs.programs import Bearing
from modproof.observe.running.trial import Outcome
from modproof.results.causes import Cause, Scope
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.deep.deep_facts import DeepFacts, Tried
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
    tried: Tried,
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


def record_outcomes(tried: Tried, problems: Problems, evidence: dict[str, Any]) -> list[Outcome]:
    """Notes all that is no failure, and ends the check if nothing was found out."""
    failed = [outcome for outcome in tried.outcomes if outcome.failure]
    passed = [outcome.trial.name for outcome in tried.outcomes if outcome.passed]
    not_judged = {outcome.trial.name: outcome.not_judged for outcome in tried.outcomes if outcome.not_judged}
    noted = {
        Evidence.PASSED: len(passed),
        Evidence.RAN: [_commands_of(outcome) for outcome in tried.outcomes if not outcome.not_judged],
        Evidence.FAILED: {outcome.trial.name: outcome.failure.text for outcome in failed if outcome.failure},
        Evidence.NOT_JUDGED: not_judged,
        Evidence.NOT_REPLAYED: tried.not_replayed,
        Evidence.NOT_ITS_OWN: bool(passed)
        and not any(each.passed and each.trial.is_own for each in tried.outcomes),
    }
    evidence.update((name, value) for name, value in noted.items() if value)
    if tried.unknown:
        report_unknown(tried.unknown, problems)
    if hung := [outcome for outcome in tried.outcomes if outcome.timed_out]:
        names = [outcome.trial.name for outcome in hung]
        evidence[Evidence.REPEAT] = command_to_repeat(tried.module, _commands_of(hung[0]))
        message = f"{some(names)} did not end; {_how_to_repeat(tried.module, evidence[Evidence.REPEAT])}"
        report_unknown(Unknown(Cause.TIMEOUT, message), problems)
        problems.add_parts(Cause.TIMEOUT, names)
    if not (passed or failed or hung or tried.unknown):
        reasons = list(dict.fromkeys(not_judged.values())) or ["no command of it is replayed"]
        not_applicable(Cause.NOT_RUN, some(reasons))
    return failed


def report_unknown(unknown: Unknown, problems: Problems) -> None:
    """Reports a step that gave no answer, as an error of the stack.

    Other people's software can hang for reasons of its own. That must not keep a node out of service.
    """
    problems.add(Problem(Status.ERROR, unknown.cause, unknown.message, scope=Scope.STACK))


def report_failures(
    status: Status,
    usual_cause: Cause,
    failed: Sequence[Outcome],
    tried: Tried,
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
        if is_wrong or outcome.trial.bearing is Bearing.ESSENTIAL:
            return Status.FAIL
    return Status.WARN


def explanations(tried: Tried, failed: Sequence[Outcome], stack: Stack, deep: DeepFacts) -> list[Key]:
    """What the default check found in this module, and dependencies that fail in the same words."""
    module = tried.module
    keys = [module.key(Check.PATHS), module.key(Check.PROGRAMS)]
    failures = {outcome.failure for outcome in failed if outcome.failure and ": " in outcome.failure.text}
    lacks_a_library = any(failure.cause == Cause.LIBRARY_MISSING for failure in failures)
    for check in _EXPLAINED_BY.get(failed[0].trial.check, ()) if failed else ():
        keys.append(module.key(check))
    for dependency in stack.dependencies_of(module):
        if dependency.main_gap or (lacks_a_library and dependency.seen_install.missing_sanity_paths):
            keys.append(dependency.key(Check.PATHS))
        for check, by_module in deep.tried.items():
            theirs = by_module.get(dependency)
            if theirs and failures and failures <= {outcome.failure for outcome in theirs.outcomes}:
                keys.append(dependency.key(check))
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
