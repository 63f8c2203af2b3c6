"""modproof check"""

from __future__ import annotations

import argparse
import dataclasses
import os
from contextlib import suppress
from functools import partial

from modproof.base import watchdog
from modproof.base.errors import InputError
from modproof.cli import options
from modproof.cli.deliver import add_delivery, add_detail, deliver_report
from modproof.cli.parser import Parser, Topic
from modproof.cli.sweep_options import add_draining
from modproof.config.plan import Plan
from modproof.config.site import Site
from modproof.fleet.agent import answer_sweep
from modproof.fleet.drain_options import DrainOptions
from modproof.fleet.node_check import check_this_node
from modproof.results.report import Report
from modproof.results.verdict import UNKNOWN
from modproof.system.signals import stoppable

_SHORTEST_DEADLINE = 0.001  # Zero would mean that there is no deadline.


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof check`."""
    options.add_checking(parser)
    options.add_node_name(parser)
    add_delivery(parser)
    add_detail(parser)
    add_draining(parser.section(Topic.SLURM))
    parser.add_argument("--from-sweep", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    """Checks this node, and returns the exit code."""
    if arguments.from_sweep:
        with stoppable() as budget:
            return 0 if answer_sweep(budget) else UNKNOWN
    if arguments.resume and arguments.patterns:
        raise InputError("--resume needs a complete check, so give no patterns")
    drain_options = DrainOptions(
        drain=arguments.drain,
        drain_on=tuple(arguments.drain_on),
        resume=arguments.resume,
        dry_run=arguments.dry_run,
        decided_on_the_node=True,
    )
    return check_and_deliver(arguments, drain_options)


def check_and_deliver(arguments: argparse.Namespace, drain_options: DrainOptions) -> int:
    """Checks this node, writes the report, acts in Slurm as allowed, and returns the exit code."""
    _touch_working_folder()
    site = options.site_from(arguments)
    plan = Plan.make(options.options_from(arguments, site), site)
    deliver = partial(_deliver, arguments, site)
    return check_this_node(_with_remaining_time(plan), arguments.store, drain_options, deliver)


def _touch_working_folder() -> None:
    """Touches the working folder. If it hangs, the message then names it, and not some relative path."""
    with watchdog.waiting_for("the working folder"), suppress(OSError):
        os.stat(os.getcwd())


def _with_remaining_time(plan: Plan) -> Plan:
    """Takes the time spent so far off the deadline, so that the run reports before the watchdog ends it."""
    if plan.options.deadline is None:
        return plan
    seconds = max(watchdog.time_left(), _SHORTEST_DEADLINE)
    return dataclasses.replace(plan, options=dataclasses.replace(plan.options, deadline=seconds))


def _deliver(arguments: argparse.Namespace, site: Site, report: Report) -> int:
    code = deliver_report(arguments, site, report)
    # Only draining and resuming are left. Slurm's commands have their own time limit, and it is better
    # to drain late than not at all.
    watchdog.set_deadline(None)
    return code
