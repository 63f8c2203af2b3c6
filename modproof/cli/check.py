"""modproof check"""

from __future__ import annotations

import argparse
from functools import partial

from modproof.cli import options
from modproof.cli.deliver import add_delivery, deliver_report
from modproof.cli.sweep_options import add_draining
from modproof.config.plan import Plan
from modproof.config.site import load_site
from modproof.fleet.agent import answer_sweep
from modproof.fleet.node_check import SelfDrain, check_this_node
from modproof.results.verdict import UNKNOWN
from modproof.system.signals import stoppable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments of `modproof check`."""
    options.add_checking(parser)
    options.add_node_name(parser)
    add_delivery(parser)
    add_draining(parser.add_argument_group("acting on Slurm"))
    parser.add_argument("--from-sweep", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    """Checks this node, and returns the exit code."""
    if arguments.from_sweep:
        with stoppable() as budget:
            return 0 if answer_sweep(budget) else UNKNOWN
    site = load_site(arguments.site)
    plan = Plan.make(options.options_from(arguments, site), site)
    drain = None
    if arguments.drain:
        drain = SelfDrain(tuple(arguments.drain_on), arguments.dry_run)
    return check_this_node(plan, arguments.store, drain, partial(deliver_report, arguments, site))
