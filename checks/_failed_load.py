"""Finds the one cause of a load that failed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from modproof.base.text import some
from modproof.config.plan import Plan
from modproof.engine.outcome import CheckEnded, end_with_error, end_with_failure, not_applicable
from modproof.observe.modules.failure import Failure, FailureKind
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.known_secrets import public_text
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack

from ._exemptions import exempt_if_for_another_group

_CAUSES = {
    FailureKind.CONFLICT: Cause.MODULE_CONFLICT,
    FailureKind.SWAP: Cause.VERSION_SWAP,
    FailureKind.ERROR: Cause.MODULEFILE_ERROR,
    FailureKind.VARIANT: Cause.MODULEFILE_ERROR,
    FailureKind.ENDS_THE_SHELL: Cause.NOT_LOADED,
    FailureKind.FORBIDDEN: Cause.DEPENDENCY_BROKEN,
}


@dataclass(frozen=True)
class _Case:
    """A failed load, with the facts that the rules below need to explain it."""

    module: ModuleFacts
    load: Load
    failure: Failure
    stack: Stack
    plan: Plan
    evidence: dict[str, Any]

    @property
    def is_in_its_own_file(self) -> bool:
        return self.failure.culprit in ("", self.module.name)

    @property
    def is_itself_not_found(self) -> bool:
        return self.failure.kind is FailureKind.MISSING and self.module.name in self.failure.names

    @property
    def broken_dependencies(self) -> list[ModuleFacts]:
        """The dependencies that were involved in the failure and do not load alone either, deepest first."""
        involved = [*self.failure.names, *reversed(self.failure.chain)]
        broken = [each for each in self.stack.dependencies_of(self.module) if not each.loaded]
        found = [each for name in involved for each in broken if each.name == name]
        # The module system does not find an unusable modulefile, even by a name with no version.
        # So such a file is also matched by its package name.
        return found + [
            each for each in broken if each.file.cause and each.package in map(short_name, involved)
        ]

    @property
    def dependency_results(self) -> list[Key]:
        return [dependency.key(Check.LOAD) for dependency in self.broken_dependencies]

    def quote(self, words: str) -> str:
        return public_text(words, self.module, self.stack)


def explain_failed_load(
    module: ModuleFacts, load: Load, stack: Stack, plan: Plan, evidence: dict[str, Any]
) -> NoReturn:
    """Ends the check with the cause that the first matching rule gives.

    The order matters. For example, a hang and bad syntax come first, because a site cannot exempt them.
    """
    case = _Case(module, load, load.failure or Failure(FailureKind.STOPPED), stack, plan, evidence)
    _if_it_timed_out(case)
    _if_it_does_not_parse(case)
    _if_a_dependency_is_gone(case)
    _if_the_site_exempts_it(case)
    _if_the_module_system_refuses_it(case)
    _if_a_variant_needs_a_value(case)
    _if_a_dependency_is_broken(case)
    _if_it_prompts(case)
    _if_its_output_broke_the_shell(case)
    _if_it_stopped(case)
    _if_the_module_system_says_why(case)
    _if_a_prerequisite_is_unmet(case)
    _if_a_module_is_not_found(case)
    _otherwise(case)


def _if_it_timed_out(case: _Case) -> None:
    if case.load.timed_out:
        end_with_error(
            Cause.MODULEFILE_HANGS, "the load did not end in time", because=case.dependency_results
        )


def _if_it_does_not_parse(case: _Case) -> None:
    if case.failure.kind is FailureKind.SYNTAX:
        end_with_failure(Cause.MODULEFILE_SYNTAX, case.quote(case.failure.text), case.dependency_results)


def _if_a_dependency_is_gone(case: _Case) -> None:
    failure, stack = case.failure, case.stack
    if failure.kind is not FailureKind.MISSING:
        return
    gone = [name for name in failure.names if not stack.named(name) and not stack.versions_of(name)]
    gone = sorted(name for name in gone if name not in stack.unreached_modules)
    if not gone or any(stack.unreadable_folders_for(name) for name in gone):
        return
    case.evidence["missing_modules"] = gone
    because: tuple[Key, ...] = (Key(Check.MODULE_TREES),)
    if not case.is_in_its_own_file:
        because += tuple(case.dependency_results)
    message = f"{some(gone)} {'is' if len(gone) == 1 else 'are'} gone"
    remedy = f"reinstall {some(gone)}"
    if failure.lost_levels:
        message += f", and so is the folder {failure.lost_levels[0]}, which it adds to MODULEPATH"
        remedy = f"restore that folder, or {remedy}"
    raise CheckEnded(Problem(Status.FAIL, Cause.DEPENDENCY_MISSING, message, because, remedy=remedy))


def _if_the_site_exempts_it(case: _Case) -> None:
    if case.module.settings.refuses:
        not_applicable(Cause.DECLARED_REFUSAL, case.module.settings.refuses)
    exempt_if_for_another_group(case.module, case.plan)


def _if_the_module_system_refuses_it(case: _Case) -> None:
    if case.failure.kind is FailureKind.FORBIDDEN and case.is_in_its_own_file:
        not_applicable(Cause.DECLARED_REFUSAL, case.quote(case.failure.text))
    if case.module.omitted_by_avail and (case.is_itself_not_found or case.load.failure is None):
        not_applicable(Cause.DECLARED_REFUSAL, "the module system neither lists it nor finds it by name")


def _if_a_variant_needs_a_value(case: _Case) -> None:
    failure = case.failure
    if failure.kind is FailureKind.VARIANT and case.is_in_its_own_file and len(failure.names) == 1:
        variant = failure.names[0]
        if variant.replace("-", "_").isidentifier():
            not_applicable(
                Cause.DECLARED_REFUSAL, f"its variant {variant} has no default and no list of values"
            )


def _if_a_dependency_is_broken(case: _Case) -> None:
    if broken := case.broken_dependencies:
        message = f"needs {broken[0].name}, which does not load"
        end_with_failure(Cause.DEPENDENCY_BROKEN, message, because=case.dependency_results)


def _if_it_prompts(case: _Case) -> None:
    if case.load.read_stdin:
        end_with_failure(
            Cause.MODULEFILE_PROMPTS, "loading it reads standard input, and fails with no answer"
        )


def _if_its_output_broke_the_shell(case: _Case) -> None:
    if case.load.printed and case.failure.kind is FailureKind.STOPPED:
        message = (
            f"it prints text that the shell runs as code, so the load fails: {case.quote(case.load.printed)}"
        )
        end_with_failure(Cause.MODULEFILE_PRINTS, message)


def _if_it_stopped(case: _Case) -> None:
    """Reports a load that stopped with a message.

    Some modulefiles print why they refuse, then call `break`. A crash of Lmod itself is reported here too.
    """
    failure = case.failure
    if failure.kind is FailureKind.STOPPED and failure.own_words:
        remedy = "if this is on purpose, give the module `refuses` or `group` in the site file"
        text = f"it does not load, and says: {case.quote(failure.own_words)}"
        because = () if failure.chain else (Key(Check.SPIDER_CACHE),)
        raise CheckEnded(Problem(Status.FAIL, Cause.NOT_LOADED, text, because, remedy=remedy))
    if failure.kind is FailureKind.STOPPED and failure.text:
        end_with_failure(Cause.MODULEFILE_ERROR, case.quote(failure.text))


def _if_the_module_system_says_why(case: _Case) -> None:
    if cause := _CAUSES.get(case.failure.kind):
        where = "" if case.is_in_its_own_file else f"{case.failure.culprit}: "
        end_with_failure(cause, where + case.quote(case.failure.text))


def _if_a_prerequisite_is_unmet(case: _Case) -> None:
    failure = case.failure
    if failure.kind is not FailureKind.PREREQUISITE:
        return
    case.evidence["missing_modules"] = failure.names
    names = " or ".join(failure.names) if failure.any_of else some(failure.names)
    if case.load.levels:
        message = f"{failure.culprit} needs {names} loaded first, and this load does not do that"
        remedy = f"load {names} in the modulefile of {case.module.name}, after it extends MODULEPATH"
        raise CheckEnded(Problem(Status.FAIL, Cause.DEPENDENCY_MISSING, message, remedy=remedy))
    message = f"no order that was tried loads all its prerequisites: {failure.culprit} needs {names}"
    end_with_failure(Cause.MODULE_CONFLICT, message)


def _if_a_module_is_not_found(case: _Case) -> None:
    failure = case.failure
    if case.is_itself_not_found:
        remedy = "rename it without wildcards or, if it replaces its own parent, move it beside that parent"
        text = "the module system does not find it by its name"
        raise CheckEnded(Problem(Status.FAIL, Cause.NOT_LOADED, text, remedy=remedy))
    if failure.kind is FailureKind.MISSING:
        case.evidence["missing_modules"] = failure.names
        remedy = (
            "first load the module that adds its folder to MODULEPATH, or add that folder before the load"
        )
        text = f"{some(failure.names)} exists, but is not on MODULEPATH yet"
        raise CheckEnded(Problem(Status.FAIL, Cause.DEPENDENCY_MISSING, text, remedy=remedy))


def _otherwise(case: _Case) -> NoReturn:
    for name in case.load.loaded:
        if short_name(name) == case.module.package:
            end_with_failure(Cause.NOT_LOADED, f"{name} is loaded instead")
    end_with_failure(
        Cause.NOT_LOADED, f"the load ends with status {case.load.status}, and the module is not loaded"
    )
