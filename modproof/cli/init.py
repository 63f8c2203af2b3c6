"""modproof init"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

from modproof.base import watchdog
from modproof.base.errors import InputError
from modproof.base.progress import progress_display
from modproof.cli import options
from modproof.cli.deliver import add_output, write
from modproof.cli.parser import Parser
from modproof.cli.sources import histories_from, name_damage
from modproof.compliance.site_rules.site_draft import draft_cluster
from modproof.config.plan import Plan
from modproof.history.store import Store
from modproof.survey.site_draft import draft_site
from modproof.survey.survey import survey_node
from modproof.system.signals import stoppable


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof init`."""
    options.add_observing(parser)
    options.add_node_name(parser)
    add_output(parser)
    parser.add_argument(
        "--store",
        type=Path,
        metavar="DIR",
        help="draft the site file of the whole cluster from the runs in this store",
    )


def run(arguments: argparse.Namespace) -> int:
    """Writes a site file drafted from this node or from a store, and returns the exit code."""
    if arguments.output:
        _refuse_to_replace(arguments.output)
    site = options.site_from(arguments)
    if arguments.store:
        histories = histories_from(Store(arguments.store, site), [])
        name_damage(histories)
        write([draft_cluster(histories, site, arguments.store.absolute())], arguments.output, site)
        return 0
    plan = Plan.make(options.options_from(arguments, site), site)
    with stoppable() as budget, progress_display() as progress:
        budget.deadline = time.monotonic() + watchdog.time_left()
        with survey_node(plan, budget, progress) as survey:
            text = draft_site(survey)
            if reason := budget.stop_reason():
                raise InputError(
                    f"there is no draft, since the node could not be checked completely: {reason}"
                )
    write([text], arguments.output, site)
    return 0


def _refuse_to_replace(output: Path) -> None:
    with watchdog.waiting_for(f"the output file {output}"):
        if os.path.isfile(output) and os.path.getsize(output):
            raise InputError(f"{output} exists, and a draft must not replace it")
