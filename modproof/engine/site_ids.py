"""Gives a site's checks ids that clash with no other check, and that are the same on every node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from modproof.config.check_names import names_in
from modproof.engine.blame import CheckFindings
from modproof.results.check_ids import is_site_check
from modproof.results.result import Key

# A placeholder for the id of an error about a whole file. `assign_ids` replaces it with the file's name.
WHOLE_FILE = "<file>"


def assign_ids(files: Sequence[tuple[Path, Sequence[CheckFindings]]]) -> list[CheckFindings]:
    """Returns the checks of all files with their final ids.

    If a built-in check or an earlier file already has a name, the file's name is put in front of it. So
    `test_load` in site.py becomes `site.load`.
    """
    assigned: list[CheckFindings] = []
    owners: dict[str, Path] = {}
    for path, checks in files:
        named = _with_free_ids(
            [findings for findings in checks if findings.key.check != WHOLE_FILE], path, owners
        )
        # Names in the file's source are reserved too, because on another node this file may define other
        # checks, or fail to import.
        names = names_in(path)
        names += [_free_id(name, path, owners) for name in names]
        for name in (*names, *(findings.key.check for findings in named)):
            owners.setdefault(_without_parameters(name), path)
        assigned += named

    # Errors of whole files get their ids last, so that they never change a check's id.
    for path, checks in files:
        for findings in checks:
            if findings.key.check == WHOLE_FILE:
                taken = {name for name, owner in owners.items() if owner != path}
                taken.update(other.key.check for other in assigned)
                assigned.append(_renamed(findings, _free_id(path.stem, path, taken)))
    return assigned


def _with_free_ids(
    checks: Sequence[CheckFindings], path: Path, taken: Collection[str]
) -> list[CheckFindings]:
    named = []
    repeats: Counter[Key] = Counter()
    for findings in checks:
        check_id = _free_id(findings.key.check, path, taken)
        repeats[findings.key] += 1
        if repeats[findings.key] > 1:  # Two parameters have the same text.
            check_id += f"#{repeats[findings.key]}"
        named.append(_renamed(findings, check_id))
    return named


def _free_id(check_id: str, path: Path, taken: Collection[str]) -> str:
    name = _without_parameters(check_id)
    parameters = check_id.removeprefix(name)
    while name in taken or not is_site_check(name + parameters):
        name = f"{path.stem}.{name}"
    return name + parameters


def _without_parameters(check_id: str) -> str:
    return check_id.partition("[")[0]


def _renamed(findings: CheckFindings, check_id: str) -> CheckFindings:
    found = (
        replace(untraced, problem=replace(untraced.problem, check=check_id)) for untraced in findings.found
    )
    return CheckFindings(tuple(found))
