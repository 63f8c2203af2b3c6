"""How the flaws of a module's programs and libraries are grouped and worded."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence

from modproof.observe.installs.programs import Trouble
from modproof.observe.installs.toolkit_files import NCU_NAMES
from modproof.results.causes import Cause
from modproof.results.parts import file_part
from modproof.results.result import Status
from modproof.survey.installs.module_history import Memories
from modproof.survey.modules.module_facts import ModuleFacts


def by_cause(troubles: Sequence[Trouble]) -> dict[Cause, list[Trouble]]:
    """The cause that breaks nvcc or ncu comes first, and then the commonest."""
    alike = defaultdict(list)
    for trouble in troubles:
        alike[trouble.cause].append(trouble)

    def weight(cause: Cause) -> tuple[bool, int]:
        return any(map(_is_nvcc_or_ncu, alike[cause])), len(alike[cause])

    return {cause: alike[cause] for cause in sorted(alike, key=weight, reverse=True)}


def names_of(troubles: Sequence[Trouble]) -> list[str]:
    """The names of their files."""
    return [file_part(trouble.program) for trouble in troubles]


def status_of(troubles: Sequence[Trouble]) -> Status:
    """A failure if any of the files is known to be the module's own, and otherwise a warning."""
    return Status.FAIL if any(trouble.is_fatal for trouble in troubles) else Status.WARN


def summed_up(troubles: Sequence[Trouble], out_of: int, noun: str) -> str:
    """One file speaks for the rest: nvcc or ncu, or else a fatal one with the commonest trouble."""
    how_often = Counter(trouble.text for trouble in troubles)
    example = max(troubles, key=lambda each: (_is_nvcc_or_ncu(each), each.is_fatal, how_often[each.text]))
    message = f"{os.path.basename(example.program)} {example.text}"
    return f"{message} ({len(troubles)} of {out_of} {noun} are broken)" if out_of > 1 else message


def told_with_a_date(module: ModuleFacts, memories: Memories) -> set[str]:
    """The broken commands that the store saw whole. The check `module-contents` reports those."""
    install = module.seen_install
    if install.all_programs_broken:
        return set()
    paths = {loss.path for loss in memories.of(module).losses if loss.is_certain}
    return paths - {
        trouble.program for trouble in install.troubles if install.toolkit and _is_nvcc_or_ncu(trouble)
    }


def _is_nvcc_or_ncu(trouble: Trouble) -> bool:
    return os.path.basename(trouble.program) in ("nvcc", *NCU_NAMES)
