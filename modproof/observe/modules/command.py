"""Runs one `module load` command in a user's shell, and reads its outcome."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from modproof.base.text import one_line
from modproof.observe.modules.failure import Failure, FailureKind
from modproof.observe.modules.inputs import Inputs, read_inputs
from modproof.observe.modules.notes import Note
from modproof.observe.modules.record import Record
from modproof.observe.modules.session import Session, ShellRun
from modproof.observe.modules.shell import ShellState, runs_a_command

_FLOODED = "more text than the output limit allows"
# bash prints these errors when it tries to run ordinary text as code.
_RAN_AS_CODE = re.compile(r"command not found|syntax error|unexpected EOF|unexpected end of file")
# The dynamic linker prints this about a bad LD_PRELOAD whenever a program starts, and then continues.
_PRELOAD_NOTE = re.compile(r"(?m)^ERROR: ld\.so: .*ignored\.$")

# A function that runs `module load` with these words, in a shell that has this state.
Runner = Callable[[ShellState, Sequence[str]], ShellRun]


@dataclass(frozen=True)
class Step:
    """The outcome of one `module load` command."""

    words: tuple[str, ...]  # A module's name, and then any variants.
    state: ShellState
    record: Record
    inputs: Inputs
    notes: Sequence[Note] = ()
    stderr: str = ""
    failure: Failure | None = None  # Set if a user could not continue after this command.
    printed: str = ""  # Text that the user's shell tried to run as code.
    read_stdin: bool = False
    timed_out: bool = False


def load_command(words: Sequence[str]) -> str:
    """Returns the command that a user types, such as `module load zlib/1.3`."""
    return f"module load {shlex.join(words)}"


def run_plainly(session: Session, before: ShellState, words: Sequence[str]) -> ShellRun:
    """Calls the `module` function in a real bash, so the module system starts again for this command."""
    return session.in_bash(before, load_command(words))


def step_of(session: Session, before: ShellState, words: Sequence[str], run: ShellRun) -> Step:
    """Builds the outcome of a command from the shell's state and the notes of the trace scripts."""
    record = Record(run.notes, before.env.get("MODULEPATH", ""))
    state = run.state or ShellState({}, status=1)
    stderr = session.scratch.scrub(_PRELOAD_NOTE.sub("", run.done.stderr))
    failure = None
    if not _has_loaded(record, before, state):
        failure = _scrubbed(record.failure(words[0]), session)
        if failure.kind is FailureKind.STOPPED and not (failure.text or failure.own_words):
            failure = replace(failure, own_words=one_line(stderr.partition("stack traceback:")[0]))
            if run.state is None and record.own.code and not run.done.flooded:
                text = f"its shell code ends the user's shell. {failure.own_words}".strip(" .")
                failure = replace(failure, kind=FailureKind.ENDS_THE_SHELL, text=text)
    return Step(
        tuple(words),
        state,
        record,
        _inputs_of(run, record, session),
        notes=run.notes,
        stderr=stderr,
        failure=failure,
        printed=_stray_text(run, record),
        read_stdin=run.read_stdin,
        timed_out=run.done.timed_out,
    )


def _has_loaded(record: Record, before: ShellState, after: ShellState) -> bool:
    """Returns whether the command loaded its module.

    The exit status can be wrong in both directions, so it is used only if the module was loaded already.
    """
    if record.target and record.target not in after.loaded:
        return False
    if record.target and record.target not in before.loaded:
        return True
    return bool(after.loaded) and not (after.status and record.has_failures)


def _scrubbed(failure: Failure, session: Session) -> Failure:
    """Returns the failure without the paths of this run's scratch folder."""
    scrub = session.scratch.scrub
    return replace(
        failure,
        text=scrub(failure.text),
        own_words=scrub(failure.own_words),
        lost_levels=tuple(level for level in failure.lost_levels if scrub(level) == level),
    )


def _inputs_of(run: ShellRun, record: Record, session: Session) -> Inputs:
    """Returns what the command depended on, with any reason why --quick cannot reuse its load."""
    inputs = read_inputs(run.notes, private=session.scratch.top)
    if not record.is_traced or run.done.timed_out or run.read_stdin:
        return inputs.marked_as_varying("its load could not be followed to the end")
    for actions in record.actions.values():
        for code in filter(runs_a_command, actions.code):
            return inputs.marked_as_varying(f"it has the shell run `{one_line(code, 60)}`")
    return inputs


def _stray_text(run: ShellRun, record: Record) -> str:
    """Returns the shell's error about text that a modulefile printed and the shell tried to run.

    The result is empty if a modulefile used `execute`, because its text is then meant as code.
    """
    if run.done.flooded:
        return _FLOODED
    if any(actions.executes for actions in record.actions.values()):
        return ""
    if any(map(_RAN_AS_CODE.search, run.shell_errors)):
        return one_line(" ".join(run.shell_errors), 160)
    return ""
