"""The module system answers, its trees and caches are intact, and it works in a real login.

Do not reword the messages of `module_trees`, `software_trees` and `defaults`. Drafted waivers quote them.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Sequence
from typing import Any

from modproof.base.text import counted, some
from modproof.config.plan import Plan
from modproof.engine.outcome import (
    CheckEnded,
    Problems,
    blocked,
    end_with_error,
    end_with_failure,
    known,
    not_applicable,
)
from modproof.observe.gaps import Gap, GapKind
from modproof.observe.modules.load import Load
from modproof.observe.modules.login import Login
from modproof.observe.modules.modulefile import short_name
from modproof.observe.modules.session import Session
from modproof.observe.modules.tree import SPARE_RC_FILE, Modulefile
from modproof.results.causes import Cause, Scope
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.survey.installs.lost_trees import LostTrees
from modproof.survey.modules.bundled import is_bundled, may_be_absent
from modproof.survey.modules.defaults import Default
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack
from modproof.system.workers import Unknown

from ._exemptions import may_be_exempt
from ._lost_trees import report_lost_trees

# A spider cache lists these among the modulefiles.
_DEFAULT_MARKERS = ("default", ".version", ".modulerc", ".modulerc.lua")


def test_module_system(
    session: Session,
    session_failure: Unknown | None,
    stack: Stack,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Lmod or Environment Modules answers, and can list the modules."""
    known(session_failure)
    if not session.command:
        if session.problem_may_be_shared:
            evidence[Evidence.MAY_BE_SHARED] = True
        if session.problem_depends_on_the_site_file:
            evidence[Evidence.SITE_FILE_ALONE] = True
        end_with_failure(Cause.MODULE_SYSTEM_MISSING, session.problem)
    evidence.update(command=session.command[-1], fast_loads=stack.fast_loads)
    if stack.plain_loads_because:
        evidence[Evidence.PLAIN_LOADS_BECAUSE] = stack.plain_loads_because
    if not session.is_traced:
        message = f"modproof cannot follow loads inside {session.version}, so it would miss faults"
        remedy = "upgrade modproof, or set module_command to the module system's own program"
        problems.add(Problem(Status.ERROR, Cause.MODULE_SYSTEM_MISSING, message, remedy=remedy))
    if stack.listing_problem:
        problems.fail(Cause.MODULEFILE_ERROR, stack.listing_problem)


