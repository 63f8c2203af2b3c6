"""Writes the message for a failed assertion in a site's check, with the command that it was about."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pytest

from modproof.base.text import one_line
from modproof.system.process import Completed

# These limits leave room in a message for the command's status and some of its output.
_MAX_STATEMENT = 120
_MAX_COMMAND_IN_MESSAGE = 140
_MAX_OUTPUT_IN_MESSAGE = 240
_MAX_OUTPUT_IN_EVIDENCE = 4000


@dataclass(frozen=True)
class FailedAssertion:
    """The message for the result, and the command for its evidence."""

    message: str
    command: dict[str, object] | None = None


def describe_assertion(
    raised: pytest.ExceptionInfo[BaseException], commands: Sequence[Completed], scrub: Callable[[str], str]
) -> FailedAssertion:
    """Returns the message and the evidence for a failed assertion.

    `commands` are the commands that the check ran, in order. `scrub` hides secrets, and is applied to a text
    before it is shortened.
    """
    statement = _statement(raised)
    author_message, pytest_message = _split_message(str(raised.value))
    # pytest's explanation is better than the source line, unless it only says that a value was false, or
    # prints a whole `Completed` object.
    says_little = pytest_message in ("", "assert False") or "Completed(" in pytest_message
    claim = statement if says_little else one_line(scrub(pytest_message), _MAX_STATEMENT)
    done = _command_of_assertion(raised, statement, commands)
    if done is None:
        return FailedAssertion(author_message or claim or "an assertion failed")

    output = done.output.strip()
    if author_message in map(str.strip, output.splitlines()):  # As in `assert done.ok, done.output`.
        author_message = ""
    if author_message and done.ok:
        message = author_message
    elif author_message:
        message = f"{author_message}: {_describe_command(done, scrub)}"
    elif not done.ok and _only_asks_for_success(statement):
        message = _describe_command(done, scrub)
    else:
        message = f"{claim}: {_describe_command(done, scrub)}"
    command = {
        "command": shlex.join(done.args),
        "status": done.status,
        "output": scrub(output)[-_MAX_OUTPUT_IN_EVIDENCE:],
    }
    return FailedAssertion(message, command)


def _only_asks_for_success(statement: str) -> bool:
    return bool(re.search(r"\.ok\b", statement)) and not re.search(r"\s(not|and|or)\s", statement)


def _both_ends(text: str, limit: int) -> str:
    """Shortens a text to its start and its end. Compilers give the error first, most programs last."""
    line = one_line(text, len(text) * 4 + limit)
    return line if len(line) <= limit else f"{line[: limit // 2]} ... {line[-limit // 2 :]}"


def _describe_command(done: Completed, scrub: Callable[[str], str]) -> str:
    """Describes a command, how it ended and what it printed. After a failure, stderr is shown first."""
    command_line = one_line(scrub(shlex.join(done.args)), _MAX_COMMAND_IN_MESSAGE)
    ending = done.complaint if done.killed_by or done.flooded else f"exited {done.status}"
    if done.ok:
        printed = done.output
    elif len(done.stderr) > _MAX_OUTPUT_IN_MESSAGE:
        printed = done.stderr
    else:
        printed = f"{done.stderr}\n{done.stdout}"
    output = _both_ends(scrub(printed), _MAX_OUTPUT_IN_MESSAGE)
    return f"`{command_line}` {ending}: {output}" if output else f"`{command_line}` {ending}"


def _split_message(text: str) -> tuple[str, str]:
    """Returns the first line of the author's message, and the `assert` line that pytest adds after it."""
    lines = text.splitlines()
    pytest_message = ""
    for number, line in enumerate(lines):
        if line.startswith("assert "):
            lines, pytest_message = lines[:number], line
            break
    written = [line.strip() for line in lines if line.strip()]
    return written[0] if written else "", pytest_message


def _statement(raised: pytest.ExceptionInfo[BaseException]) -> str:
    try:
        return one_line(str(raised.traceback[-1].statement), _MAX_STATEMENT)
    except (AssertionError, IndexError, OSError, SyntaxError):  # pytest cannot read the source.
        return ""


def _command_of_assertion(
    raised: pytest.ExceptionInfo[BaseException], statement: str, commands: Sequence[Completed]
) -> Completed | None:
    """Returns the command that the assertion runs, names or quotes, or else the last one that ran.

    If the assertion is about several commands, a failed one is preferred.
    """
    mentioned = _commands_among(_values_in(statement, raised), commands)
    candidates = [done for done in mentioned if not done.ok] or mentioned or commands[-1:]
    return candidates[0] if candidates else None


def _values_in(statement: str, raised: pytest.ExceptionInfo[BaseException]) -> list[object]:
    """Returns the values that the failed statement used. A list or a tuple gives its items."""
    names = set(re.findall(r"\w+", statement))
    values: list[object] = []
    for name, value in raised.traceback[-1].frame.f_locals.items():
        # pytest keeps the parts of an assertion in variables whose names start with @.
        if name in names or name.startswith("@"):
            values += value if isinstance(value, (list, tuple)) else [value]
    return values


def _commands_among(values: Sequence[object], commands: Sequence[Completed]) -> list[Completed]:
    """Returns the commands among these values or, if there are none, those whose output is among them."""
    if completed := [value for value in values if isinstance(value, Completed)]:
        return completed
    texts = {value.strip() for value in values if isinstance(value, str) and value.strip()}
    return [done for done in commands if texts & {done.stdout.strip(), done.output.strip()}]


def crash_message(raised: pytest.ExceptionInfo[BaseException]) -> str:
    """Describes an unexpected exception, with the line of the check that it came from."""
    return f"{describe_exception(raised.value)}{_line_in_the_check(raised)}"


def _line_in_the_check(raised: pytest.ExceptionInfo[BaseException]) -> str:
    """Names the line of the check's own function from which the exception came."""
    for entry in raised.traceback:
        if entry.name.startswith("test"):
            return f" (line {entry.lineno + 1}, in {entry.name})"
    return ""


def describe_exception(error: BaseException) -> str:
    """Returns the type and the text of an exception."""
    return f"{type(error).__name__}: {error}"
