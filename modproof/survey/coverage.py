"""Records what a run covered, so that a later report can tell "gone" from "not checked"."""

from __future__ import annotations

import errno
from collections.abc import Sequence
from pathlib import Path

from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders
from modproof.results.report import LookedAt
from modproof.survey.modules.bundled import may_be_absent
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.survey.modules.stack import Stack, nearest
from modproof.survey.survey import Survey


def coverage_of(survey: Survey, check_files: Sequence[Path]) -> LookedAt:
    """Returns what this run covered: its module trees, its site file and the site's check files."""
    modulepath = _site_folders(survey.session)
    preview = survey.context.preview
    return LookedAt(
        modulepath=tuple(modulepath),
        trees=tuple(folder for folder in modulepath if _is_fully_listed(folder, survey.stack)),
        from_option=bool(survey.plan.options.modulepath or preview.root),
        closed_parents=tuple(_parents_of_unreadable_levels(survey.stack, survey.session)),
        site_file=bool(survey.plan.site.text),
        check_files=tuple(path.stem for path in check_files),
        excluded=survey.plan.options.exclude,
        skipped_checks=tuple(survey.plan.skips.reasons),
        preview=bool(preview.root),
    )


def tree_of(module: ModuleFacts, stack: Stack, session: Session) -> str | None:
    """Returns the site's MODULEPATH folder that holds the module or, in a hierarchy, its first parent."""
    for name in module.parents:
        if parent := nearest(stack.named(name), ()):
            module = parent
            break
    containing = [folder for folder in session.modulepath if module.file.path.startswith(f"{folder}/")]
    # If one folder is inside another, the module's name shows which of them it came from.
    for folder in containing:
        if module.file.path.startswith(f"{folder}/{module.package}") and not may_be_absent(folder, session):
            return folder
    return None


def _site_folders(session: Session) -> list[str]:
    return [folder for folder in session.modulepath if not may_be_absent(folder, session)]


def _parents_of_unreadable_levels(stack: Stack, session: Session) -> list[str]:
    """Returns the names of the modules that add a folder to MODULEPATH which users cannot read."""
    unreadable = {folder for folder, tree in stack.trees.items() if tree.error_number == errno.EACCES}
    unreadable -= set(session.modulepath)
    if not unreadable:
        return []
    names = []
    for module in stack.modules:
        if module.loaded and unreadable.intersection(folders(module.loaded.env, "MODULEPATH")):
            names.append(module.name)
    return sorted(set(names))


def _is_fully_listed(folder: str, stack: Stack) -> bool:
    """Returns whether this tree holds modules, and the run saw all of them."""
    if stack.missing_listings or stack.listing_problem:
        return False
    top = stack.trees.get(folder)
    if top is None or top.problem or not top.files:
        return False
    # A deeper level may belong to any tree, so a read error there counts for every tree. A missing or
    # forbidden level does not count, since users see the same.
    unusable = {gap.folder for gap in stack.gaps}
    return not any(
        tree.problem and tree.error_number not in (errno.ENOENT, errno.EACCES) and tree.folder not in unusable
        for tree in stack.trees.values()
    )
