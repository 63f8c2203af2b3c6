"""Groups and describes the problems of a module's programs and libraries."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence

from modproof.observe.installs.software.programs import FileProblem
from modproof.observe.installs.toolkits.toolkit_files import NCU_NAMES
from modproof.results.causes import Cause
from modproof.results.parts import file_part
from modproof.results.result import Status
from modproof.survey.installs.module_history import ModuleHistory
from modproof.survey.modules.module_facts import ModuleFacts


def by_cause(file_problems: Sequence[FileProblem]) -> dict[Cause, list[FileProblem]]:
    """Groups the problems by cause. A cause that breaks nvcc or ncu comes first, then the most common."""
    groups = defaultdict(list)
    for file_problem in file_problems:
        groups[file_problem.cause].append(file_problem)

    def weight(cause: Cause) -> tuple[bool, int]:
        return any(map(_is_nvcc_or_ncu, groups[cause])), len(groups[cause])

    return {cause: groups[cause] for cause in sorted(groups, key=weight, reverse=True)}


def names_of(file_problems: Sequence[FileProblem]) -> list[str]:
    """Returns the names of the broken files."""
    return [file_part(each.program) for each in file_problems]


def texts_by_path(file_problems: Sequence[FileProblem]) -> dict[str, str]:
    """Returns what is wrong with each file, for the evidence."""
    return {each.program: each.text for each in file_problems}


def status_of(file_problems: Sequence[FileProblem]) -> Status:
    """Returns FAIL if any of the broken files is known to be the module's own, and otherwise WARN."""
    return Status.FAIL if any(each.is_fatal for each in file_problems) else Status.WARN


def summary_of(file_problems: Sequence[FileProblem], out_of: int, noun: str) -> str:
    """Returns a message that gives one broken file as an example, and counts them all.

    The example is nvcc or ncu if possible, or else one of the module's own files with the most common
    problem. For example: "gmx is empty (3 of 12 programs are broken)".
    """
    how_often = Counter(each.text for each in file_problems)
    example = max(
        file_problems, key=lambda each: (_is_nvcc_or_ncu(each), each.is_fatal, how_often[each.text])
    )
    message = f"{os.path.basename(example.program)} {example.text}"
    return f"{message} ({len(file_problems)} of {out_of} {noun} are broken)" if out_of > 1 else message


def reported_by_module_contents(module: ModuleFacts, module_history: ModuleHistory) -> set[str]:
    """Returns the paths of broken commands that the check `module-contents` reports.

    An earlier run saw them intact, so that check can also say when they last worked. The checks `paths` and
    `programs` leave them out, unless all programs are broken or the command is a toolkit's nvcc or ncu.
    """
    install = module.seen_install
    if install.all_programs_broken:
        return set()
    paths = {loss.path for loss in module_history.of(module).losses if loss.is_certain}
    return paths - {each.program for each in install.troubles if install.toolkit and _is_nvcc_or_ncu(each)}


def _is_nvcc_or_ncu(file_problem: FileProblem) -> bool:
    return os.path.basename(file_problem.program) in ("nvcc", *NCU_NAMES)
