"""modproof check"""

from __future__ import annotations

import argparse
import sys

from modproof.base.progress import progress_display
from modproof.base.single_instance import single_instance
from modproof.base.text import one_line
from modproof.cli import options
from modproof.cli.deliver import add_delivery, deliver
from modproof.cli.sweep_options import add_draining
from modproof.compliance.standing import Overview, waived
from modproof.config.plan import Plan
from modproof.config.site import load_site
from modproof.engine.run import check_node
from modproof.fleet.actions import act
from modproof.fleet.agent import answer_sweep
from modproof.fleet.decisions import Orders
from modproof.fleet.store_writer import StoreWriter
from modproof.history.store import Store
from modproof.results.draining import grounds_to_drain
from modproof.results.verdict import UNKNOWN
from modproof.system.signals import stoppable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_checking(parser)
    options.add_node_name(parser)
    add_delivery(parser)
    add_draining(parser.add_argument_group("acting on Slurm"))
    parser.add_argument("--from-sweep", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    if getattr(arguments, "from_sweep", False):
        with stoppable() as budget:
            return 0 if answer_sweep(budget) else UNKNOWN
    site = load_site(arguments.site)
    plan = Plan.make(options.options_from(arguments, site), site)
    with single_instance(bool(arguments.store)):
        with stoppable() as budget, progress_display() as progress:
            node = check_node(plan, budget, progress)
        if arguments.store:
            left = arguments.deadline - (node.seconds or 0) if arguments.deadline else arguments.timeout
            writer = StoreWriter(Store(arguments.store, site), max(1.0, min(left, arguments.timeout)))
            writer.add(node)
            writer.save()
            node = writer.reports[node.node]
        report = waived([node], site)
        code = deliver(Overview(report), arguments, site)
    if getattr(arguments, "drain", False) and not budget.stopped:
        orders = Orders(drain=True, drain_on=tuple(arguments.drain_on), dry_run=arguments.dry_run)
        # With the controller down, a healthy node has no need to wait for it.
        if grounds_to_drain(report.nodes[0], orders.drain_on):
            for notice in act(report.nodes, orders, 1):
                print(one_line(notice.text), file=sys.stderr)
    return code
