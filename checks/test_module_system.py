"""The module system answers, its trees and caches are sound, and a real login has it."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from typing import Any

from modproof.base.text import counted, some
from modproof.engine.outcome import blocked, error, fail, known, not_applicable, warn
from modproof.observe.installs.install import Gap
from modproof.observe.modules.load import Load
from modproof.observe.modules.modulefile import short_name
from modproof.results.causes import Scope
from modproof.results.model import Key
from modproof.survey.bundled import is_bundled, may_be_absent
from modproof.survey.module_facts import ModuleFacts
from modproof.survey.survey import Survey

_MARKERS = ("default", ".version", ".modulerc", ".modulerc.lua")


def test_module_system(survey: Survey, evidence: dict[str, Any]) -> None:
    if survey.unopened:
        known(survey.unopened)
    if not survey.session.command:
        fail("module-system-missing", survey.session.problem)
    loader = survey.stack.loader
    evidence.update(command=survey.session.command[-1], fast_loads=len(loader.fast_loads))
    if loader.plain_because:
        evidence["plain_loads_because"] = loader.plain_because
    if survey.stack.listing_problem:
        fail("modulefile-error", survey.stack.listing_problem)


def test_module_trees(survey: Survey, evidence: dict[str, Any]) -> None:
    _require_module_system(survey)
    stack, named = survey.stack, bool(survey.plan.modulepath)
    evidence["modulepath"] = survey.session.modulepath
    gaps = [gap for gap in stack.gaps if named or not may_be_absent(gap.folder, survey.session)]
    if lost := [gap for gap in gaps if named or _is_lost_mount(gap)]:
        _report_gaps(lost)
    excused = {gap.folder for gap in stack.gaps}
    for folder, tree in stack.trees.items():
        if tree.problem and folder not in excused and "No such file" not in tree.problem:
            denied = "Permission denied" in tree.problem
            fail("modulefile-unreadable" if denied else "tree-missing", tree.problem)
    if stack.unseen:
        known(stack.unseen[0])
    if gaps:
        warn("tree-missing", f"MODULEPATH has {some([gap.folder for gap in gaps])}, with nothing for users")


def test_modules_found(survey: Survey) -> None:
    _require_module_system(survey)
    names, trees = survey.stack.named, [Key("module_trees")]
    if all(map(is_bundled, names)):
        where = ":".join(survey.session.modulepath) or "an empty MODULEPATH"
        error("no-modules", f"no module of the site's in {where}", because=trees)
    for pattern in survey.plan.options.patterns:
        if pattern not in names and not any(fnmatchcase(name, pattern) for name in names):
            hint = f"; try '{pattern}/*'" if pattern in survey.stack.versions else ""
            error("no-modules", f"no module matches '{pattern}'{hint}", because=trees)


def test_spider_cache(survey: Survey) -> None:
    _require_module_system(survey)
    caches, stack = known(survey.stack.setup).caches, survey.stack
    cached = {os.path.normpath(path) for paths in caches.values() for path in paths}
    covered = [folder for folder in stack.trees if any(path.startswith(f"{folder}/") for path in cached)]
    if not covered:
        not_applicable("not-applicable", "no system cache covers these trees")
    inside = tuple(f"{folder}/" for folder in covered)
    present = {file.path for folder in covered for file in stack.trees[folder].files.values()}
    closed = tuple(
        f"{path}/" for path in present if path in stack.at_path and stack.at_path[path].name.endswith("/*")
    )
    gone = sorted(
        path
        for path in cached - present
        if path.startswith(inside) and not path.startswith(closed) and os.path.basename(path) not in _MARKERS
    )
    new = [
        each.name
        for each in stack.entries
        if each.loaded and each.file.path.startswith(inside) and each.file.path not in cached
    ]
    if gone or new:
        parts = [
            f"lists {counted(len(gone), 'removed file')} ({gone[0]})" if gone else "",
            f"lacks {some(new)}" if new else "",
        ]
        warn("cache-stale", f"{some(list(caches))} {' and '.join(filter(None, parts))}")


def test_defaults(survey: Survey, evidence: dict[str, Any]) -> None:
    _require_module_system(survey)
    stack = survey.stack
    dead, astray = [], []
    for shorthand in survey.shorthands.values():
        name, load, target = shorthand.name, known(shorthand.load), shorthand.target
        is_alias = name in stack.aliases
        others_work = any(each.works for each in stack.versions.get(name, ()))
        if target and not target.works and not _is_excused(target) and (is_alias or others_work):
            astray.append(f"'{name}' leads to {target.name}, which is broken")
        elif not target and is_alias and _finds_nothing(load, survey):
            dead.append(f"the alias '{name}' leads to no module")
        elif (
            not target
            and (is_alias or others_work)
            and not any(map(_is_excused, stack.versions.get(name, ())))
        ):
            astray.append(f"'{name}' leads to a module that does not load")
    marked = (name for tree in stack.trees.values() for name in tree.defaults if survey.plan.selects(name))
    for name in dict.fromkeys(marked):
        exists = name in stack.named or any(each.startswith((f"{name}/", f"{name}.")) for each in stack.named)
        if not exists and name not in stack.aliases and short_name(name) in stack.versions:
            astray.append(f"{name} is marked as the default, and does not exist")
    evidence["resolved"] = {each.name: each.target.name for each in survey.shorthands.values() if each.target}
    if dead or astray:
        (fail if dead else warn)(
            "default-broken",
            some([*dead, *astray]),
            because=[Key("software_trees")] * bool(survey.lost_trees and not dead),
            problems=[*dead, *astray],
        )


def test_login(survey: Survey, evidence: dict[str, Any]) -> None:
    _require_module_system(survey)
    if not survey.logins:
        not_applicable("not-applicable", "the site file names no login shell")
    default = survey.default_cuda
    evidence["shells"] = list(survey.logins)
    for shell, job in survey.logins.items():
        login = known(job.answer)
        if login.problem:
            fail("login-broken", login.problem)
        if not login.has_module:
            fail("login-broken", f"a {shell} login has no module command")
        if default and default.entry.loaded and default.entry.name not in login.loaded:
            fail(
                "login-broken",
                f"a {shell} login cannot load {default.entry.name} by its bare name: {login.said}",
            )


def _require_module_system(survey: Survey) -> None:
    if not survey.session.command:
        blocked("there is no module system", Key("module_system"))


def _is_lost_mount(gap: Gap) -> bool:
    return gap.kind != "denied" and (gap.may_be_a_mount or "/" in os.path.relpath(gap.folder, gap.point))


def _report_gaps(gaps: list[Gap]) -> None:
    if absent := [gap.folder for gap in gaps if gap.kind != "denied"]:
        fail(
            "tree-missing", f"the module tree {some(absent)} is empty, absent or unreadable", scope=Scope.NODE
        )
    fail("modulefile-unreadable", f"users cannot enter {gaps[0].point}")


def _finds_nothing(load: Load, survey: Survey) -> bool:
    """As opposed to finding a module that fails, which has a result of its own."""
    failures = (each.load.message for each in survey.entries if isinstance(each.load, Load))
    return load.message is None or load.message not in failures


def _is_excused(entry: ModuleFacts) -> bool:
    return bool(entry.settings.refuses or entry.settings.group)
