"""The software behind every module exists, users can reach it, and it can start."""

from __future__ import annotations

import os
import shlex
import signal
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from modproof.base.redaction import Secrets
from modproof.base.text import some
from modproof.config.expectations import root_problems
from modproof.config.plan import Plan
from modproof.config.privacy import is_private
from modproof.engine.outcome import Problems, blocked, known, require_install
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.installs.contents.listing import unpacked
from modproof.observe.installs.install import Install
from modproof.observe.installs.software.programs import FileProblem
from modproof.observe.modules.load import Load
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.deep.site_commands import CommandRuns
from modproof.survey.gpus.devices import NodeGpus
from modproof.survey.installs.lost_trees import LostTrees
from modproof.survey.installs.module_history import ModuleHistory
from modproof.survey.installs.walks import Walks
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.process import Completed

from ._cannot_start import explanations, report_broken_files, report_stub
from ._exemptions import exempt_if_for_another_group
from ._file_problems import (
    by_cause,
    names_of,
    reported_by_module_contents,
    status_of,
    summary_of,
    texts_by_path,
)
from ._lost_trees import report_lost_trees

_GAP_WORDS = {
    GapKind.MISSING: "does not exist",
    GapKind.EMPTY: "is empty",
    GapKind.UNREADABLE: "cannot be read",
}


