"""Finds out whether the checking user's process limit explains the faults of a run.

Each shell or tool that cannot fork prints a different message, or none. So we test the limit itself.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.accounts import Account
from modproof.engine.blame import CheckFindings, UntracedProblem
from modproof.results.busy import is_busy
from modproof.results.causes import Cause
from modproof.results.check_ids import START_NO_PROGRAM, Check
from modproof.results.result import Result, Status
from modproof.system.workers import Pool

_NEEDED = 32  # A login, a compiler or a profiled program needs fewer processes and threads than this.
_SECONDS = 2.0


def with_process_limit(checks: Sequence[CheckFindings], account: Account) -> list[CheckFindings]:
    """Adds an error that explains the faults, if there are any and the user can start too few processes."""
    if not any(_may_be_explained(untraced) for findings in checks for untraced in findings.found):
        return list(checks)
    # Shells that retry a fork may have used up the run's time, so this test has its own time limit.
    room = Pool(account=account).one(int, _count_processes_that_start, _SECONDS)
    if not isinstance(room, int) or room == _NEEDED:
        return list(checks)
    message = f"{account.name} can start only {room} more processes, and checks need {_NEEDED}"
    limit = Result.of(Check.PROCESSES, Status.ERROR, Cause.PROCESS_LIMIT, message)

    def explained(untraced: UntracedProblem) -> UntracedProblem:
        return replace(untraced, because=(limit.key,)) if _may_be_explained(untraced) else untraced

    return [
        CheckFindings.of(limit),
        *(CheckFindings(tuple(map(explained, findings.found))) for findings in checks),
    ]


def _may_be_explained(untraced: UntracedProblem) -> bool:
    problem = untraced.problem
    is_a_fault = problem.status in (Status.FAIL, Status.ERROR) and not is_busy(problem)
    return is_a_fault and problem.check not in START_NO_PROGRAM


def _count_processes_that_start() -> int:
    """Counts how many child processes can be started, up to `_NEEDED`.

    Each child exits at once, but it counts against every kind of limit until we wait for it.
    """
    children: list[int] = []
    while len(children) < _NEEDED:
        try:
            pid = os.fork()
        except OSError:
            break
        if pid == 0:
            os._exit(0)
        children.append(pid)
    for pid in children:
        os.waitpid(pid, 0)
    return len(children)
