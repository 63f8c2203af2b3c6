"""modproof docs"""

from __future__ import annotations

import argparse
import difflib
import sys
from datetime import timedelta
from pathlib import Path

from modproof.base import clock, watchdog
from modproof.base.errors import InputError
from modproof.base.files import write_file
from modproof.base.text import printable, some
from modproof.cli import options
from modproof.cli.deliver import add_output, add_templates, templates_of, write
from modproof.cli.parser import Parser
from modproof.cli.sources import add_reports, add_store, histories_from, name_damage, store_to_read
from modproof.compliance.profiling.toolkit_history import ToolkitHistory, toolkit_history_of
from modproof.compliance.profiling.where_ncu_works import profiling_by_node
from modproof.compliance.site_rules.current_report import memories_of
from modproof.compliance.summary.catalogue_reports import catalogue_reports
from modproof.compliance.summary.overview import Overview
from modproof.config.docs import Section
from modproof.config.site import Site
from modproof.history.runs import History
from modproof.render.docs.facts import Cluster, clusters_of, with_catalogues
from modproof.render.docs.formats import BY_SUFFIX, FORMATS, render
from modproof.render.docs.losses import gaps_that_explain_losses
from modproof.render.docs.splice import Splice, splice
from modproof.results.report import Report


def _sections(text: str) -> list[Section]:
    try:
        return [Section(name.strip().lower()) for name in text.split(",")]
    except ValueError:
        known = ", ".join(section.value for section in Section)
        raise argparse.ArgumentTypeError(f"the sections are {known}") from None


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof docs`."""
    add_reports(parser)
    options.add_site(parser)
    options.add_time_limits(parser)
    add = parser.add_argument
    add_store(parser)
    add(
        "--format",
        type=str.lower,
        choices=FORMATS,
        help="the page's format (default: from the file's name, else markdown)",
    )
    add(
        "--sections",
        type=_sections,
        metavar="NAME[,NAME]",
        help="the sections to write (default: those in the site file, else a whole page on ncu)",
    )
    add_output(parser)
    add_templates(parser)
    add("--update", type=Path, metavar="FILE", help="replace the text between the page's two markers")
    add(
        "--check",
        action="store_true",
        help="with --update: write nothing, print the difference, and exit with 1 if there is one",
    )


def run(arguments: argparse.Namespace) -> int:
    """Writes or updates the page. With --check, returns 1 if it is out of date."""
    page: Path | None = arguments.update
    if arguments.check and not page:
        raise InputError("--check needs --update FILE")
    if page and arguments.output:
        raise InputError("give --update or --output, not both")
    site = options.site_from(arguments)
    store = store_to_read(arguments, site)
    histories = histories_from(store, arguments.reports)
    name_damage(histories)
    # A saved report counts at any age. A node in a store counts only while it still reports.
    max_age = None if arguments.reports else timedelta(hours=site.report.max_age_hours)
    toolkit_history = toolkit_history_of(histories, clock.now(), max_age)
    if (store or arguments.reports) and not toolkit_history.reports:
        why = some(toolkit_history.unseen_modules) or "there is no readable run"
        raise InputError(f"no run saw the module stack, so nothing was written: {why}")

    text = _page_text(arguments, site, _clusters(arguments, site, histories, toolkit_history, max_age))
    if page is None:
        if not text.strip():
            print(
                "modproof: the page is empty, since the runs hold nothing for its sections", file=sys.stderr
            )
        write([text], arguments.output, site)
        return 0
    with watchdog.waiting_for(f"the page {page}"):
        change = splice(page, text, site.trust, keep_dates=store is None)
    if unchecked := gaps_that_explain_losses(change.old, change.new, toolkit_history):
        raise InputError(
            f"{page} would show less, so it was left as it is: {some(unchecked)}; "
            "if that is meant, delete the text between its markers"
        )
    return _update(page, change, site, only_compare=arguments.check)


def _clusters(
    arguments: argparse.Namespace,
    site: Site,
    histories: list[History],
    toolkit_history: ToolkitHistory,
    max_age: timedelta | None,
) -> list[Cluster]:
    """Returns what the page says of each cluster, with its catalogue if the page has that section."""
    profiling = profiling_by_node(histories, site, clock.now(), max_age)
    overview = Overview(Report(toolkit_history.reports), memories_of(histories), profiling=profiling)
    clusters = clusters_of(overview, site)
    if Section.CATALOGUE not in (arguments.sections or site.docs.sections):
        return clusters
    if not toolkit_history.reports:
        raise InputError("the catalogue lists what was checked; give saved reports, or --store DIR")
    return with_catalogues(clusters, catalogue_reports(histories, clock.now(), max_age), site)


def _page_text(arguments: argparse.Namespace, site: Site, clusters: list[Cluster]) -> str:
    """Renders the page in the format that was asked for, or that the file's name implies."""
    suffix = (arguments.update or arguments.output or Path()).suffix.lower()
    format_name = arguments.format or BY_SUFFIX.get(suffix, "markdown")
    sections = arguments.sections or site.docs.sections
    return render(format_name, clusters, site, sections, templates_of(arguments, site))


def _update(page: Path, change: Splice, site: Site, *, only_compare: bool) -> int:
    if change.old == change.new:
        return 0
    if only_compare:
        old, new = change.old.splitlines(), change.new.splitlines()
        lines = difflib.unified_diff(old, new, str(page), "measured", lineterm="")
        print("\n".join(map(printable, lines)) or "only the line ends differ")
        return 1
    with watchdog.waiting_for(f"the page {page}"):
        write_file(page, [change.whole], site.trust)
    return 0
