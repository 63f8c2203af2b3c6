"""Every module loads as itself, prints nothing, and replaces no version that another module needs."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from modproof.config.expectations import required_module_problems
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, end_with_failure, known, not_applicable
from modproof.observe.modules.load import Load
from modproof.observe.modules.session import Session
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.result import Key
from modproof.survey.coverage import tree_of
from modproof.survey.known_secrets import public_text
from modproof.survey.modules.dependencies import DependencyGraph
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack

from ._exemptions import exempt_if_for_another_group
from ._failed_load import explain_failed_load
from ._module_record import record_of
from ._swaps import is_on_modulepath, report_version_swaps


def test_load(
    any_module: ModuleFacts,
    stack: Stack,
    dependency_graph: DependencyGraph,
    session: Session,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Exactly this module loads from a clean state, without printing, prompting or swapping a version."""
    module = any_module
    if tree := tree_of(module, stack, session):
        evidence[Evidence.TREE] = tree
    evidence.update(record_of(module, dependency_graph))
    if module.why_skipped:
        not_applicable(Cause.SKIPPED, module.why_skipped)
    if module.part_of:
        not_applicable(Cause.NOT_APPLICABLE, f"it is a part of {module.part_of}, and is checked with that")
    if module.reused:
        evidence[Evidence.REUSED] = True
    elif module.not_reused_because:
        evidence[Evidence.NOT_REUSED] = module.not_reused_because
    _report_broken_file(module, plan, problems)
    load = known(module.load)
    if load.asked != (*module.parents, module.name):
        evidence[Evidence.LOADS] = load.asked
    if load.variants:
        evidence[Evidence.VARIANTS] = load.variants
    if module.fails_under:
        evidence[Evidence.FAILS_UNDER] = module.fails_under
    if load.after_login:
        evidence["after_login"] = True
    if not load.succeeded:
        evidence["file"] = module.file.path
        explain_failed_load(module, load, stack, plan, evidence)

    if other := _loaded_in_its_place(module, load, stack):
        # A compiler that replaces its parent takes its own folder off MODULEPATH. Lmod then loads the
        # module of that name from the next folder, which is not a fault.
        if not load.env.get("MODULEPATH") or is_on_modulepath(module, load):
            problems.warn(Cause.NOT_LOADED, f"{other.file.path} is loaded in its place")
        return  # Any other problem belongs to the module that was loaded instead.
    report_version_swaps(module, load, stack, session, problems)
    _report_side_effects(module, load, stack, problems)
    _report_other_shells(module, load, stack, problems)


def test_required(required_name: str, stack: Stack, problems: Problems) -> None:
    """A module that the site file names in full exists."""
    because = [Key(Check.MODULE_SYSTEM), Key(Check.MODULE_TREES)]
    because += [folder.key(Check.LOAD) for folder in stack.unreadable_folders_for(required_name)]
    problems.add_all(required_module_problems(exists=bool(stack.named(required_name))), because)


def _report_broken_file(module: ModuleFacts, plan: Plan, problems: Problems) -> None:
    file = module.file
    if not file.cause:
        return
    if file.cause == Cause.MODULEFILE_UNREADABLE:
        exempt_if_for_another_group(module, plan)
    if not module.loaded:
        end_with_failure(file.cause, file.problem)
    problems.warn(file.cause, file.problem)


def _loaded_in_its_place(module: ModuleFacts, load: Load, stack: Stack) -> ModuleFacts | None:
    """Returns the module with the same name that was loaded instead of this one, if any."""
    if module.file.path in load.files:
        return None
    others = (other for other in stack.loaded_by(load) if other.name == module.name and other.id != module.id)
    return next(others, None)


def _report_side_effects(module: ModuleFacts, load: Load, stack: Stack, problems: Problems) -> None:
    """Reports a load that prompts, prints, warns or gives a bad status.

    What a dependency also does when it is loaded alone is reported for that dependency.
    """
    if load.clean:
        return
    their_loads = _loads_of_dependencies(module, load, stack)
    if load.read_stdin:
        prompting = [key for key, theirs in their_loads.items() if theirs.read_stdin]
        problems.fail(Cause.MODULEFILE_PROMPTS, "loading it reads standard input", because=prompting)
    _report_first_warning(module, load, their_loads.values(), stack, problems)


def _loads_of_dependencies(module: ModuleFacts, load: Load, stack: Stack) -> dict[Key, Load]:
    """Returns the separate load of each dependency that may have caused a side effect of this load."""
    loads = {}
    for dependency in stack.dependencies_of(module):
        had_its_own_command = dependency.name in load.asked
        # In a cycle, the dependency's load includes this module, so it explains nothing.
        if dependency.loaded and module.name not in dependency.loaded.loaded and not had_its_own_command:
            loads[dependency.key(Check.LOAD)] = dependency.loaded
    return loads


def _report_first_warning(
    module: ModuleFacts, load: Load, their_loads: Collection[Load], stack: Stack, problems: Problems
) -> None:
    """Warns of the first side effect that no dependency has too.

    One problem often has several signs. For example, printed text runs as a command and gives a bad status.
    """
    if load.printed and not any(theirs.printed for theirs in their_loads):
        problems.warn(
            Cause.MODULEFILE_PRINTS, f"it prints to stdout: {public_text(load.printed, module, stack)}"
        )
    elif load.status and not any(theirs.status for theirs in their_loads):
        message = f"it loads, yet the status is {load.status}"
        if said := load.said or load.warning:
            message += f": {public_text(said, module, stack)}"
        problems.warn(Cause.LOAD_WARNS, message)
    elif load.warning and not any(theirs.warning for theirs in their_loads):
        problems.warn(
            Cause.LOAD_WARNS, f"it loads with a warning: {public_text(load.warning, module, stack)}"
        )
    elif load.job_problem and all(theirs.clean for theirs in their_loads):
        why = public_text(load.job_problem, module, stack)
        problems.warn(Cause.LOAD_WARNS, f"it fails in a job script that runs under `set -eu`: {why}")


def _report_other_shells(module: ModuleFacts, load: Load, stack: Stack, problems: Problems) -> None:
    for problem in load.shell_problems:
        dependencies = stack.dependencies_of(module)
        because = [each.key(Check.LOAD) for each in dependencies if _has_a_problem_in(problem.shell, each)]
        report = problems.fail if problem.is_fatal else problems.warn
        report(
            Cause.SHELL_UNSUPPORTED, public_text(problem.text, module, stack), because, parts=[problem.shell]
        )


def _has_a_problem_in(shell: str, module: ModuleFacts) -> bool:
    if not module.loaded:
        return False
    return any(problem.shell == shell for problem in module.loaded.shell_problems)
