"""The parts of a fault, such as the programs that are broken, as a check names them in its evidence."""

from __future__ import annotations

import os

from modproof.results.result import Result

PARTS = "parts"  # The evidence key. It holds a list of names for each cause.


def declared_parts(problem: Result) -> list[str]:
    """Returns the parts that the check named for this problem's cause."""
    by_cause = problem.evidence.get(PARTS)
    parts = by_cause.get(problem.cause) if isinstance(by_cause, dict) else None
    return list(map(str, parts)) if isinstance(parts, list) else []


def file_part(path: str) -> str:
    """Names a program or a library by its file name, which stays the same when its install moves."""
    return os.path.basename(path)
