"""modproof report"""

from __future__ import annotations

import argparse
from dataclasses import replace
from datetime import datetime, timedelta

from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.single_instance import single_instance
from modproof.cli import options
from modproof.cli.deliver import add_delivery, add_detail, deliver, exit_code_for
from modproof.cli.parser import Parser
from modproof.cli.sources import (
    STORE_HELP,
    add_reports,
    histories_from,
    name_damage,
    require_a_source,
    store_to_read,
)
from modproof.compliance.changes.comparison import Comparison, comparison_of
from modproof.compliance.changes.last_notified import read_last_notified, write_last_notified
from modproof.compliance.changes.unreported import unreported_changes
from modproof.compliance.profiling.where_ncu_works import profiling_by_node
from modproof.compliance.summary.overview import Overview
from modproof.config.site import Site
from modproof.history.pruning import prune
from modproof.history.runs import History
from modproof.history.store import Store

_MAX_DAYS = 36500  # A date cannot go back much further.


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof report`."""
    add_reports(parser)
    options.add_site(parser)
    options.add_time_limits(parser)
    add_delivery(parser, STORE_HELP)
    add_detail(parser)
    add = parser.add_argument
    add(
        "--changes-only",
        action="store_true",
        help="print only what changed since this option was last used, or nothing",
    )
    add(
        "--max-age",
        type=options.positive_number,
        metavar="HOURS",
        help="a node is stale if its last full run is older than this (default: 36)",
    )
    add(
        "--prune",
        type=options.positive_number,
        metavar="DAYS",
        help="afterwards, remove runs that are older than this; needs --store",
    )


def run(arguments: argparse.Namespace) -> int:
    """Writes today's report, and returns its exit code."""
    if arguments.prune and not arguments.store:
        raise InputError("--prune removes runs, so it needs the store to be named with --store DIR")
    site, now = options.site_from(arguments), clock.now()
    store = store_to_read(arguments, site)
    require_a_source(store, arguments.reports)
    if arguments.changes_only and not store:
        raise InputError("--changes-only keeps its record in a store; give --store DIR")
    with single_instance(bool(store)):
        histories = histories_from(store, arguments.reports, with_runs_before=True)
        notified = read_last_notified(store) if store and arguments.changes_only else None
        unreported = unreported_changes(
            histories,
            site,
            now,
            max_age_hours=arguments.max_age,
            notified=notified,
            report_first_runs=arguments.changes_only,
        )
        overview = replace(unreported.overview, changes_only=arguments.changes_only)
        overview = _with_what_the_format_shows(overview, arguments, site, store, histories, now)
        if unreported.is_worth_a_mail or not arguments.changes_only:
            name_damage(histories)
            deliver(overview, arguments, site)
        # The changes count as reported only after they are written, so that none is ever lost.
        if store and arguments.changes_only and unreported.notified != notified:
            write_last_notified(store, unreported.notified)
        if store and arguments.prune:
            prune(store, now - timedelta(days=min(arguments.prune, _MAX_DAYS)))
    return exit_code_for(overview.report, arguments, site)


def _with_what_the_format_shows(
    overview: Overview,
    arguments: argparse.Namespace,
    site: Site,
    store: Store | None,
    histories: list[History],
    now: datetime,
) -> Overview:
    """Adds the week's changes and the nodes where ncu works. Both take time, and few formats show them."""
    if store and arguments.format == "html":
        overview = replace(overview, week=_this_week(store, histories, now))
    if arguments.format in ("html", "markdown", "prometheus"):
        max_age = timedelta(hours=arguments.max_age or site.report.max_age_hours)
        overview = replace(overview, profiling=profiling_by_node(histories, site, now, max_age))
    return overview


def _this_week(store: Store, today: list[History], now: datetime) -> Comparison:
    a_week_ago = clock.stamp(now - timedelta(days=7))
    then = [store.history_at(spellings, a_week_ago, or_first=True) for spellings in store.nodes()]
    return comparison_of(then, today)
