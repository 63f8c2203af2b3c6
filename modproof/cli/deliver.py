"""Where a finished report goes: the options, and the writing."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from modproof.base.files import write_file
from modproof.config.site import Site
from modproof.render.text import report_text
from modproof.results.jsonform import report_json
from modproof.results.model import Report
from modproof.results.verdict import exit_code


def add_delivery(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write there instead of standard output")
    parser.add_argument("--store", type=Path, metavar="DIR", help="keep the run in this store")


def deliver(report: Report, arguments: argparse.Namespace, site: Site) -> int:
    """Writes the report as asked, and gives its exit code."""
    colour = not arguments.output and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    pieces = report_json(report) if arguments.format == "json" else [report_text(report, colour=colour)]
    if arguments.output:
        write_file(arguments.output, (piece.encode("utf-8", "replace") for piece in pieces), site.trust)
    else:
        sys.stdout.writelines(pieces)
    return exit_code(report)
