"""modproof completion"""

from __future__ import annotations

import argparse

import shtab

from modproof.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof completion`."""
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"), help="the shell to write the script for")


def run(arguments: argparse.Namespace) -> int:
    """Prints the completion script, and returns the exit code."""
    print(shtab.complete(arguments.build_full_parser(), arguments.shell))
    return 0
