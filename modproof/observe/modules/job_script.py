"""Further looks at a module that has the user's shell run commands. Its exit status shows only the last."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.text import one_line
from modproof.observe.modules.command import load_command
from modproof.observe.modules.session import Session
from modproof.observe.modules.shell import ShellState
from modproof.system.workers import sign_of_life

_NEXT, _FAILED = "\0next\0", "\0failed\0"
# This marks on stderr where each command of the module system's code starts, and where one has failed.
_WATCHED_LOAD = r"""
_modproof_load() {
    local _modproof_code=$(@COMMAND@ 2>/dev/null)
    trap 'builtin printf "\0failed\0" >&2' ERR
    trap 'builtin printf "\0next\0" >&2' DEBUG
    builtin eval "$_modproof_code"
    trap - ERR DEBUG
}
_modproof_load
"""


def failing_command(session: Session, before: ShellState, words: Sequence[str]) -> str:
    """What the first command said that failed with a message. Scripts often let one fail in silence."""
    sign_of_life()
    command = shlex.join([*session.command, "bash", "load", *words])
    run = session.in_bash(before, _WATCHED_LOAD.replace("@COMMAND@", command))
    for until_a_failure in run.done.stderr.split(_FAILED)[:-1]:
        # Bash marks the command of the ERR trap too.
        if said := until_a_failure.removesuffix(_NEXT).rpartition(_NEXT)[2].strip():
            return _last_line(said, session)
    return ""


def job_script_problem(session: Session, start: ShellState, commands: Sequence[Sequence[str]]) -> str:
    """Why the last command stops a job script under `set -eu`, which has no interactive login's functions."""
    sign_of_life(session.timeout * len(commands))
    job = replace(start, definitions=session.job_definitions)
    *earlier, last = map(load_command, commands)
    run = session.in_bash(job, "\n".join([*(f"{line} 2>/dev/null" for line in earlier), "set -eu", last]))
    if run.state is not None or module_function_problem(session):
        return ""
    return _last_line(run.done.stderr, session) or f"a command ends with status {run.done.status}"


def module_function_problem(session: Session) -> str:
    """Why the `module` function itself stops a job script under `set -eu`."""
    sign_of_life()
    run = session.in_bash(ShellState(session.env, session.job_definitions), "set -eu\nmodule list")
    if run.state is not None or run.done.timed_out:
        return ""
    return _last_line(run.done.stderr, session) or f"it ends with status {run.done.status}"


def _last_line(stderr: str, session: Session) -> str:
    return one_line(session.scratch.scrub(stderr.strip().rpartition("\n")[2]), 160)
