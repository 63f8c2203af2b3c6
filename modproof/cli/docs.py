"""modproof docs"""

from __future__ import annotations

import argparse
import difflib
from pathlib import Path

from modproof.base import clock
from modproof.base.errors import InputError
from modproof.base.files import write_file
from modproof.base.text import printable
from modproof.cli import options
from modproof.cli.deliver import add_output, add_templates, templates_of, write
from modproof.cli.sources import add_reports, name_damage, read_histories
from modproof.compliance.standing import Overview, memories_of, without_old_proofs
from modproof.config.docs import Section
from modproof.config.site import load_site
from modproof.render.docs.facts import clusters_of
from modproof.render.docs.formats import BY_SUFFIX, FORMATS, render
from modproof.render.docs.splice import splice
from modproof.results.model import Report


def _sections(text: str) -> list[Section]:
    try:
        return [Section(name.strip().lower()) for name in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"the sections are {', '.join(each.value for each in Section)}"
        ) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reports(parser)
    options.add_site(parser)
    add = parser.add_argument
    add("--store", type=Path, metavar="DIR", help="use the runs in this store")
    add("--format", type=str.lower, choices=FORMATS, help="default: by the file's name, else markdown")
    add("--sections", type=_sections, metavar="NAME[,NAME]", help="default: the site file's, else versions")
    add_output(parser)
    add_templates(parser)
    add("--update", type=Path, metavar="FILE", help="replace the text between the page's two markers")
    add(
        "--check",
        action="store_true",
        help="with --update: only print the difference, and exit 1 if there is one",
    )


def run(arguments: argparse.Namespace) -> int:
    page: Path | None = arguments.update
    if arguments.check and not page:
        raise InputError("--check needs --update FILE")
    if page and arguments.output:
        raise InputError("give --update or --output, not both")
    site = load_site(arguments.site)
    histories = read_histories(arguments, site, 1, heard=True)
    name_damage(histories)
    histories = [each for each in histories if each.standings]
    # Reports that are named are taken as given. In a store, a proof must be recent.
    nodes = (
        each.standings[0].node if arguments.reports else without_old_proofs(each, site, clock.now())
        for each in histories
    )
    clusters = clusters_of(Overview(Report(tuple(nodes)), memories_of(histories)), site)
    name = arguments.format or BY_SUFFIX.get((page or arguments.output or Path()).suffix.lower(), "markdown")
    text = render(
        name, clusters, site, arguments.sections or site.docs.sections, templates_of(arguments, site)
    )
    if page is None:
        write([text], arguments.output, site)
        return 0
    change = splice(page, text, keep_dates=not arguments.store)
    if change.old == change.new:
        return 0
    if arguments.check:
        lines = difflib.unified_diff(
            change.old.splitlines(), change.new.splitlines(), str(page), "measured", lineterm=""
        )
        print("\n".join(map(printable, lines)) or "only the line ends differ")
        return 1
    write_file(page, [change.whole], site.trust)
    return 0
