"""modproof explain"""

from __future__ import annotations

import argparse

from modproof.base.errors import InputError
from modproof.config.values import CauseCode
from modproof.render.catalogue import catalogue_page, cause_text
from modproof.results.causes import CAUSES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cause", nargs="?", metavar="CAUSE", help="default: all of them, as Markdown")


def run(arguments: argparse.Namespace) -> int:
    try:
        print(cause_text(CAUSES[CauseCode(arguments.cause)]) if arguments.cause else catalogue_page(), end="")
    except ValueError as error:
        raise InputError(str(error)) from None
    return 0
