"""Reports the programs and libraries that cannot start, each with the results that may explain it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from modproof.engine.outcome import Problems
from modproof.observe.installs.install import Install
from modproof.observe.installs.programs import Trouble
from modproof.results.causes import CAUSES, Cause
from modproof.results.check_ids import Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.installs.walks import Walks
from modproof.survey.modules.module_facts import ModuleFacts

from ._file_problems import by_cause, names_of, status_of, summary_of


def report_broken_files(
    file_problems: Sequence[Trouble],
    out_of: tuple[int, str],
    module: ModuleFacts,
    explain: Callable[[Sequence[Trouble]], list[Key]],
    problems: Problems,
) -> None:
    """Reports these broken files, with one problem for each cause.

    If the check has already reported a cause, the files are only added to the parts of that problem. `out_of`
    says how many files of this kind the module has, as in `(12, "programs")`.
    """
    for cause, same_cause in by_cause(file_problems).items():
        status = status_of(same_cause)
        if any(said.cause == cause and said.status in (status, Status.FAIL) for said in problems.found):
            problems.add_parts(cause, names_of(same_cause))
            continue
        message, because = summary_of(same_cause, *out_of), tuple(explain(same_cause))
        problem = Problem(status, cause, message, because, parts=tuple(names_of(same_cause)))
        problems.add(_after_a_move(problem, module) if module.seen_install.moved_from else problem)


def _after_a_move(problem: Problem, module: ModuleFacts) -> Problem:
    """Adds that the install was moved. The admin must fix the move, whatever it has broken."""
    return replace(
        problem,
        message=f"{problem.message}; the install was moved from {module.seen_install.moved_from}",
        because=(module.key(Check.INSTALL_FILES), *problem.because),
        remedy=CAUSES[Cause.INSTALL_MOVED].remedy_for(module.name),
    )


def explanations(
    file_problems: Sequence[Trouble], module: ModuleFacts, dependencies: Sequence[ModuleFacts], walks: Walks
) -> list[Key]:
    """The results that name the very file which these troubles come from."""
    needed = {path for each in file_problems for path in (each.culprit, each.wanted) if path}
    names = {each.library for each in file_problems if each.cause == Cause.LIBRARY_MISSING}

    def is_needed(path: str) -> bool:
        return os.path.basename(path) in names or any(f"{each}/".startswith(f"{path}/") for each in needed)

    is_about_libraries = all(each in module.seen_install.library_troubles for each in file_problems)
    keys = []
    if is_about_libraries and module.seen_install.missing_sanity_paths:
        keys.append(module.key(Check.PATHS))
    for owner in (module, *dependencies):
        if any(map(is_needed, owner.seen_install.lost)):
            keys.append(owner.key(Check.MODULE_CONTENTS))
        for loss in walks.losses_of(owner):
            has_its_libraries = names and os.path.basename(loss.path).startswith("lib") and loss.files > 1
            if is_needed(loss.path) or (owner is module and has_its_libraries):
                keys.append(owner.key(Check.INSTALL_FILES))
    if names:
        keys += _results_about_missing_libraries(names, dependencies)
    return keys


def _results_about_missing_libraries(libraries: set[str], dependencies: Sequence[ModuleFacts]) -> list[Key]:
    """Returns the results of dependencies that may explain why these libraries are missing.

    A library that is gone from one install breaks every module that links to it.
    """
    incomplete, lacking_it_too = [], []
    for dependency in dependencies:
        install = dependency.seen_install
        if install.missing_sanity_paths or dependency.main_gap:
            incomplete.append(dependency.key(Check.PATHS))
        theirs = [*install.start_troubles, *install.library_troubles]
        if libraries <= {each.library for each in theirs}:
            lacking_it_too.append(dependency.key(Check.PROGRAMS))
    return incomplete + lacking_it_too


def report_stub(
    install: Install, dependencies: Sequence[ModuleFacts], gpus: NodeGpus, problems: Problems
) -> None:
    """Reports a stub library that hides the driver. If a dependency brings the stub, the fault is there."""
    message = f"{install.stubs[0]} hides the driver's library"
    with_the_same_stubs = [other for other in dependencies if other.seen_install.stubs == install.stubs]
    if gpus.all:
        problems.fail(
            Cause.STUB_LIBRARY, message, because=[other.key(Check.PROGRAMS) for other in with_the_same_stubs]
        )
    elif not with_the_same_stubs:
        # Without a GPU there is no driver to hide, and some sites use stubs there on purpose.
        problems.warn(Cause.STUB_LIBRARY, message)
