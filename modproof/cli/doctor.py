"""modproof doctor"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

from modproof.base import watchdog
from modproof.base.accounts import Account
from modproof.base.progress import progress_display
from modproof.cli import options
from modproof.cli.deliver import add_delivery, deliver_report
from modproof.cli.parser import Parser
from modproof.config.plan import Options, Plan
from modproof.config.site import DEFAULT_PATH, Site, site_path
from modproof.doctor.run import examine_own_shell
from modproof.results.report import Report
from modproof.system.signals import stoppable


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof doctor`."""
    add = parser.add_argument
    add(
        "program",
        nargs="?",
        metavar="PROGRAM",
        help="also check that this program has code for this GPU; it is not run",
    )
    add_delivery(
        parser, store_help="find the nodes where ncu works in this store (default: `store` in the site file)"
    )
    add(
        "--probe-busy",
        action="store_true",
        help="also run on a GPU that is in use; this can end a running profile",
    )
    options.add_site(parser)
    options.add_time_limits(parser)


def run(arguments: argparse.Namespace) -> int:
    """Judges the caller's own environment, and returns the exit code."""
    site = _site_if_readable(arguments)
    asked = Options(
        user=Account.current().name,
        timeout=arguments.timeout,
        probe_busy=arguments.probe_busy,
        node_only=True,
    )
    store = arguments.store or (Path(site.store) if site.store else None)
    with stoppable() as budget, progress_display() as progress:
        if arguments.deadline:  # Time is kept back to write the report.
            budget.deadline = time.monotonic() + watchdog.time_left() * 0.8
        node = examine_own_shell(Plan.make(asked, site), arguments.program, store, budget, progress)
    return deliver_report(arguments, site, Report((node,)))


def _site_if_readable(arguments: argparse.Namespace) -> Site:
    """Reads the site file. If users may not read the default one, `doctor` works without it."""
    if site_path(arguments.site) == DEFAULT_PATH and not os.access(DEFAULT_PATH, os.R_OK):
        return Site()
    return options.site_from(arguments)