def test_paths(
    module: ModuleFacts,
    stack: Stack,
    lost_trees: LostTrees,
    module_history: ModuleHistory,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """The module's root, PATH folders and sanity paths exist, and its programs are executable."""
    if not module.loaded:
        blocked("it does not load", module.key(Check.LOAD))
    install = known(module.install)
    root = install.root
    if module.id in lost_trees.modules:
        blocked("its tree is missing", Key(Check.SOFTWARE_TREES))
    if _lacks_a_permission(install):
        exempt_if_for_another_group(module, plan)

    _note_what_was_inspected(module, module.loaded, plan, evidence)
    _report_main_gap(module, stack, problems)
    _report_program_files(module, module_history, problems, evidence)
    _report_other_gaps(module, problems, evidence)
    if install.missing_sanity_paths:
        evidence["missing_sanity_paths"] = install.missing_sanity_paths
        problems.fail(Cause.SANITY_PATH_MISSING, f"{root} lacks {some(install.missing_sanity_paths)}")
    _add_when_it_last_worked(module, module_history, problems)
    problems.add_all(root_problems(module.settings, root, install.real_root))
    _report_dead_variables(module, stack, problems, evidence)
    if unreached := install.python_out_of_reach:
        message = f"its Python packages in {some(unreached)} are not on PYTHONPATH"
        problems.warn(Cause.OFF_SEARCH_PATH, message, parts=unreached)


def test_programs(
    module: ModuleFacts,
    stack: Stack,
    gpus: NodeGpus,
    module_history: ModuleHistory,
    walks: Walks,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Programs and libraries find all that they need and suit this CPU, and no stub hides the driver."""
    install = require_install(module)
    if len(install.troubles) > len(install.file_troubles) and _lacks_a_permission(install):
        exempt_if_for_another_group(module, plan)
    dependencies = stack.dependencies_of(module)
    for dependency in dependencies:
        if dependency.seen_install.root_gap:
            blocked(
                f"the software of {dependency.name} is missing or unreadable", dependency.key(Check.PATHS)
            )

    reported = reported_by_module_contents(module, module_history)
    programs = [each for each in install.start_troubles if each.program not in reported]
    if install.stubs:
        report_stub(install, dependencies, gpus, problems)
        programs = [each for each in programs if each.cause != Cause.STUB_LIBRARY]
    _note_what_was_linked(install, programs, reported, evidence)

    explain = partial(explanations, module=module, dependencies=dependencies, walks=walks)
    libraries = _broken_libraries_besides(programs, install)
    report_broken_files(programs, (install.own_programs, "programs"), module, explain, problems)
    report_broken_files(install.named.troubles, (1, ""), module, explain, problems)
    report_broken_files(libraries, (install.library_count, "libraries"), module, explain, problems)
    if new_os := module_history.of(module).change_of_os(module_history.os):
        _add_to_failures(problems, new_os)


def test_commands(
    module_with_commands: CommandRuns, plan: Plan, problems: Problems, evidence: dict[str, Any]
) -> None:
    """The commands that the site file lists for the module succeed."""
    module = module_with_commands.module
    require_install(module)
    runs = known(module_with_commands.runs)
    commands = [_as_shown(done, number, plan) for number, done in enumerate(runs, 1)]
    evidence[Evidence.RAN] = commands
    for command, done in zip(commands, runs):
        arguments = Secrets.in_command(shlex.join(done.args), all_private=is_private(plan.site.text))
        message = f"{command} {arguments.hide(done.complaint)}"  # A program may repeat its arguments.
        if done.timed_out:
            problems.error(Cause.TIMEOUT, message, parts=[command])
        elif done.killed_by == signal.SIGILL:
            problems.fail(Cause.CPU_UNSUPPORTED, message, [module.key(Check.PROGRAMS)], [command])
        elif not done.ok:
            problems.fail(Cause.COMMAND_FAILED, message, [module.key(Check.PROGRAMS)], [command])


def test_software_trees(
    stack: Stack, lost_trees: LostTrees, problems: Problems, evidence: dict[str, Any]
) -> None:
    """No whole tree of software is missing, as happens when a filesystem is not mounted."""
    known(lost_trees.sample_failure)
    if lost_trees.gaps:
        evidence["folders"] = lost_trees.folders
        trees = [replace(gap, folder=gap.point) for gap in lost_trees.gaps]
        report_lost_trees("{}", trees, problems, evidence, is_most=True)
    if lost_trees.not_ruled_out:
        mounts = some(lost_trees.not_ruled_out)
        evidence[Evidence.NOT_RULED_OUT] = f"that modules need the missing mount {mounts}; run a full check"
    has_inspected = stack.sampled or any(isinstance(module.install, Install) for module in stack.wanted)
    if not has_inspected:
        first_module = [module.key(Check.PATHS) for module in stack.wanted[:1]]
        blocked("no install was inspected", Key(Check.MODULE_SYSTEM), Key(Check.MODULES_FOUND), *first_module)


def _as_shown(done: Completed, number: int, plan: Plan) -> str:
    """Returns the command line or, if the site file is private, where to find it there."""
    if not is_private(plan.site.text) or done.args[:2] == ("module", "load"):
        return shlex.join(done.args)
    return f"{os.path.basename(done.args[0])} (its command {number} in the private site file)"


def _lacks_a_permission(install: Install) -> bool:
    """Returns whether users lack the permission for the install's root, a PATH folder or a file."""
    gaps = [install.root_gap, *install.path_gaps]
    if any(gap and gap.kind is GapKind.DENIED for gap in gaps):
        return True
    return any(each.cause == Cause.PERMISSION_DENIED for each in install.troubles)


def _note_what_was_inspected(module: ModuleFacts, load: Load, plan: Plan, evidence: dict[str, Any]) -> None:
    """Records the install's root, and how many programs, libraries and sanity paths it has."""
    install = module.seen_install
    if install.root:
        evidence[Evidence.ROOT] = install.root
    if install.real_root not in (None, install.root):
        evidence[Evidence.REAL_ROOT] = install.real_root
    evidence[Evidence.COUNTED] = {
        "programs": install.programs if plan.wants_notes else install.own_programs,
        "libraries": install.library_count,
        "sanity_paths": install.sanity_paths,
    }
    is_a_bundle = module.dependencies and not load.functions
    if not (install.has_something_to_check or install.named.troubles or is_a_bundle):
        evidence[Evidence.NOTHING_TO_LOOK_AT] = True


def _note_what_was_linked(
    install: Install, programs: Sequence[FileProblem], reported: Collection[str], evidence: dict[str, Any]
) -> None:
    """Records the evidence of `programs`. `reported` has the paths that another check reports."""
    if install.main_binary:
        evidence[Evidence.RAN] = [f"ldd -r {shlex.quote(install.main_binary)}"]
    if install.system_libraries:
        evidence[Evidence.SYSTEM_LIBRARIES] = install.system_libraries
    if notes := [note for note in install.notes if note.program not in reported]:
        evidence[Evidence.NOTES] = texts_by_path(notes)
    if programs or install.named.troubles:
        evidence[Evidence.PROGRAMS] = texts_by_path([*programs, *install.named.troubles])
    if install.library_troubles:
        evidence[Evidence.LIBRARIES] = texts_by_path(install.library_troubles)


def _broken_libraries_besides(programs: Sequence[FileProblem], install: Install) -> list[FileProblem]:
    """Returns the problems of libraries, without those whose cause one of these programs already names."""
    named_by_programs = {program.culprit for program in programs} - {""}
    return [library for library in install.library_troubles if library.culprit not in named_by_programs]


def _report_main_gap(module: ModuleFacts, stack: Stack, problems: Problems) -> None:
    """Reports that nothing of the module is left: its root or its only folder of programs is unusable."""
    gap = module.main_gap
    if gap is None:
        return
    cause = Cause.ROOT_MISSING if module.seen_install.root_gap else Cause.PATH_MISSING
    with_the_same_gap = [other for other in stack.dependencies_of(module) if other.main_gap == gap]
    because = [other.key(Check.PATHS) for other in with_the_same_gap]
    cause, message = _cause_and_message(gap, cause)
    problems.fail(cause, message, because, parts=[] if cause == Cause.ROOT_MISSING else [gap.folder])


def _report_other_gaps(module: ModuleFacts, problems: Problems, evidence: dict[str, Any]) -> None:
    """Reports the other PATH folders that cannot be used.

    Modulefiles often name a folder that the install does not have, so that only warns. A folder that users
    cannot read fails.
    """
    gaps = [gap for gap in module.seen_install.path_gaps if gap != module.main_gap]
    emptied = module.seen_install.emptied_path
    if gaps or emptied:
        evidence["folders"] = [*(gap.folder for gap in gaps), *emptied]
    for gap in gaps:
        if gap.kind is not GapKind.MISSING:
            problems.fail(*_cause_and_message(gap, Cause.PATH_MISSING), parts=[gap.folder])
    missing = [gap.folder for gap in gaps if gap.kind is GapKind.MISSING]
    if missing:
        problems.warn(Cause.PATH_MISSING, f"{some(missing)} does not exist", parts=missing)
    if emptied:
        problems.warn(Cause.PATH_MISSING, f"{some(emptied)} holds no program", parts=emptied)


def _cause_and_message(gap: Gap, cause: Cause) -> tuple[Cause, str]:
    if gap.kind is GapKind.DENIED:
        return Cause.PERMISSION_DENIED, f"users cannot enter {gap.point}"
    return cause, f"{gap.folder} {_GAP_WORDS[gap.kind]}"


def _report_program_files(
    module: ModuleFacts, module_history: ModuleHistory, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Reports the programs whose own file is broken, such as one that is empty or not executable."""
    install, reported = module.seen_install, reported_by_module_contents(module, module_history)
    file_problems = [each for each in install.file_troubles if each.program not in reported]
    if file_problems:
        evidence[Evidence.PROGRAMS] = texts_by_path(file_problems)
    for cause, same_cause in by_cause(file_problems).items():
        message = summary_of(same_cause, install.own_programs, "programs")
        is_explained = {each.culprit for each in same_cause} <= set(map(install.real_path, install.lost))
        because = (module.key(Check.MODULE_CONTENTS),) if is_explained else ()
        problems.add(
            Problem(status_of(same_cause), cause, message, because, parts=tuple(names_of(same_cause)))
        )


def _report_dead_variables(
    module: ModuleFacts, stack: Stack, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Reports the variables that name a path which does not exist.

    A path outside the software trees may exist only in a job or on another node. So it is only a note, unless
    the module has nothing else.
    """
    install = module.seen_install
    dead = install.named.dead_variables
    in_a_tree = [variable for variable in dead if stack.is_in_a_software_tree(variable.last_folder)]
    has_nothing_else = not (install.has_something_to_check or module.dependencies)
    if to_report := in_a_tree or (dead if has_nothing_else else ()):
        first = to_report[0]
        message = f"{first.name} names {first.path}, which does not exist"
        if len(to_report) > 1:
            message += f" (and {len(to_report) - 1} more)"
        status = Status.FAIL if in_a_tree and has_nothing_else else Status.WARN
        remedy = f"restore that path, or correct {first.name} in the modulefile of {module.name}"
        parts = tuple(variable.name for variable in to_report)
        problems.add(Problem(status, Cause.PATH_MISSING, message, remedy=remedy, parts=parts))
    elif dead:
        evidence[Evidence.NOTES] = {each.name: f"names {each.path}, which does not exist" for each in dead}


def _add_when_it_last_worked(module: ModuleFacts, module_history: ModuleHistory, problems: Problems) -> None:
    """Adds to each failure the day on which the store last saw the module intact."""
    memory = module_history.of(module)
    if module.seen_install.is_broken and memory.worked:
        commands = [os.path.basename(path) for path in unpacked(memory.commands)] if module.main_gap else []
        what = f"had {some(commands)}" if commands else "was still intact"
        _add_to_failures(problems, f"it {what} on {memory.worked}")


def _add_to_failures(problems: Problems, words: str) -> None:
    """Adds these words to the message of each failure that was reported so far."""
    for position, problem in enumerate(problems.found):
        if problem.status is Status.FAIL:
            problems.found[position] = replace(problem, message=f"{problem.message}; {words}")
