"""Finds the one cause of a load that failed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from modproof.base.text import some
from modproof.config.plan import Plan
from modproof.engine.outcome import CheckEnded, Problem, end_with_error, end_with_failure, not_applicable
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.model import Key, Status
from modproof.survey.known_secrets import quoted
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.stack import Stack

from ._exemptions import exempt_if_for_another_group


@dataclass(frozen=True)
class _Failure:
    module: ModuleFacts
    load: Load
    stack: Stack
    plan: Plan
    broken_dependencies: list[ModuleFacts]
    evidence: dict[str, Any]

    @property
    def their_results(self) -> list[Key]:
        return [dependency.key(Check.LOAD) for dependency in self.broken_dependencies]

    def quote(self, words: str) -> str:
        return quoted(words, self.module, self.stack)


def explain_failed_load(
    module: ModuleFacts, load: Load, stack: Stack, plan: Plan, evidence: dict[str, Any]
) -> NoReturn:
    """Ends the check by the first rule that fits. A site cannot exempt a hang or bad syntax."""
    broken = [
        dependency
        for dependency in stack.dependencies_of(module)
        if not dependency.loaded and _was_asked_for(dependency, module, load)
    ]
    failure = _Failure(module, load, stack, plan, broken, evidence)
    _if_it_timed_out(failure)
    _if_it_does_not_parse(failure)
    _if_a_dependency_is_gone(failure)
    _if_the_site_exempts_it(failure)
    _if_the_module_system_withholds_it(failure)
    _if_a_dependency_is_broken(failure)
    _if_it_prompts(failure)
    _if_it_explains_itself(failure)
    _if_its_output_broke_the_shell(failure)
    _if_the_module_system_says_why(failure)
    _otherwise(failure)


def _if_it_timed_out(failure: _Failure) -> None:
    if not failure.load.timed_out:
        return
    # To word an error, Lmod reads every modulefile. So one that hangs also holds up this load's error.
    others = [module.load for module in failure.stack.modules if module is not failure.module]
    another_hangs = any(isinstance(load, Load) and load.timed_out for load in others)
    gone = [name for name in failure.module.pinned if not failure.stack.named(name)]
    if another_hangs and gone:
        _end_for_lack_of(gone, failure, [Key(Check.MODULE_TREES)])
    end_with_error(Cause.MODULEFILE_HANGS, "the load did not end in time", because=failure.their_results)


def _if_it_does_not_parse(failure: _Failure) -> None:
    message = failure.load.message
    if message and message.cause == Cause.MODULEFILE_SYNTAX:
        names_this_file = failure.module.file.path in message.text
        because = [] if names_this_file else failure.their_results
        end_with_failure(message.cause, failure.quote(message.text), because)


def _if_a_dependency_is_gone(failure: _Failure) -> None:
    module, message, stack = failure.module, failure.load.message, failure.stack
    if not message or message.cause != Cause.DEPENDENCY_MISSING:
        return
    gone = [name for name in message.names if not stack.named(name) and not stack.versions_of(name)]
    gone = [name for name in gone if name not in stack.unreached_modules]
    if not gone or any(stack.closed_folders_over(name) for name in gone):
        return
    because = [Key(Check.MODULE_TREES)]
    load_first = failure.load.asked[len(module.parents) : -1]
    asks_for_it_itself = set(gone) & {*module.file.hints.needs, *load_first}
    if not asks_for_it_itself:
        because += failure.their_results
    _end_for_lack_of(gone, failure, because)


def _end_for_lack_of(gone: list[str], failure: _Failure, because: list[Key]) -> NoReturn:
    failure.evidence["missing_modules"] = gone
    message = f"{some(gone)} {'is' if len(gone) == 1 else 'are'} gone"
    remedy = f"reinstall {some(gone)}"
    raise CheckEnded(Problem(Status.FAIL, Cause.DEPENDENCY_MISSING, message, tuple(because), remedy=remedy))


def _if_the_site_exempts_it(failure: _Failure) -> None:
    if failure.module.settings.refuses:
        not_applicable(Cause.DECLARED_REFUSAL, failure.module.settings.refuses)
    exempt_if_for_another_group(failure.module, failure.plan)


def _if_the_module_system_withholds_it(failure: _Failure) -> None:
    module, message = failure.module, failure.load.message
    # Where the site gives a reason, Lmod prints nothing else.
    if message and (module.forbidden or f" {module.name} is denied" in message.text):
        not_applicable(Cause.DECLARED_REFUSAL, failure.quote(message.text))
    if module.left_out and (message is None or module.name in message.names):
        not_applicable(Cause.DECLARED_REFUSAL, "the module system neither lists it nor finds it by name")


def _if_it_prompts(failure: _Failure) -> None:
    # To word the error for a missing module, Lmod reads every modulefile, and one of those may prompt.
    message = failure.load.message
    if failure.load.read_stdin and not (message and message.cause == Cause.DEPENDENCY_MISSING):
        end_with_failure(
            Cause.MODULEFILE_PROMPTS, "loading it reads standard input, and fails with no answer"
        )


def _if_it_explains_itself(failure: _Failure) -> None:
    """A gate prints its reason and breaks. The module system's error then says only that it is not loaded."""
    load, message = failure.load, failure.load.message
    words = load.said
    if message:
        says_nothing = failure.module.name in message.names or "evaluation aborted" in message.text
        words = message.own_words if says_nothing else ""
    if words and not load.printed and not words.startswith("Lmod is automatically replacing"):
        remedy = "if that is meant, give the module `refuses` or `group` in the site file"
        text = f"it does not load, and says: {failure.quote(words)}"
        raise CheckEnded(Problem(Status.FAIL, Cause.NOT_LOADED, text, remedy=remedy))