def test_module_trees(
    session: Session, stack: Stack, plan: Plan, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Each tree on MODULEPATH is mounted, and users can read it."""
    _require_module_system(session)
    evidence[Evidence.MODULEPATH] = session.modulepath
    if stack.gaps:
        evidence["unusable"] = [gap.folder for gap in stack.gaps]
    if stack.unreached:
        evidence[Evidence.UNREACHED] = stack.unreached
    if plan.modulepath:
        _report_gaps_in_named_trees(session, stack, problems, evidence)
    else:
        _report_gaps_in_discovered_trees(session, stack, problems, evidence)
    _report_unreadable_trees(stack, problems)
    for unknown in stack.missing_listings:
        problems.error(unknown.cause, unknown.message)


def test_modules_found(session: Session, stack: Stack, problems: Problems, evidence: dict[str, Any]) -> None:
    """The trees hold modules besides the module system's own, and each pattern matches one."""
    _require_module_system(session)
    because = [Key(Check.MODULE_TREES)]
    if not _has_site_modules(stack):
        where = ":".join(session.modulepath) or "an empty MODULEPATH"
        end_with_error(Cause.NO_MODULES, f"the site has no module in {where}", because)
    if stack.skipped and all(is_bundled(module.name) for module in stack.wanted):
        end_with_error(Cause.NO_MODULES, "every module that was asked for is excluded or skipped")
    if stack.ignored_files:
        evidence[Evidence.IGNORED_FILES] = stack.ignored_files
    for pattern in stack.unmatched:
        message = f"no module matches '{pattern}'"
        if pattern.startswith(("/", ".")) or pattern.endswith(".lua"):
            remedy = "give the path of a modulefile, absolute or from the working folder"
            problems.add(Problem(Status.ERROR, Cause.NO_MODULES, message, tuple(because), remedy=remedy))
        else:
            problems.error(Cause.NO_MODULES, message, because)


def test_spider_cache(session: Session, stack: Stack, problems: Problems, evidence: dict[str, Any]) -> None:
    """Lmod's system cache lists all modulefiles that exist, and no others."""
    _require_module_system(session)
    setup = known(stack.setup)
    caches = setup.caches
    if setup.cache_problem:
        message = f"{session.version} cannot use {some(list(caches))}: {setup.cache_problem}"
        remedy = "run update_lmod_system_cache_files with the oldest Lmod that reads this cache"
        raise CheckEnded(Problem(Status.FAIL, Cause.CACHE_STALE, message, remedy=remedy))
    cached: set[str] = set()
    for paths in caches.values():
        cached.update(map(os.path.normpath, paths))
    covered = [folder for folder in stack.trees if any(path.startswith(f"{folder}/") for path in cached)]
    if not covered:
        not_applicable(Cause.NOT_APPLICABLE, "no system cache covers these trees")

    removed = _cached_but_removed(cached, covered, stack)
    uncached = _present_but_not_cached(cached, covered, stack)
    differences = []
    if removed:
        evidence["removed"] = removed
        differences.append(f"lists {counted(len(removed), 'removed file')} ({removed[0]})")
    if uncached:
        evidence["uncached"] = uncached
        differences.append(f"lacks {some(uncached)}")
    if differences:
        problems.warn(Cause.CACHE_STALE, f"{some(list(caches))} {' and '.join(differences)}")


def test_defaults(
    session: Session,
    stack: Stack,
    defaults: Sequence[Default],
    lost_trees: LostTrees,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """Aliases, and names without a version, lead to modules that work."""
    _require_module_system(session)
    evidence[Evidence.RESOLVED] = {
        default.name: default.target.name for default in defaults if default.target
    }
    dead_aliases, misleading = [], []
    for default in defaults:
        if isinstance(default.load, Unknown):
            problems.error(default.load.cause, default.load.message)
        elif _is_dead_alias(default, default.load, stack):
            dead_aliases.append(f"the alias '{default.name}' leads to no module")
        elif where := _broken_target_of(default, stack):
            misleading.append(f"'{default.name}' leads to {where}")
    for name in _marked_defaults_that_are_gone(stack, plan):
        misleading.append(f"{name} is marked as the default, and does not exist")

    found = dead_aliases + misleading
    if found:
        evidence["problems"] = found
    # Each is a problem of its own, so that a waiver for one cannot hide the next.
    for message in dead_aliases:
        problems.fail(Cause.DEFAULT_BROKEN, message)
    because = [Key(Check.SOFTWARE_TREES)] if lost_trees.folders else []
    for message in misleading:
        problems.warn(Cause.DEFAULT_BROKEN, message, because)


def test_login(
    session: Session,
    logins: dict[str, Login | Unknown],
    job_script_problem: str | Unknown,
    default_cuda: ToolkitFacts | None,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """An interactive login shell has the `module` command, and can load the default CUDA."""
    _require_module_system(session)
    if not logins:
        not_applicable(Cause.NOT_APPLICABLE, "the site file names no login shell")
    evidence["shells"] = list(logins)
    cuda = default_cuda.module.name if default_cuda and default_cuda.module.loaded else None
    for shell, login in logins.items():
        _report_login(shell, login, cuda, problems)
    if isinstance(job_script_problem, str) and job_script_problem and not problems.found:
        message = f"the module function stops a job script that runs under `set -eu`: {job_script_problem}"
        remedy = "correct the function in the login scripts, or upgrade the module system"
        problems.add(Problem(Status.WARN, Cause.LOGIN_BROKEN, message, scope=Scope.STACK, remedy=remedy))
    _note_if_other_nodes_may_fail_too(logins.values(), evidence)


def _report_login(shell: str, login: Login | Unknown, cuda: str | None, problems: Problems) -> None:
    """Reports the first problem of one shell's login. `cuda` is the module that it should have loaded."""
    if isinstance(login, Unknown):
        problems.error(login.cause, login.message)
    elif login.problem:
        problems.fail(Cause.LOGIN_BROKEN, login.problem)
    elif login.selective_script:
        message = f"a {shell} login has no module command, and {login.selective_script} may skip this user"
        remedy = "set `user` in the site file to an account like those of your users"
        problems.add(Problem(Status.ERROR, Cause.LOGIN_BROKEN, message, remedy=remedy))
    elif not login.has_module:
        problems.fail(Cause.LOGIN_BROKEN, f"a {shell} login has no module command")
    elif cuda and cuda not in login.loaded:
        message = f"a {shell} login cannot load {cuda} by its name without a version: {login.said}"
        remedy = "look at the modules that a login loads, its MODULEPATH and the spider cache"
        problems.add(Problem(Status.FAIL, Cause.LOGIN_BROKEN, message, scope=Scope.STACK, remedy=remedy))


def _note_if_other_nodes_may_fail_too(logins: Iterable[Login | Unknown], evidence: dict[str, Any]) -> None:
    """Marks broken logins for which the node must not drain itself.

    A start-up script that fails or hangs may be one that all nodes read. A shell that is not installed
    is a fault only because the site file names it.
    """
    answered = [login for login in logins if isinstance(login, Login)]
    broken = [login for login in answered if not (login.has_module or login.selective_script)]
    if not broken:
        return
    if all(login.may_be_shared for login in broken):
        evidence[Evidence.MAY_BE_SHARED] = True
    elif all(login.may_be_shared or login.is_not_installed for login in broken):
        evidence[Evidence.SITE_FILE_ALONE] = True


def _require_module_system(session: Session) -> None:
    if not session.command:
        blocked("there is no module system", Key(Check.MODULE_SYSTEM))


def _report_gaps_in_named_trees(
    session: Session, stack: Stack, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Reports every unusable tree. The site named these trees, so each must be there."""
    _report_gaps(stack.gaps, stack, problems, evidence)
    if stack.gaps and not any(gap.mount or gap.folder in session.login_modulepath for gap in stack.gaps):
        evidence[Evidence.SITE_FILE_ALONE] = True


def _report_gaps_in_discovered_trees(
    session: Session, stack: Stack, problems: Problems, evidence: dict[str, Any]
) -> None:
    """Reports the unusable trees of a MODULEPATH that the site did not name. Only a lost mount fails."""
    gaps = [gap for gap in stack.gaps if not may_be_absent(gap.folder, session)]
    _report_gaps([gap for gap in gaps if _looks_like_a_lost_mount(gap)], stack, problems, evidence)
    unused = [gap.folder for gap in gaps if not _looks_like_a_lost_mount(gap)]
    if unused:
        message = f"MODULEPATH has {some(unused)}, which is missing, empty or closed to users"
        problems.warn(Cause.TREE_MISSING, message)


def _looks_like_a_lost_mount(gap: Gap) -> bool:
    """Returns whether a missing mount is a likely reason that this folder cannot be used."""
    if gap.kind is GapKind.DENIED:
        return False
    more_than_one_step_is_gone = "/" in os.path.relpath(gap.folder, gap.point)
    return gap.mount or (gap.hollow and gap.kind is GapKind.MISSING) or more_than_one_step_is_gone


def _report_gaps(gaps: Sequence[Gap], stack: Stack, problems: Problems, evidence: dict[str, Any]) -> None:
    absent = [gap for gap in gaps if gap.kind is not GapKind.DENIED]
    report_lost_trees("the module tree {}", absent, problems, evidence, is_most=not _has_site_modules(stack))
    for gap in gaps:
        if gap.kind is GapKind.DENIED:
            problems.fail(Cause.MODULEFILE_UNREADABLE, f"users cannot enter {gap.point}")


def _has_site_modules(stack: Stack) -> bool:
    """Returns whether there is any module besides those that come with the module system."""
    names = [*stack.sampled, *(module.name for module in stack.modules)]
    return not all(map(is_bundled, names))


def _report_unreadable_trees(stack: Stack, problems: Problems) -> None:
    """Reports the trees that could not be read to the end.

    A folder that does not exist is ignored, because a compiler module may name a folder that has no module
    yet.
    """
    already_judged = {gap.folder for gap in stack.gaps}
    for folder, tree in stack.trees.items():
        if not tree.problem or folder in already_judged or tree.error_number == errno.ENOENT:
            continue
        if tree.error_number == errno.EACCES:
            problems.fail(Cause.MODULEFILE_UNREADABLE, tree.problem, parts=[folder])
        else:
            problems.fail(Cause.TREE_MISSING, tree.problem, parts=[folder])


def _cached_but_removed(cached: set[str], covered: Sequence[str], stack: Stack) -> list[str]:
    files: list[Modulefile] = []
    for folder in covered:
        files += stack.trees[folder].files.values()
    inside = tuple(f"{folder}/" for folder in covered)
    closed = tuple(f"{file.path}/" for file in files if file.is_folder_placeholder)
    removed = []
    for path in sorted(cached - {file.path for file in files}):
        if (
            path.startswith(inside)
            and not path.startswith(closed)
            and os.path.basename(path) not in _DEFAULT_MARKERS
            and not SPARE_RC_FILE.match(os.path.basename(path))
        ):
            removed.append(path)
    return removed


def _present_but_not_cached(cached: set[str], covered: Sequence[str], stack: Stack) -> list[str]:
    inside = tuple(f"{folder}/" for folder in covered)
    loadable = [module for module in stack.modules if module.loaded and module.file.path.startswith(inside)]
    return [module.name for module in loadable if module.file.path not in cached]


def _is_dead_alias(default: Default, load: Load, stack: Stack) -> bool:
    """Returns whether the alias leads to no module. The check `load` reports one that exists and fails."""
    if default.target or default.name not in stack.aliases:
        return False
    if load.failure is None:
        return True
    return not any(map(stack.named, load.failure.chain or load.failure.names))


def _broken_target_of(default: Default, stack: Stack) -> str | None:
    """Describes the broken module that an alias or a name without a version leads to, or returns None.

    A name without a version counts only if another version of the package works.
    """
    versions = stack.versions_of(default.name)
    if default.name not in stack.aliases and not any(module.works for module in versions):
        return None
    target = default.target
    if target is None:
        return None if any(map(may_be_exempt, versions)) else "a module that does not load"
    # The patterns may have left the target out. Then it was not checked.
    if target.works or may_be_exempt(target) or target not in stack.wanted:
        return None
    return f"{target.name}, which is broken"


def _marked_defaults_that_are_gone(stack: Stack, plan: Plan) -> list[str]:
    """Returns the versions that are marked as the default of their package, and do not exist."""
    marked: list[str] = []
    for tree in stack.trees.values():
        marked += [name for name in tree.defaults if not plan.why_module_is_skipped(name)]
    gone = []
    for name in dict.fromkeys(marked):
        if not (plan.selects(name) or _is_all_selected(stack.versions_of(short_name(name)))):
            continue
        if stack.named(name) or name in stack.aliases or not stack.versions_of(short_name(name)):
            continue
        # The mark may name only the start of a version, or a folder of versions.
        if not any(module.name.startswith((f"{name}/", f"{name}.")) for module in stack.modules):
            gone.append(name)
    return gone


def _is_all_selected(versions: Sequence[ModuleFacts]) -> bool:
    return all(module.selected for module in versions)
