"""The options that say where output goes, and the functions that write it there."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from modproof.base import watchdog
from modproof.base.errors import InputError
from modproof.base.files import is_own_stream, write_file
from modproof.base.redaction import Secrets
from modproof.cli.parser import Parser, Topic
from modproof.compliance.changes.comparison import Comparison
from modproof.compliance.summary.overview import Overview
from modproof.config.site import Site
from modproof.config.site_secrets import secrets_of_site
from modproof.render.formats import FORMATS, render
from modproof.results.redacted import Redactor
from modproof.results.report import Report
from modproof.results.result import Status
from modproof.results.verdict import exit_code, verdict


def add_output(parser: Parser) -> None:
    """Adds --output."""
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="write to this file, and not to standard output"
    )


def add_all(parser: Parser) -> None:
    """Adds --all."""
    parser.add_argument("--all", action="store_true", help="show every list in full, and each waived fault")


def add_text_or_json(parser: Parser) -> None:
    """Adds --format and --output to a command that answers a question, such as `diff`."""
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("text", "json"),
        default="text",
        help="the output format (default: text)",
    )
    add_output(parser)


def add_templates(parser: Parser) -> None:
    """Adds --templates."""
    parser.section(Topic.OUTPUT).add_argument(
        "--templates", type=Path, metavar="DIR", help="a folder of templates that replace the built-in ones"
    )


def add_delivery(parser: Parser, store_help: str = "save the results in this store (a folder)") -> None:
    """Adds the options that say in which format a report is written, and where."""
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=FORMATS,
        default="text",
        metavar="NAME",
        help=f"{', '.join(FORMATS)} (default: text)",
    )
    add_output(parser)
    add_templates(parser)
    parser.add_argument("--store", type=Path, metavar="DIR", help=store_help)
    parser.set_defaults(verbose=False, all=False)


def add_detail(parser: Parser) -> None:
    """Adds -v and --all."""
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="say what was checked for each module, and the commands that repeat it",
    )
    add_all(parser)


def templates_of(arguments: argparse.Namespace, site: Site) -> Path | None:
    """Returns the folder of the site's own templates, if any. Root refuses one that it cannot trust."""
    folder: Path | None = arguments.templates
    if folder is None and site.templates:
        folder = Path(site.templates)
    if folder is None:
        return None
    with watchdog.waiting_for(f"the templates in {folder}"):
        if folder.is_dir():
            for path in (folder, *folder.iterdir()):
                site.trust.require(path)
    return folder


def write(pieces: Iterable[str], output: Path | None, site: Site) -> None:
    """Writes the text to the file, or to standard output if there is no file."""
    # A stream may lead to a pager, whose reader can take any time.
    if output is None:
        with watchdog.waiting_for("standard output", limited=False):
            sys.stdout.writelines(pieces)
            sys.stdout.flush()
        return
    try:
        with watchdog.waiting_for(f"the output file {output}", limited=not is_own_stream(output)):
            write_file(output, _encoded(pieces), site.trust, obey_umask=True)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None


def _encoded(pieces: Iterable[str]) -> Iterator[bytes]:
    for piece in pieces:
        watchdog.still_working()  # A large report takes long, and must not count as a hang.
        yield piece.encode("utf-8", "replace")


def deliver(overview: Overview, arguments: argparse.Namespace, site: Site) -> int:
    """Writes the report as asked, and returns its exit code."""
    colour = not arguments.output and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if arguments.command in ("report", "sweep"):  # The others hide secrets as they make their results.
        overview = _without_secrets(overview, secrets_of_site(site))
    overview = replace(overview, verbose=arguments.verbose, show_all=arguments.all)
    # If the output cannot be written, the results are printed as text, since checking again is slow.
    output_if_stuck = ""
    if arguments.command != "report" and (arguments.output or arguments.templates or site.templates):
        output_if_stuck = "".join(render("text", overview, None, colour=False))
    try:
        with watchdog.waiting_for("the report to be written", limited=False, output_if_stuck=output_if_stuck):
            templates = templates_of(arguments, site)
            write(render(arguments.format, overview, templates, colour=colour), arguments.output, site)
    except InputError:
        write([output_if_stuck], None, site)
        raise
    return exit_code_for(overview.report, arguments, site)


def _without_secrets(overview: Overview, secrets: Secrets) -> Overview:
    """Hides secrets in results from elsewhere: saved reports, other nodes and the record of the last mail."""
    return replace(
        overview,
        report=Report(tuple(map(Redactor(secrets).node, overview.report.nodes))),
        comparison=comparison_without_secrets(overview.comparison, secrets),
        week=overview.week and comparison_without_secrets(overview.week, secrets),
    )


def comparison_without_secrets(comparison: Comparison, secrets: Secrets) -> Comparison:
    """Returns the comparison with the secrets hidden in the message of each change."""
    changes = [replace(change, message=secrets.hide(change.message)) for change in comparison.changes]
    return replace(comparison, changes=changes)


def exit_code_for(report: Report, arguments: argparse.Namespace, site: Site) -> int:
    """Returns the exit code. A site can make it 0 for a warning, except for Nagios, which needs the 1."""
    may_warn = not site.report.warnings_fail and arguments.format != "nagios"
    return 0 if may_warn and verdict(report) is Status.WARN else exit_code(report)


def deliver_report(arguments: argparse.Namespace, site: Site, report: Report) -> int:
    """Writes the report of a run that was just made, and returns its exit code."""
    return deliver(Overview(report), arguments, site)
