"""Every module loads, exactly and quietly, and leaves the versions that others need in place."""

from __future__ import annotations

from typing import Any

from modproof.config.expectations import required_module_breaches
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, end_with_failure, known
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import Session
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.model import Key
from modproof.survey.coverage import tree_of
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.stack import Stack

from ._exemptions import exempt_if_for_another_group
from ._failed_load import explain_failed_load


def test_load(
    module: ModuleFacts,
    stack: Stack,
    session: Session,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Exactly this module loads from a clean state, without printing, prompting or swapping a version."""
    if tree := tree_of(module, stack, session):
        evidence[Evidence.TREE] = tree
    if module.reused:
        evidence[Evidence.REUSED] = True
    _report_broken_file(module, plan, problems)
    load = known(module.load)
    if not load.succeeded:
        evidence["file"] = module.file.path
        explain_failed_load(module, load, stack, plan, evidence)

    for other in stack.loaded_by(load):
        if other.name == module.name and other.id != module.id:
            problems.warn("not-loaded", f"{other.file.path} is loaded in its place")
            return  # Any other problem belongs to the module that was loaded instead.
    _report_version_swaps(module, load, stack, problems)
    _report_side_effects(module, load, stack, problems)


def test_required(required_name: str, stack: Stack, problems: Problems) -> None:
    """A module that the site file names in full exists."""
    because = [Key(Check.MODULE_SYSTEM), Key(Check.MODULE_TREES)]
    because += [folder.key(Check.LOAD) for folder in stack.closed_folders_over(required_name)]
    problems.add_breaches(required_module_breaches(exists=bool(stack.named(required_name))), because)


def _report_broken_file(module: ModuleFacts, plan: Plan, problems: Problems) -> None:
    file = module.file
    if not file.cause:
        return
    if file.cause == "modulefile-unreadable":
        exempt_if_for_another_group(module, plan)
    if not module.loaded:
        end_with_failure(file.cause, file.problem)
    problems.warn(file.cause, file.problem)


def _report_version_swaps(module: ModuleFacts, load: Load, stack: Stack, problems: Problems) -> None:
    """A version that the module or one of its dependencies asks for was replaced by another."""
    dependencies = stack.dependencies_of(module)
    loaded, reported = set(load.loaded), set()
    for asker in (*dependencies, module):
        for needed in (*asker.pinned, *asker.parents):
            if needed in loaded or needed in reported or not stack.named(needed):
                continue
            # A dependency that does not get that version when loaded alone does not really need it.
            if asker is not module and not (asker.loaded and needed in asker.loaded.loaded):
                continue
            replacements = [name for name in load.loaded if short_name(name) == short_name(needed)]
            if not replacements:
                continue
            reported.add(needed)
            who = "it" if asker is module else asker.name
            because = _with_the_same_swap(dependencies, asker, replacements[0])
            problems.fail("version-swap", f"{replacements[0]} replaces {needed}, which {who} needs", because)


def _with_the_same_swap(dependencies: list[ModuleFacts], asker: ModuleFacts, replacement: str) -> list[Key]:
    keys = []
    for dependency in dependencies:
        if (
            dependency.loaded
            and asker.id in dependency.dependencies
            and replacement in dependency.loaded.loaded
        ):
            keys.append(dependency.key(Check.LOAD))
    return keys


def _report_side_effects(module: ModuleFacts, load: Load, stack: Stack, problems: Problems) -> None:
    """Prompting, printing and a bad status. What a dependency does on its own is reported there."""
    if load.clean:
        return
    their_loads = {}
    for dependency in stack.dependencies_of(module):
        # In a cycle, the dependency's load includes this module.
        if dependency.loaded and module.name not in dependency.loaded.loaded:
            their_loads[dependency.key(Check.LOAD)] = dependency.loaded

    if load.read_stdin:
        prompting = [key for key, theirs in their_loads.items() if theirs.read_stdin]
        problems.fail("modulefile-prompts", "loading it reads standard input", because=prompting)
    if load.printed and not any(theirs.printed for theirs in their_loads.values()):
        problems.warn("modulefile-prints", f"it prints to stdout: {load.printed}")
    elif load.status and not any(theirs.status for theirs in their_loads.values()):
        # Printed text runs as a command and fails, so that status would be the same problem twice.
        said = f": {load.said}" if load.said else ""
        problems.warn("load-warns", f"it loads, yet the status is {load.status}{said}")
