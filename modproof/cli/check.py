"""modproof check"""

from __future__ import annotations

import argparse

from modproof.cli import options
from modproof.cli.deliver import add_delivery, deliver, stored, waived
from modproof.cli.unattended import alone, stoppable
from modproof.config.plan import Plan
from modproof.config.site import load_site
from modproof.engine.run import check_node
from modproof.fleet.agent import answer_sweep
from modproof.history.compliance import Overview
from modproof.history.store import Store
from modproof.render.progress import progress_display
from modproof.results.verdict import UNKNOWN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_checking(parser)
    options.add_node_name(parser)
    add_delivery(parser)
    parser.add_argument("--from-sweep", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    if getattr(arguments, "from_sweep", False):
        with stoppable() as budget:
            return 0 if answer_sweep(budget) else UNKNOWN
    site = load_site(arguments.site)
    plan = Plan.make(options.options_from(arguments, site), site)
    with alone(bool(arguments.store)):
        with stoppable() as budget, progress_display() as progress:
            node = check_node(plan, budget, progress)
        if arguments.store:
            left = arguments.deadline - (node.seconds or 0) if arguments.deadline else arguments.timeout
            node = stored(node, Store(arguments.store, site), max(1.0, min(left, arguments.timeout)))
        return deliver(Overview(waived([node], site)), arguments, site)
