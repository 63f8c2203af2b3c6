#!/usr/bin/env python3
"""Writes the man pages from the parser of the command line. Run it after a change to a command's --help.

usage: python scripts/write_man_pages.py [FOLDER]   (default: man/)
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from argparse_manpage.manpage import Manpage

from modproof.cli.main import COMMANDS, build_parser


def man_page(parser: argparse.ArgumentParser, name: str, summary: str, see_also: list[str]) -> str:
    """Returns one page as roff."""
    page = Manpage(parser)
    page.prog, page.description = name, summary
    page.source, page.manual = "modproof", "modproof manual"
    page.date = ""  # With no date and no version, a page changes only when the command does.
    page.add_section("see also", "=", ",\n".join(f"\\fB{other}\\fR(1)" for other in see_also))
    return str(page)


def man_pages() -> dict[str, str]:
    """Returns the text of modproof(1) and of a page for each command, by file name."""
    top = build_parser()
    (commands,) = top._get_positional_actions()
    pages = {}
    for command, parser in commands.choices.items():
        name = f"modproof-{command}"
        pages[f"{name}.1"] = man_page(parser, name, COMMANDS[command], ["modproof"])
    see_also = [name.removesuffix(".1") for name in pages]
    commands.choices.clear()  # The top page only lists the commands, since each has a page of its own.
    summary = "prove that a cluster's modules and GPU profiling work"
    pages["modproof.1"] = man_page(top, "modproof", summary, see_also)
    return pages


if __name__ == "__main__":
    # man wraps the lines itself. A line that argparse had wrapped could start with ', which roff drops.
    os.environ["COLUMNS"] = "1000"
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "man"
    folder.mkdir(exist_ok=True)
    for file_name, text in man_pages().items():
        (folder / file_name).write_text(text)
