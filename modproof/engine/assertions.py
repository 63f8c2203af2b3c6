"""Words the failed assertion of a site's check, with the command that it was about."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from modproof.base.text import one_line
from modproof.system.process import Completed

_MAX_OUTPUT_IN_MESSAGE = 240
_MAX_OUTPUT_IN_EVIDENCE = 4000


@dataclass(frozen=True)
class FailedAssertion:
    """The message for the result, and the command for its evidence."""

    message: str
    command: dict[str, object] | None = None


def describe_assertion(
    raised: pytest.ExceptionInfo[BaseException], commands: Sequence[Completed]
) -> FailedAssertion:
    """`commands` are those that the check ran, in order."""
    statement = _statement(raised)
    authors_words, pytests_words = _split_message(str(raised.value))
    done = _command_in_question(raised, statement, commands)
    if done is None:
        # pytest's account is the better one, unless it only says that the value was false.
        shown = pytests_words if pytests_words not in ("", "assert False") else statement
        return FailedAssertion(authors_words or shown or "an assertion failed")

    command_line = shlex.join(done.args)
    output = done.output.strip()
    ending = f"exited {done.status}" if done.ok else done.complaint.partition(":")[0]
    account = f"`{command_line}` {ending}"
    if output:
        account += f": {one_line(output, _MAX_OUTPUT_IN_MESSAGE)}"
    if (
        authors_words in output
    ):  # There are none, or they are the output, as in `assert done.ok, done.output`.
        message = f"{statement}: {account}" if done.ok else account
    else:
        message = authors_words if done.ok else f"{authors_words}: {account}"
    command = {"command": command_line, "status": done.status, "output": output[-_MAX_OUTPUT_IN_EVIDENCE:]}
    return FailedAssertion(message, command)


def _split_message(text: str) -> tuple[str, str]:
    """The first line that the check's author wrote, and the line that pytest adds after those."""
    lines = text.splitlines()
    pytests_words = ""
    for number, line in enumerate(lines):
        if line.startswith("assert "):
            lines, pytests_words = lines[:number], line
            break
    written = [line.strip() for line in lines if line.strip()]
    return written[0] if written else "", pytests_words


def _statement(raised: pytest.ExceptionInfo[BaseException]) -> str:
    try:
        return one_line(str(raised.traceback[-1].statement), 120)
    except (AssertionError, IndexError, OSError, SyntaxError):  # pytest cannot read the source.
        return ""


def _command_in_question(
    raised: pytest.ExceptionInfo[BaseException], statement: str, commands: Sequence[Completed]
) -> Completed | None:
    """The command that the statement runs or names, a failed one first. Otherwise the last one."""
    names = set(re.findall(r"\w+", statement))
    mentioned = []
    for name, value in raised.traceback[-1].frame.f_locals.items():
        # pytest keeps the parts of an assertion in variables whose names start with @.
        if isinstance(value, Completed) and (name in names or name.startswith("@")):
            mentioned.append(value)
    candidates = [done for done in mentioned if not done.ok] or mentioned or commands[-1:]
    return candidates[0] if candidates else None
