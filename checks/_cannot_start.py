"""Reports the programs and libraries that cannot start, each with the results that may explain it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from modproof.engine.outcome import Problems
from modproof.observe.installs.contents.losses import Loss
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.programs import FileProblem
from modproof.results.causes import CAUSES, Cause
from modproof.results.check_ids import Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.installs.walks import Walks
from modproof.survey.modules.module_facts import ModuleFacts

from ._file_problems import by_cause, names_of, status_of, summary_of


@dataclass(frozen=True)
class _Needs:
    """The files that some broken programs or libraries need, and cannot use."""

    paths: set[str]
    missing_libraries: set[str]  # Only their names are known, such as libz.so.1.

    @classmethod
    def of(cls, file_problems: Sequence[FileProblem]) -> _Needs:
        paths: set[str] = set()
        missing_libraries = set()
        for file_problem in file_problems:
            paths.update(filter(None, (file_problem.culprit, file_problem.wanted)))
            if file_problem.cause == Cause.LIBRARY_MISSING:
                missing_libraries.add(file_problem.library)
        return cls(paths, missing_libraries)

    def includes(self, path: str) -> bool:
        """Returns whether this is one of the needed files, or a folder above one."""
        if os.path.basename(path) in self.missing_libraries:
            return True
        return any(f"{needed}/".startswith(f"{path}/") for needed in self.paths)

    def may_have_been_in(self, loss: Loss) -> bool:
        """Returns whether libraries are missing, and this loss is a whole folder such as lib or lib64."""
        is_a_library_folder = os.path.basename(loss.path).startswith("lib") and loss.files > 1
        return bool(self.missing_libraries) and is_a_library_folder


def report_broken_files(
    file_problems: Sequence[FileProblem],
    out_of: tuple[int, str],
    module: ModuleFacts,
    explain: Callable[[Sequence[FileProblem]], list[Key]],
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
    file_problems: Sequence[FileProblem],
    module: ModuleFacts,
    dependencies: Sequence[ModuleFacts],
    walks: Walks,
) -> list[Key]:
    """Returns the results that report the loss of a file which these broken files need."""
    needs = _Needs.of(file_problems)
    install = module.seen_install
    is_about_libraries = all(each in install.library_troubles for each in file_problems)
    keys = []
    if is_about_libraries and install.missing_sanity_paths:
        keys.append(module.key(Check.PATHS))
    for owner in (module, *dependencies):
        if any(map(needs.includes, owner.seen_install.lost)):
            keys.append(owner.key(Check.MODULE_CONTENTS))
        for loss in walks.losses_of(owner):
            if needs.includes(loss.path) or (owner is module and needs.may_have_been_in(loss)):
                keys.append(owner.key(Check.INSTALL_FILES))
    if needs.missing_libraries:
        keys += _results_about_missing_libraries(needs.missing_libraries, dependencies)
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
