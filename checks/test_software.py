"""Checks of --deep: the software behind each module runs."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Any

from modproof.base.text import some
from modproof.engine.outcome import Problems, not_applicable
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.failures import Failure
from modproof.observe.running.system_tools import BrokenTool
from modproof.observe.running.trial import Outcome
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.parts import file_part
from modproof.results.problem import Problem
from modproof.results.result import Status
from modproof.survey.deep.deep_facts import DeepFacts, PlugIns, SystemTools, TrialResults
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.sandbox.sandbox import Sandbox
from modproof.system.workers import Unknown

from ._file_problems import status_of, texts_by_path
from ._trials import (
    command_to_repeat,
    explanations,
    failures_by_trial,
    judge_trials,
    record_outcomes,
    report_failures,
    report_unknown,
    status_of_failures,
)


def test_sandbox(sandbox: Sandbox | Unknown, problems: Problems, evidence: dict[str, Any]) -> None:
    """A sandbox was set up. The evidence says which protections it has."""
    if isinstance(sandbox, Unknown):
        report_unknown(sandbox, problems)
    else:
        evidence[Evidence.SANDBOX] = sandbox.description


def test_sanity_commands(
    replayed: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The help and version commands that EasyBuild recorded as passing still pass."""
    judge_trials(replayed, Cause.SANITY_COMMAND_FAILED, stack, deep, problems, evidence, status=Status.FAIL)


