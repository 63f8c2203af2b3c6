"""modproof explain"""

from __future__ import annotations

import argparse
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.text import read_text
from modproof.cli.parser import Parser
from modproof.config.values import cause_named
from modproof.observe.error_text import MAX_LENGTH, Meaning, meanings_of
from modproof.render.catalogue import catalogue_page, cause_text
from modproof.results.causes import CAUSES


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof explain`."""
    parser.add_argument(
        "words",
        nargs="*",
        metavar="CAUSE",
        help="a cause, an error message, or - for standard input (default: list every cause)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Prints one cause or all of them, and returns the exit code."""
    if not arguments.words:
        print(catalogue_page(), end="")
        return 0
    text = (
        read_text(Path("/dev/stdin"), MAX_LENGTH) if arguments.words == ["-"] else " ".join(arguments.words)
    )
    entries = [cause_text(CAUSES[cause], advice) for cause, advice in _meant_by(text.strip())]
    print("\nor\n\n".join(entries), end="")
    return 0


def _meant_by(text: str) -> list[Meaning]:
    if meanings := meanings_of(text):
        return meanings
    if len(text.split()) != 1:
        raise InputError("that text holds no known error message; run 'modproof doctor' where it occurred")
    try:
        return [Meaning(cause_named(text[:100]))]
    except ValueError as error:
        raise InputError(str(error)) from None
