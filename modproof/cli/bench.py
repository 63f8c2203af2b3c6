"""modproof bench"""

from __future__ import annotations

import argparse

from modproof.cli import check, options
from modproof.cli.deliver import add_delivery, add_detail
from modproof.cli.parser import Parser
from modproof.fleet.drain_options import DrainOptions


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof bench`."""
    options.add_observing(parser)
    options.add_node_name(parser)
    options.add_checks(parser)
    options.add_baseline(parser)
    add_delivery(parser)
    add_detail(parser)
    parser.set_defaults(bench=True, bench_only=True)


def run(arguments: argparse.Namespace) -> int:
    """Runs the benchmarks as a check of this node, and returns the exit code."""
    return check.check_and_deliver(arguments, DrainOptions())
