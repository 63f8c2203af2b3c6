"""modproof report"""

from __future__ import annotations

import argparse
from datetime import timedelta

from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.single_instance import single_instance
from modproof.cli import options
from modproof.cli.deliver import add_delivery, deliver
from modproof.cli.sources import add_reports, name_damage, read_histories
from modproof.compliance.changes import compare, faults_by_node, last_told, remember_told
from modproof.compliance.standing import Overview, memories_of, standing_now, under_waivers, waiver_notes
from modproof.config.site import load_site
from modproof.history.store import Store
from modproof.results.verdict import exit_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reports(parser)
    options.add_site(parser)
    add_delivery(parser, "report on the runs in this store")
    add = parser.add_argument
    add(
        "--changes-only",
        action="store_true",
        help="print nothing unless something changed since the last use",
    )
    add(
        "--max-age",
        type=options.positive_number,
        metavar="HOURS",
        help="when a result goes stale (default: 36)",
    )
    add("--prune", type=options.positive_number, metavar="DAYS", help="then remove older runs from the store")


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.store or arguments.reports):
        raise InputError("give saved reports, or --store DIR")
    if (arguments.changes_only or arguments.prune) and not arguments.store:
        raise InputError("--changes-only and --prune need --store DIR")
    site, now = load_site(arguments.site), clock.now()
    store = Store(arguments.store, site) if arguments.store else None
    with single_instance(bool(store)):
        histories = read_histories(arguments, site, 2)
        report = under_waivers(standing_now(histories, site, now, max_age=arguments.max_age), site, now)
        told = last_told(store) if store and arguments.changes_only else None
        before = (
            told
            if told is not None
            else faults_by_node(under_waivers(standing_now(histories, site, now, back=1), site, now).nodes)
        )
        changes, faults = compare(before, report.nodes)
        if not arguments.changes_only and not before:
            changes = []  # A first run has nothing to differ from.
        if changes or not arguments.changes_only:
            name_damage(histories)
            deliver(
                Overview(report, memories_of(histories), changes, waiver_notes(report, site, now)),
                arguments,
                site,
            )
        # Only once it has been told, so that news is never lost.
        if store and arguments.changes_only and faults != told:
            remember_told(store, faults)
        if store and arguments.prune:
            store.prune(now - timedelta(days=min(arguments.prune, 36500)))
    return exit_code(report)
