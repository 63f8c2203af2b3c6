"""modproof init"""

from __future__ import annotations

import argparse
import os

from modproof.base.errors import InputError
from modproof.base.progress import progress_display
from modproof.cli import options
from modproof.cli.deliver import add_output, write
from modproof.config.plan import Plan
from modproof.config.site import load_site
from modproof.survey.draft import draft_site
from modproof.survey.survey import survey_node
from modproof.system.signals import stoppable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_observing(parser)
    options.add_node_name(parser)
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.output and os.path.isfile(arguments.output) and os.path.getsize(arguments.output):
        raise InputError(f"{arguments.output} exists, and a draft must not replace it")
    site = load_site(arguments.site)
    plan = Plan.make(options.options_from(arguments, site), site)
    with stoppable() as budget, progress_display() as progress, survey_node(plan, budget, progress) as survey:
        text = draft_site(survey)
    write([text], arguments.output, site)
    return 0
