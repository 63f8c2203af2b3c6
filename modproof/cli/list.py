"""modproof list"""

from __future__ import annotations

import argparse

from modproof.cli import options
from modproof.cli.deliver import add_text_or_json, write
from modproof.cli.parser import Parser
from modproof.config.site import load_site
from modproof.render.releases import releases_json, releases_text


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof list`."""
    options.add_site(parser)
    add_text_or_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Writes the inventory of CUDA releases, and returns the exit code."""
    site = load_site(arguments.site)
    text = releases_json(site.rules) if arguments.format == "json" else releases_text(site.rules)
    write([text], arguments.output, site)
    return 0
