"""Loads a module in a tcsh or zsh login shell, and compares the result with the load in bash."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modproof.base.text import one_line
from modproof.observe.modules.command import Step, load_command
from modproof.observe.modules.session import Session
from modproof.observe.modules.shell import BASH, ShellState, entries
from modproof.observe.search_path import SYSTEM_PATH, which
from modproof.system.workers import sign_of_life

_BEGIN, _END = "modproof-begins", "modproof-ends"
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
_HARD_TO_QUOTE = re.compile(r"""[\n!"'`$\\]""")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class ShellProblem:
    """What goes wrong in a shell other than bash."""

    shell: str
    text: str
    is_fatal: bool  # The module is not loaded, or its software is not found.


def depends_on_the_shell(step: Step, before: ShellState) -> bool:
    """Returns whether the module does more than set variables that are the same in every shell."""
    own = step.record.own
    if own.code or own.asked_for_the_shell or own.wrote_for_each_shell:
        return True
    return any(_HARD_TO_QUOTE.search(value) for _, value in step.state.env.items() - before.env.items())


def problem_in(shell: str, session: Session, start: ShellState, steps: Sequence[Step]) -> ShellProblem | None:
    """Repeats in another shell the commands that worked in bash, and returns any problem.

    If the login itself is broken, it returns None. The `login` check reports that.
    """
    program = which(shell, SYSTEM_PATH.split(":"))
    if program is None:
        return None
    sign_of_life(session.timeout * len(steps))
    names = list(filter(_NAME.fullmatch, start.env))
    copies = {f"MODPROOF_{number}": start.env[name] for number, name in enumerate(names)}
    with tempfile.NamedTemporaryFile("w", dir=session.scratch.tmp, errors="surrogateescape") as script:
        script.write(_script_text(shell, session, names, steps))
        script.flush()
        done = session.run([*BASH, "-c", 'exec -l "$@"', "-", program, script.name], {**start.env, **copies})
    if _BEGIN not in done.stdout:
        return None
    message = done.stderr.rpartition(_BEGIN)[2].replace(script.name, shell)
    message = one_line(session.scratch.scrub(message), 160)
    if not message:
        message = "it hangs" if done.timed_out else "no message"
    status, _, report = done.stdout.partition(_END)[2].strip().partition("\n")
    env = dict(entry.partition("=")[::2] for entry in report.split("\0"))
    if steps[-1].record.target not in entries(env, "LOADEDMODULES"):
        return ShellProblem(shell, f"it does not load in {shell}: {message}", is_fatal=True)
    if lost := _missing_path_entry(start.env, steps[-1].state.env, env):
        return ShellProblem(shell, f"in {shell}, {session.scratch.scrub(lost)} ({message})", is_fatal=True)
    if status != "0":
        return ShellProblem(
            shell, f"in {shell} it loads, but the status is {status}: {message}", is_fatal=False
        )
    return None


def _missing_path_entry(
    before: Mapping[str, str], in_bash: Mapping[str, str], in_other_shell: Mapping[str, str]
) -> str:
    """Names a folder that the load adds to a search path in bash, but not in the other shell.

    Folders that do not exist are ignored. So are temporary folders, since each load may use a new name.
    """
    for name in _SEARCH_PATHS:
        known = {*entries(before, name), *entries(in_other_shell, name)}
        for folder in entries(in_bash, name):
            if folder not in known and os.path.exists(folder) and not folder.startswith(before["TMPDIR"]):
                return f"{name} lacks {folder}"
    return ""


def _script_text(shell: str, session: Session, names: Sequence[str], steps: Sequence[Step]) -> str:
    """Returns the script that repeats the loads in a login shell.

    The shell keeps the functions and aliases of its own login. The script resets the variables to the values
    with which the loads in bash started.
    """
    is_csh = shell == "tcsh"
    restore = "setenv {} $MODPROOF_{}:q" if is_csh else 'export {}="$MODPROOF_{}"'
    command = f"{shlex.join(session.command)} {shell}"
    if not session.is_lmod:
        definition = f'eval "`{command} autoinit`"'
    elif is_csh:
        definition = f"alias module 'eval `{command} \\!*`'"
    else:
        definition = f'module() {{ eval "$({command} "$@")"; }}'
    *earlier, last = (load_command(step.words) for step in steps)
    lines = [definition, "module purge", *(restore.format(name, number) for number, name in enumerate(names))]
    lines += [*earlier, f"echo {_BEGIN}", f"/bin/sh -c 'echo {_BEGIN} >&2'", last]
    lines += [f"echo {_END} $status", "/usr/bin/env -0"]
    return "\n".join(lines) + "\n"
