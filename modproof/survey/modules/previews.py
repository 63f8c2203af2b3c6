"""Lets a run check modulefiles from outside the live trees, such as a checkout or a staging tree.

The run loads every module from a preview: a temporary copy of the trees, in which the given files replace the
live ones.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from modproof.base.errors import InputError
from modproof.base.records import from_data, to_json
from modproof.observe.modules.given_files import (
    Change,
    GivenFile,
    find_changes,
    find_mistyped_paths,
    read_given_files,
)
from modproof.observe.modules.preview import Preview, build_preview, changes_through_links
from modproof.observe.modules.tree import Tree, walk
from modproof.observe.search_path import folders
from modproof.results.result import Result
from modproof.survey.context import Context
from modproof.survey.modules.bundled import is_bundled, may_be_absent
from modproof.survey.modules.discovery import survey_levels
from modproof.survey.modules.stack import Stack
from modproof.system import temporary
from modproof.system.workers import Unknown

T = TypeVar("T")
_MAX_NEW_LEVELS = 4  # New levels below each other, such as a new compiler's and then a new MPI's.
_PLAIN_PATH = re.compile(r"[\w./-]+", re.ASCII)  # A preview's path is written into Lua and Tcl code.


@contextmanager
def with_given_files(context: Context) -> Iterator[Context]:
    """Yields the context to check in, which uses a preview if the patterns name files that are not live.

    Raises InputError if a given file cannot be put into a tree.
    """
    files = _given_files(context)
    if not files:
        yield context
        return
    live = survey_levels(context)
    trees = _site_trees_first(live, context)
    changes = _find_changes(context, files, trees)
    mistyped_paths = _or_input_error(
        context.privileged(tuple[str, ...], partial(find_mistyped_paths, files, trees))
    )
    if all(change.is_live for change in changes):
        yield replace(context, preview=Preview(changes, mistyped_paths=mistyped_paths))
        return

    parent = os.path.dirname(context.session.scratch.top)
    parent = parent if _PLAIN_PATH.fullmatch(parent) else "/tmp"
    top = _or_input_error(context.privileged(str, partial(temporary.make_folder, parent)))
    with temporary.in_use(top):
        previewed = _preview_context(context, changes, live, top)
        yield replace(previewed, preview=replace(previewed.preview, mistyped_paths=mistyped_paths))


def with_given_paths(results: Sequence[Result], preview: Preview) -> list[Result]:
    """Returns the results with the preview's temporary paths replaced.

    A given file gets its original path. In other paths, the temporary folder becomes `<preview>`.
    """
    if not preview.root:
        return list(results)
    text = to_json(tuple(results))
    for change in sorted(preview.changes, key=lambda change: -len(change.target)):
        in_preview, given = (to_json(path)[1:-1] for path in (preview.root + change.target, change.file.path))
        text = text.replace(in_preview, given)
    return list(from_data(tuple[Result, ...], json.loads(text.replace(preview.root, "<preview>"))))


def _given_files(context: Context) -> list[GivenFile]:
    """Returns the files that the patterns name, including removed files."""
    options = context.plan.options
    if not (options.patterns and context.session.command):
        return []
    read = partial(read_given_files, options.patterns, context.plan.account)
    files = []
    for file in _or_input_error(context.privileged(tuple[GivenFile, ...], read)):
        # No file exists at a module's name, so the name looks like the path of a removed Tcl file.
        is_a_path = os.path.isabs(file.pattern) or file.pattern.endswith(".lua")
        if not file.is_removed or is_a_path or options.dependents:
            files.append(file)
    return files


def _site_trees_first(stack: Stack, context: Context) -> list[Tree]:
    """Returns the trees, with those last that came with the module system or may never be used."""

    def is_unlikely(tree: Tree) -> tuple[bool, bool]:
        return may_be_absent(tree.folder, context.session), all(map(is_bundled, tree.files))

    return sorted(stack.trees.values(), key=is_unlikely)


def _find_changes(context: Context, files: Sequence[GivenFile], trees: Sequence[Tree]) -> tuple[Change, ...]:
    """Finds the path in the live trees that each given file replaces, and any links to that path."""

    def work() -> tuple[Change, ...]:
        changes = find_changes(files, trees, context.session.modulepath, lua=context.session.is_lmod)
        return (*changes, *changes_through_links(changes, trees))

    return _or_input_error(context.privileged(tuple[Change, ...], work))


def _preview_context(context: Context, changes: tuple[Change, ...], live: Stack, top: str) -> Context:
    """Builds the preview, and returns a context whose loads use it.

    If a given parent opens a new level, other given files may belong there. Then the preview is built again.
    """
    files = list(dict.fromkeys(change.file for change in changes))
    trees = _site_trees_first(live, context)
    for attempt in range(_MAX_NEW_LEVELS):
        previewed = _build(context, Preview(changes, f"{top}/{attempt}/trees"), trees)
        stack = survey_levels(previewed)
        opened = {folder.removeprefix(previewed.preview.root) for folder in stack.trees}
        new_levels = sorted(opened - {tree.folder for tree in trees})
        if not new_levels:
            break
        for level in new_levels:
            trees.append(
                _or_input_error(context.one(Tree, partial(walk, level, lua=context.session.is_lmod)))
            )
        changes = _find_changes(context, files, trees)
    for change in changes:
        if change.level in stack.trees and not change.is_live:
            raise InputError(
                f"cannot check {change.file.pattern} in place of {change.target}, because no line of a "
                f"modulefile adds {change.level} to MODULEPATH; name the given tree with --modulepath"
            )
    return previewed


def _build(context: Context, preview: Preview, trees: Sequence[Tree]) -> Context:
    """Fills the preview's folder, and returns a context whose loads use it."""
    plan, session = context.plan, context.session

    def make_folder() -> bool:
        folder = os.path.dirname(preview.root)
        os.mkdir(folder, 0o700)
        os.chown(folder, plan.account.uid, plan.account.gid)
        return True

    _or_input_error(context.privileged(bool, make_folder))
    _or_input_error(context.one(bool, partial(build_preview, preview, trees, session.scratch.top)))

    # A missing tree keeps its real path, so that the report says what is wrong with it.
    moved = {tree.folder for tree in trees if tree.files} | {change.level for change in preview.changes}

    def in_the_preview(env: dict[str, str]) -> dict[str, str]:
        entries = [preview.root + entry if entry in moved else entry for entry in folders(env, "MODULEPATH")]
        return {**env, "MODULEPATH": ":".join(entries)} if entries else env

    session = replace(session, env=in_the_preview(session.env), login_env=in_the_preview(session.login_env))
    # The store must not be used, because its cached loads are those of the live trees.
    plan = replace(plan, options=replace(plan.options, store=None, quick=False))
    return replace(context, plan=plan, session=session, preview=preview)


def _or_input_error(answer: T | Unknown) -> T:
    if isinstance(answer, Unknown):
        raise InputError(f"cannot put the given modulefiles in place of the live ones: {answer.message}")
    return answer
