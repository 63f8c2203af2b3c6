"""The software behind every module is there, within a user's reach, and able to start."""

from __future__ import annotations

import os
import shlex
import signal
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modproof.base.redaction import Secrets
from modproof.base.text import some
from modproof.config.expectations import root_breaches
from modproof.config.plan import Plan
from modproof.config.privacy import is_private
from modproof.engine.outcome import Problems, blocked, known, require_install
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.installs.install import Install
from modproof.observe.installs.libraries import Libraries, is_named_after
from modproof.observe.installs.programs import Trouble
from modproof.observe.installs.toolkit_files import NCU_NAMES
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.model import Key
from modproof.results.parts import file_part
from modproof.survey.commands import CommandRuns
from modproof.survey.gpus import NodeGpus
from modproof.survey.lost_trees import LostTrees
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.stack import Stack
from modproof.system.process import Completed

from ._exemptions import exempt_if_for_another_group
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
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """The module's root, PATH folders and sanity paths exist, and its programs are executable."""
    if not module.loaded:
        blocked("it does not load", module.key(Check.LOAD))
    install, root = known(module.install), module.loaded.root
    if module.id in lost_trees.modules:
        blocked("its tree is missing", Key(Check.SOFTWARE_TREES))
    if _is_partly_closed(install):
        exempt_if_for_another_group(module, plan)

    if root:
        evidence[Evidence.ROOT] = root
    if install.real_root not in (None, root):
        evidence[Evidence.REAL_ROOT] = install.real_root
    evidence[Evidence.COUNTED] = {
        "programs": install.programs,
        "libraries": install.library_count,
        "sanity_paths": install.sanity_paths,
    }

    _report_main_gap(module, stack, problems)
    problems.add_breaches(root_breaches(module.settings, root, install.real_root))
    _report_program_files(module, problems, evidence)
    _report_other_gaps(module, problems, evidence)
    if install.missing_sanity_paths:
        evidence["missing_sanity_paths"] = install.missing_sanity_paths
        problems.fail(Cause.SANITY_PATH_MISSING, f"{root} lacks {some(install.missing_sanity_paths)}")