def _if_a_dependency_is_broken(failure: _Failure) -> None:
    if failure.broken_dependencies:
        message = f"needs {failure.broken_dependencies[0].name}, which does not load"
        end_with_failure(Cause.DEPENDENCY_BROKEN, message, because=failure.their_results)


def _if_its_output_broke_the_shell(failure: _Failure) -> None:
    if failure.load.printed:
        message = (
            f"the shell runs what it prints, and the load is lost: {failure.quote(failure.load.printed)}"
        )
        end_with_failure(Cause.MODULEFILE_PRINTS, message)


def _if_the_module_system_says_why(failure: _Failure) -> None:
    message = failure.load.message
    if not message:
        return
    words = failure.quote(message.text)
    if message.cause in (Cause.MODULE_CONFLICT, Cause.VERSION_SWAP, Cause.MODULEFILE_ERROR):
        end_with_failure(message.cause, words)
    if message.cause == Cause.DECLARED_REFUSAL:
        end_with_failure(Cause.DEPENDENCY_BROKEN, words)
    if failure.module.name in message.names:
        if "Unable to locate" in message.text or "automatically replacing" in message.own_words:
            remedy = "rename it without wildcards or, if it replaces its own parent, put it beside that one"
            raise CheckEnded(Problem(Status.FAIL, Cause.NOT_LOADED, words, remedy=remedy))
        return
    failure.evidence["missing_modules"] = message.names
    if message.asks_for_prerequisites:
        end_with_failure(
            Cause.MODULE_CONFLICT, f"its prerequisites load together in no order that was tried: {words}"
        )
    remedy = "load the module that opens its folder first, or extend MODULEPATH before the load"
    text = f"{some(message.names)} exists, but is not on MODULEPATH yet"
    raise CheckEnded(Problem(Status.FAIL, Cause.DEPENDENCY_MISSING, text, remedy=remedy))


def _otherwise(failure: _Failure) -> NoReturn:
    for name in failure.load.loaded:
        if short_name(name) == failure.module.package:
            end_with_failure(Cause.NOT_LOADED, f"{name} is loaded instead")
    end_with_failure(Cause.NOT_LOADED, f"the load ends with status {failure.load.status} and no module")


def _was_asked_for(dependency: ModuleFacts, module: ModuleFacts, load: Load) -> bool:
    """Whether the dependency was named exactly, or fails with the same message as the module."""
    named = [*load.asked, *module.file.hints.needs, *(load.message.names if load.message else ())]
    if dependency.name in named or dependency.file.is_closed_folder:
        return True
    theirs = dependency.load
    return isinstance(theirs, Load) and (theirs.message, theirs.timed_out) == (load.message, load.timed_out)
