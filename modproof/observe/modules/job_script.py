"""Runs extra tests on a module whose shell code runs commands.

The exit status of a load shows only how the last of those commands ended.
"""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.text import one_line
from modproof.observe.modules.command import load_command
from modproof.observe.modules.session import Session, ShellRun
from modproof.observe.modules.shell import ShellState
from modproof.system.workers import sign_of_life

# This script writes a mark to stderr before each command in the module system's shell code, and after each
# command that fails. A mark includes the command's depth in functions, sourced files and subshells.
_WATCHED_LOAD = r"""
_modproof_load() {
    local _modproof_code=$(@COMMAND@ 2>/dev/null)
    exec 97>&2
    set -o errtrace -o functrace
    trap 'builtin printf "\0failed %d\0" $((${#BASH_SOURCE[@]} + BASH_SUBSHELL)) >&97' ERR
    trap 'builtin printf "\0starts %d\0" $((${#BASH_SOURCE[@]} + BASH_SUBSHELL)) >&97' DEBUG
    builtin eval "$_modproof_code"
    trap - ERR DEBUG
}
_modproof_load
"""
# The trap names the failing command. A command may fail without a message, and the last message would then
# come from another command.
_STRICT = """set -eEu; trap 'echo "\\`$BASH_COMMAND\\` ends with status $?" >&2' ERR"""
_MARKED = re.compile(r"\0(starts|failed) (\d+)\0([^\0]*)")
# Bash starts each of its own messages with a file and a line.
_FROM_BASH = re.compile(r"(?m)^\S+: (?:eval: )?line \d+: (.*)")


def failing_command(session: Session, before: ShellState, words: Sequence[str]) -> str:
    """Repeats the load, and returns the message of the first command that fails and prints something.

    A command that fails silently is ignored, since scripts often allow that on purpose.
    """
    sign_of_life()
    command = shlex.join([*session.command, "bash", "load", *words])
    run = session.in_bash(before, _WATCHED_LOAD.replace("@COMMAND@", command))
    return _shortened(_message_of_a_failure(run.done.stderr) or _error_of_bash(run), session)


def _message_of_a_failure(marked_stderr: str) -> str:
    """Returns the output of the first failed command that printed something."""
    output = ""
    # For each depth, this lists how much had been printed when each command started.
    starts: dict[str, list[int]] = defaultdict(list)
    for event, depth, printed in _MARKED.findall(marked_stderr):
        if event == "starts":
            starts[depth].append(len(output))
        # The last start mark belongs to the ERR trap's own command, so use the mark before it.
        elif len(starts[depth]) > 1 and (message := output[starts[depth][-2] :].strip()):
            return message
        output += printed
    return ""


def _error_of_bash(run: ShellRun) -> str:
    """Returns the first error that bash itself printed, or an empty text.

    This finds what the ERR trap misses: a command that fails in a condition, or before an `&&`.
    """
    stderr = _MARKED.sub(r"\3", run.done.stderr)
    errors = [*run.shell_errors, *_FROM_BASH.findall(stderr)]
    return next((error for error in errors if "warning: " not in error), "")


def job_script_problem(session: Session, start: ShellState, commands: Sequence[Sequence[str]]) -> str:
    """Returns why the last command fails in a job script under `set -eu`, or an empty text.

    As with sbatch, the script inherits the exported variables of the user's shell, but not its functions.
    """
    sign_of_life(session.timeout * len(commands))
    job = replace(start, definitions=session.job_definitions)
    *earlier, last = map(load_command, commands)
    run = session.in_bash(job, "\n".join([*(f"{line} 2>/dev/null" for line in earlier), _STRICT, last]))
    if run.state is not None:
        return _shortened(_error_of_bash(run), session)
    if module_function_problem(session):
        return ""
    return _last_line(run.done.stderr, session) or f"a command ends with status {run.done.status}"


def module_function_problem(session: Session) -> str:
    """Returns why the `module` function itself stops a job script under `set -eu`, or an empty text."""
    sign_of_life()
    run = session.in_bash(ShellState(session.env, session.job_definitions), "set -eu\nmodule list")
    if run.state is not None or run.done.timed_out:
        return ""
    return _last_line(run.done.stderr, session) or f"it ends with status {run.done.status}"


def _last_line(stderr: str, session: Session) -> str:
    return _shortened(stderr.strip().rpartition("\n")[2], session)


def _shortened(message: str, session: Session) -> str:
    """Shortens a message to its first and last lines, since programs give their reason in either."""
    first, *others = session.scratch.scrub(message).split("\n")
    return " ... ".join(one_line(line, 160) for line in (first, *others[-1:]))
