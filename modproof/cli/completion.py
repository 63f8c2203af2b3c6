"""modproof completion"""

from __future__ import annotations

import argparse

import shtab


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments of `modproof completion`."""
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


def run(arguments: argparse.Namespace) -> int:
    """Prints the completion script, and returns the exit code."""
    print(shtab.complete(arguments.whole_parser(), arguments.shell))
    return 0
