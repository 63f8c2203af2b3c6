"""modproof explain"""

from __future__ import annotations

import argparse

from modproof.base.errors import InputError
from modproof.config.values import CauseCode
from modproof.render.catalogue import catalogue_page, cause_text
from modproof.results.causes import CAUSES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments of `modproof explain`."""
    parser.add_argument("cause", nargs="?", metavar="CAUSE", help="default: all of them, as Markdown")


def run(arguments: argparse.Namespace) -> int:
    """Prints one cause or all of them, and returns the exit code."""
    if not arguments.cause:
        print(catalogue_page(), end="")
        return 0
    try:
        code = CauseCode(arguments.cause)
    except ValueError as error:
        raise InputError(str(error)) from None
    print(cause_text(CAUSES[code]), end="")
    return 0