def test_programs(
    module: ModuleFacts,
    stack: Stack,
    gpus: NodeGpus,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Programs and libraries find all that they need and suit this CPU, and no stub hides the driver."""
    install = require_install(module)
    if install.libraries and _is_partly_closed(install):
        exempt_if_for_another_group(module, plan)
    dependencies = stack.dependencies_of(module)
    for dependency in dependencies:
        if dependency.seen_install.root_gap:
            blocked(f"{dependency.name} is out of reach", dependency.key(Check.PATHS))

    if install.main_binary:
        evidence[Evidence.RAN] = [f"ldd -r {shlex.quote(install.main_binary)}"]
    troubles = list(install.start_troubles)
    if install.stubs:
        _report_stub(install, dependencies, gpus, problems)
        troubles = [trouble for trouble in troubles if trouble.cause != Cause.STUB_LIBRARY]

    if troubles:
        evidence[Evidence.PROGRAMS] = {trouble.program: trouble.text for trouble in troubles}
    for cause, alike in _by_cause(troubles).items():
        message = _summed_up(alike, install)
        because = _who_lost_the_library(alike, dependencies) if cause == Cause.LIBRARY_MISSING else []
        if _is_fatal(alike, module):
            problems.fail(cause, message, because, _names_of(alike))
        else:
            problems.warn(cause, message, because, _names_of(alike))
    if install.libraries:
        _report_libraries(install.libraries, module, dependencies, problems, evidence)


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
    """No whole tree of software is gone, as it is when a filesystem is not mounted."""
    known(lost_trees.unseen)
    if lost_trees.gaps:
        evidence["folders"] = lost_trees.folders
        trees = [replace(gap, folder=gap.point) for gap in lost_trees.gaps]
        report_lost_trees("{}", trees, problems, evidence, is_most=True)
    if lost_trees.not_ruled_out:
        mounts = some(lost_trees.not_ruled_out)
        evidence[Evidence.NOT_RULED_OUT] = f"that modules need the missing mount {mounts}; run a full check"
    has_looked = stack.sampled or any(isinstance(module.install, Install) for module in stack.wanted)
    if not has_looked:
        first_module = [module.key(Check.PATHS) for module in stack.wanted[:1]]
        blocked("no install was looked at", Key(Check.MODULE_SYSTEM), Key(Check.MODULES_FOUND), *first_module)


def _as_shown(done: Completed, number: int, plan: Plan) -> str:
    """Returns the command line or, if the site file is private, where to find it there."""
    if not is_private(plan.site.text) or done.args[:2] == ("module", "load"):
        return shlex.join(done.args)
    return f"{os.path.basename(done.args[0])} (its command {number} in the private site file)"


def _is_partly_closed(install: Install) -> bool:
    gaps = [install.root_gap, *install.path_gaps]
    if any(gap and gap.kind is GapKind.DENIED for gap in gaps):
        return True
    troubles = [*install.file_troubles, *(install.libraries.troubles if install.libraries else ())]
    return any(trouble.cause == Cause.PERMISSION_DENIED for trouble in troubles)


def _report_main_gap(module: ModuleFacts, stack: Stack, problems: Problems) -> None:
    """Nothing of the module is left: its root is unusable, or the folder of its programs is."""
    gap = module.main_gap
    if gap is None:
        return
    cause = Cause.ROOT_MISSING if module.seen_install.root_gap else Cause.PATH_MISSING
    with_the_same_gap = [other for other in stack.dependencies_of(module) if other.main_gap == gap]
    because = [other.key(Check.PATHS) for other in with_the_same_gap]
    cause, message = _cause_and_message(gap, cause)
    problems.fail(cause, message, because, parts=[] if cause == Cause.ROOT_MISSING else [gap.folder])


def _report_other_gaps(module: ModuleFacts, problems: Problems, evidence: dict[str, Any]) -> None:
    """Modulefiles often name a folder that an install lacks, so that only warns. A closed one fails."""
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


def _report_program_files(module: ModuleFacts, problems: Problems, evidence: dict[str, Any]) -> None:
    install = module.seen_install
    if install.file_troubles:
        evidence[Evidence.PROGRAMS] = {trouble.program: trouble.text for trouble in install.file_troubles}
    for cause, alike in _by_cause(install.file_troubles).items():
        if _is_fatal(alike, module):
            problems.fail(cause, _summed_up(alike, install), parts=_names_of(alike))
        else:
            problems.warn(cause, _summed_up(alike, install), parts=_names_of(alike))


def _report_libraries(
    libraries: Libraries,
    module: ModuleFacts,
    dependencies: Sequence[ModuleFacts],
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """They fail a module that has nothing else. What its programs already show is not said again."""
    evidence[Evidence.LIBRARIES] = {trouble.program: trouble.text for trouble in libraries.troubles}
    install = module.seen_install
    said = {trouble.cause for trouble in install.start_troubles}
    for cause, alike in _by_cause(libraries.telling(module.package)).items():
        if cause in said:
            problems.add_parts(cause, _names_of(alike))
            continue
        main = [trouble for trouble in alike if is_named_after(trouble.program, module.package)]
        example = (main or alike)[0]
        message = f"{os.path.basename(example.program)} {example.text}"
        if libraries.count > 1:
            message += f" ({len(alike)} of {libraries.count} libraries are broken)"
        because = [module.key(Check.PATHS)] if install.missing_sanity_paths else []
        if cause == Cause.LIBRARY_MISSING:
            because += _who_lost_the_library(alike, dependencies)
        if (main and not install.has_binaries) or (libraries.all_broken and not install.programs):
            problems.fail(cause, message, because, _names_of(alike))
        else:
            problems.warn(cause, message, because, _names_of(alike))


def _report_stub(
    install: Install, dependencies: Sequence[ModuleFacts], gpus: NodeGpus, problems: Problems
) -> None:
    message = f"{install.stubs[0]} hides the driver's library"
    with_the_same_stubs = [other for other in dependencies if other.seen_install.stubs == install.stubs]
    if gpus.all:
        problems.fail(
            Cause.STUB_LIBRARY, message, because=[other.key(Check.PROGRAMS) for other in with_the_same_stubs]
        )
    elif not with_the_same_stubs:
        # Without a GPU there is no driver to hide, and some sites use stubs there on purpose.
        problems.warn(Cause.STUB_LIBRARY, message)


def _who_lost_the_library(troubles: Sequence[Trouble], dependencies: Sequence[ModuleFacts]) -> list[Key]:
    """A library that is gone from one install breaks every module that links to it."""
    libraries = {trouble.library for trouble in troubles}
    incomplete, lacking_it_too = [], []
    for dependency in dependencies:
        install = dependency.seen_install
        if install.missing_sanity_paths or dependency.main_gap:
            incomplete.append(dependency.key(Check.PATHS))
        theirs = [*install.start_troubles, *(install.libraries.troubles if install.libraries else ())]
        if libraries <= {trouble.library for trouble in theirs}:
            lacking_it_too.append(dependency.key(Check.PROGRAMS))
    return incomplete + lacking_it_too


def _by_cause(troubles: Sequence[Trouble]) -> dict[Cause, list[Trouble]]:
    """The cause that breaks nvcc or ncu comes first, and then the commonest."""
    by_cause = defaultdict(list)
    for trouble in troubles:
        by_cause[trouble.cause].append(trouble)

    def weight(cause: Cause) -> tuple[bool, int]:
        return any(map(_is_nvcc_or_ncu, by_cause[cause])), len(by_cause[cause])

    return {cause: by_cause[cause] for cause in sorted(by_cause, key=weight, reverse=True)}


def _names_of(troubles: Sequence[Trouble]) -> list[str]:
    return [file_part(trouble.program) for trouble in troubles]


def _is_nvcc_or_ncu(trouble: Trouble) -> bool:
    return os.path.basename(trouble.program) in ("nvcc", *NCU_NAMES)


def _is_fatal(troubles: Sequence[Trouble], module: ModuleFacts) -> bool:
    """Real installs often carry an optional helper that cannot start, and that only warns."""
    install = module.seen_install
    # The system's program of the same name may well do.
    broken = [trouble.program for trouble in troubles if trouble.cause != Cause.PROGRAM_SHADOWED]
    if any(is_named_after(program, module.package) for program in broken):
        return True
    return install.all_programs_broken or bool(install.toolkit and any(map(_is_nvcc_or_ncu, troubles)))


def _summed_up(troubles: Sequence[Trouble], install: Install) -> str:
    """One program speaks for the rest: nvcc or ncu, or else one with the commonest trouble."""
    candidates = [trouble for trouble in troubles if _is_nvcc_or_ncu(trouble)] or troubles
    how_often = Counter(trouble.text for trouble in candidates)
    example = max(candidates, key=lambda trouble: how_often[trouble.text])
    message = f"{os.path.basename(example.program)} {example.text}"
    if install.programs > 1:
        message += f" ({len(troubles)} of {install.programs} programs are broken)"
    return message
