"""Each install contains what it declares, and what it contained when it was last seen."""

from __future__ import annotations

from collections import Counter
from pathlib import PurePath
from typing import Any

from modproof.base.text import some
from modproof.config.plan import Plan
from modproof.engine.outcome import Problems, blocked, known, not_applicable, require_install
from modproof.observe.installs.contents.losses import Loss, LossKind
from modproof.observe.installs.contents.module_memory import declared_losses
from modproof.observe.installs.software.programs import Importance
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.problem import Problem
from modproof.results.result import Status
from modproof.survey.installs.module_history import ModuleHistory
from modproof.survey.installs.walks import Walks
from modproof.survey.modules.module_facts import ModuleFacts

from ._exemptions import exempt_if_for_another_group
from ._file_problems import by_cause, names_of, reported_by_module_contents
from ._losses import is_among, is_any_permission_lost, not_accepted, report_losses
from ._trials import report_unknown


def test_module_contents(
    module_with_a_record: ModuleFacts,
    module_history: ModuleHistory,
    walks: Walks,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """The module has the commands, libraries and settings that it declares, or had when it was last seen."""
    module = module_with_a_record
    install = require_install(module)
    if module.main_gap:
        blocked("its programs are missing or unreadable", module.key(Check.PATHS))
    for cause, same_cause in by_cause(install.component_troubles).items():
        first = min(same_cause, key=lambda each: list(Importance).index(each.bearing))
        more = f" (and {len(same_cause) - 1} more)" if len(same_cause) > 1 else ""
        message = f"{first.program} {first.text}{more}"
        if first.bearing is not Importance.INCIDENTAL:
            status = Status.FAIL if first.is_fatal else Status.WARN
            problems.add(Problem(status, cause, message, parts=tuple(names_of(same_cause))))

    losses = not_accepted(_losses_of(module, module_history), module, module_history.accepted)
    if is_any_permission_lost(losses):
        exempt_if_for_another_group(module, plan)
    # The walk names the whole folder that is gone, which helps more than the names of a few of its files.
    folders = [loss for loss in _found_by_walking(module, module_history, walks) if loss.files > 1]
    is_explained = all(is_among(install.real_path(loss.path), folders) for loss in losses)
    because = [module.key(Check.INSTALL_FILES)] if is_explained else []
    report_losses(losses, module, problems, evidence, because)
    known(module_history.by_module.get(module.id))
    _report_damage(module_history.damage, problems)
    if module_history.why_not_compared:
        not_applicable(Cause.NOT_COMPARED, module_history.why_not_compared)


def test_install_files(
    walked_module: ModuleFacts,
    walks: Walks,
    module_history: ModuleHistory,
    plan: Plan,
    problems: Problems,
    evidence: dict[str, Any],
) -> None:
    """No file that a manifest lists, or that an earlier walk saw, is lost, truncated or unreadable."""
    module = walked_module
    if module.main_gap:
        blocked("its programs are missing or unreadable", module.key(Check.PATHS))
    evidence[Evidence.COUNTED] = {"files": sum(walk.files for walk in walks.of(module))}
    losses = _found_by_walking(module, module_history, walks)
    if is_any_permission_lost(losses):
        exempt_if_for_another_group(module, plan)
    report_losses(losses, module, problems, evidence)
    for walk in walks.of(module):
        _report_damage(walk.damage, problems)
        if walk.walked_by:
            evidence[Evidence.NOTES] = {
                "its files": f"were walked by {walk.walked_by}, within the last 12 hours"
            }
        if walk.unknown:
            report_unknown(walk.unknown, problems)
    if reasons := [walk.why_not_compared for walk in walks.of(module) if walk.why_not_compared]:
        not_applicable(Cause.NOT_COMPARED, some(reasons))
    if manifests := [path for walk in walks.of(module) for path in walk.unreadable_manifests]:
        message = f"{some(manifests)} is damaged or users cannot read it, so its list of files is unknown"
        remedy = "restore that file, and let users read it"
        problems.add(Problem(Status.NOT_APPLICABLE, Cause.NOT_COMPARED, message, remedy=remedy))


def _report_damage(damage: str, problems: Problems) -> None:
    """Warns that a file in the store is damaged.

    The next run will take the install's present state as intact, so the admin must be told now.
    """
    if damage:
        remedy = "restore that file from a backup, or earlier losses are forgotten"
        problems.add(Problem(Status.WARN, Cause.NOT_COMPARED, damage, remedy=remedy))


def _found_by_walking(module: ModuleFacts, module_history: ModuleHistory, walks: Walks) -> list[Loss]:
    """Returns the losses that the walks found.

    Leaves out the accepted losses, and those that checks report even without --deep.
    """
    install = module.seen_install
    paths = [loss.path for loss in _losses_of(module, module_history)]
    paths += [each.program for each in (*install.file_troubles, *install.component_troubles) if each.is_fatal]
    paths += [f"{install.root}/{path}" for path in install.missing_sanity_paths]
    reported = set(map(install.real_path, paths))
    reported_below = Counter(str(folder) for path in reported for folder in PurePath(path).parents)
    losses = []
    for loss in walks.losses_of(module):
        is_reported = loss.path in reported or reported_below[loss.path] >= loss.files
        if loss.harm is LossKind.MOVED or not is_reported:
            losses.append(loss)
    return not_accepted(losses, module, module_history.accepted)


def _losses_of(module: ModuleFacts, module_history: ModuleHistory) -> list[Loss]:
    """Returns the losses for `module-contents`, without those that `paths` or `programs` reports."""
    install, memory = module.seen_install, module_history.of(module)
    losses = memory.losses if memory.seen else declared_losses(install)
    reported_elsewhere = {each.program for each in install.troubles}
    reported_elsewhere -= reported_by_module_contents(module, module_history)
    reported_elsewhere.update(f"{install.root}/{path}" for path in install.missing_sanity_paths)
    return [loss for loss in losses if loss.path not in reported_elsewhere]