def test_imports(
    imported: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The module's own packages load. A broken package that was installed as a dependency is only a note."""
    failed = record_outcomes(imported, problems, evidence)
    counting = [
        outcome for outcome in imported.outcomes if outcome.trial.bearing is not Importance.INCIDENTAL
    ]
    notes = failures_by_trial(each for each in failed if each not in counting)
    if notes:
        evidence[Evidence.NOTES] = notes
    failed = sorted((each for each in failed if each in counting), key=lambda each: not _is_essential(each))
    is_fatal = any(map(_is_essential, failed)) or not any(outcome.passed for outcome in counting)
    because = explanations(imported, failed, stack, deep)
    status = Status.FAIL if is_fatal else Status.WARN
    report_failures(status, Cause.IMPORT_FAILED, failed, imported, because, problems, evidence)


def test_tiny_build(
    built: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Each compiler, compiler wrapper and pkg-config file builds a small program, which runs."""
    built = replace(built, outcomes=tuple(map(_as_a_build, built.outcomes)))
    failed = sorted(record_outcomes(built, problems, evidence), key=lambda each: not _is_essential(each))
    # A package may have pkg-config files for variants that need more software. Those are only notes.
    if any(each.passed and not each.trial.is_own for each in built.outcomes):
        variants = [
            each for each in failed if each.trial.bearing is Importance.INCIDENTAL and not each.was_built
        ]
        failed = [each for each in failed if each not in variants]
        if variants:
            evidence[Evidence.NOTES] = failures_by_trial(variants)
    because = explanations(built, failed, stack, deep)
    report_failures(
        status_of_failures(failed), Cause.BUILD_FAILED, failed, built, because, problems, evidence
    )


def test_cuda_compiler(compiled: TrialResults, problems: Problems, evidence: dict[str, Any]) -> None:
    """The nvcc and the GCC that a module loads compile together. Each pair is tried and reported once."""
    failed = record_outcomes(compiled, problems, evidence)
    if failed and compiled.shared_with:
        not_applicable(
            Cause.NOT_APPLICABLE,
            f"the fault of this nvcc and GCC is reported for {compiled.shared_with.name}",
        )
    # An application's own programs run even if nothing compiles, so an application only gets a warning.
    install = compiled.module.seen_install
    status = Status.WARN if install.programs and not install.toolkit else Status.FAIL
    because = [compiled.module.key(Check.NVCC)]
    report_failures(status, Cause.BUILD_FAILED, failed, compiled, because, problems, evidence)


def test_main_program(
    started: TrialResults, stack: Stack, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The module's main program starts. It may not support --version, so only a failure to start counts."""
    status = Status.FAIL
    for outcome in started.outcomes:
        failure = outcome.failure
        if outcome.timed_out:
            not_applicable(Cause.NOT_RUN, f"{outcome.trial.name} did not end; it may not know the option")
        if failure and not (failure.cause or failure.never_started):
            if not failure.crashed:
                not_applicable(Cause.NOT_APPLICABLE, f"{outcome.trial.name} starts, and gives no version")
            status = Status.WARN  # Some programs crash on an option that they do not know.
    judge_trials(started, Cause.PROGRAM_FAILED, stack, deep, problems, evidence, status=status)


def test_plug_ins(plug_ins: PlugIns, problems: Problems, evidence: dict[str, Any]) -> None:
    """The plug-ins on the module's search paths find their libraries."""
    module, libraries = plug_ins.module, plug_ins.libraries
    evidence[Evidence.PASSED] = libraries.count - len(libraries.troubles)
    if libraries.troubles:
        evidence[Evidence.FAILED] = texts_by_path(libraries.troubles)
    if plug_ins.missing_folders:
        evidence["folders"] = plug_ins.missing_folders
        problems.warn(
            Cause.PATH_MISSING, f"the plug-in folder {some(plug_ins.missing_folders)} does not exist"
        )
    notes = texts_by_path([each for each in libraries.troubles if each.bearing is Importance.INCIDENTAL])
    if notes:
        evidence[Evidence.NOTES] = notes
    if file_problems := [each for each in libraries.troubles if each.program not in notes]:
        first = file_problems[0]
        evidence[Evidence.REPEAT] = command_to_repeat(module, shlex.join(["ldd", "-r", first.program]))
        message = f"the plug-in {os.path.basename(first.program)} {first.text}"
        if libraries.count > 1:
            message += f" ({len(file_problems)} of {libraries.count} are broken)"
        message += f"; repeat: {evidence[Evidence.REPEAT]}"
        parts = [file_part(each.program) for each in file_problems]
        because = (module.key(Check.PATHS),)
        problems.add(Problem(status_of(file_problems), first.cause, message, because, parts=tuple(parts)))


def test_system_tools(
    system_tools: SystemTools, deep: DeepFacts, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The system's tools still work with the module loaded.

    A library that breaks them is reported only once, for the first module that brings it.
    """
    module = system_tools.module
    if system_tools.why_skipped:
        not_applicable(Cause.NOT_RUN, system_tools.why_skipped)
    if isinstance(system_tools.broken, Unknown):
        report_unknown(system_tools.broken, problems)
        return
    by_culprit: dict[str, list[BrokenTool]] = {}
    for tool in system_tools.broken:
        by_culprit.setdefault(_culprit_of(tool), []).append(tool)
    reported_for = {culprit: _first_to_bring(culprit, deep) for culprit in by_culprit}
    if by_culprit:
        evidence[Evidence.FAILED] = {tool.command: tool.text for tool in system_tools.broken}
    if reported_for and module not in reported_for.values():
        not_applicable(
            Cause.NOT_APPLICABLE,
            f"what breaks the system's tools is reported for {next(iter(reported_for.values())).name}",
        )
    for culprit, tools in by_culprit.items():
        if reported_for[culprit] is module:
            first = tools[0]
            names = some(list(dict.fromkeys(tool.command.split()[0] for tool in tools)))
            command = evidence[Evidence.REPEAT] = command_to_repeat(module, first.command)
            what = f"{first.library or 'its environment'} breaks the system's {names}"
            message = f"{what}: `{first.command}` {first.text}; repeat: {command}"
            problems.warn(Cause.SYSTEM_TOOL_BROKEN, message, parts=[tool.command for tool in tools])


def _is_essential(outcome: Outcome) -> bool:
    return outcome.trial.bearing is Importance.ESSENTIAL


def _as_a_build(outcome: Outcome) -> Outcome:
    """Corrects the outcome of a build that failed for a reason which is not a fault.

    For example, an MPI may be built without Fortran on purpose.
    """
    if outcome.failure and outcome.failure.is_about_a_missing_language:
        return Outcome(outcome.trial, not_judged="it was built without this language")
    if outcome.failure and outcome.failure.did_not_find_any(outcome.trial.may_lack):
        return Outcome(outcome.trial, not_judged="conda has not installed its compiler")
    if outcome.failure and outcome.failure.cause == Cause.HOST_COMPILER_MISSING:  # That is nvcc's.
        return replace(outcome, failure=Failure(outcome.failure.text, quote=outcome.failure.quote))
    return outcome


def _culprit_of(tool: BrokenTool) -> str:
    return tool.library or tool.text


def _first_to_bring(culprit: str, deep: DeepFacts) -> ModuleFacts:
    """Returns the module for which to report a library that breaks the system's tools.

    That is the module whose install holds the library. Otherwise it is the first module that breaks the tools
    in this way, and dependencies come before the modules that load them.
    """
    bringers = [
        tools.module
        for tools in deep.system_tools
        if not isinstance(tools.broken, Unknown) and culprit in map(_culprit_of, tools.broken)
    ]
    owners = [module for module in bringers if culprit.startswith(f"{module.seen_install.real_root}/")]
    return (owners or bringers)[0]
