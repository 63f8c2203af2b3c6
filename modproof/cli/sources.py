"""Where `report` and `docs` get their runs: saved reports, a store, or both."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.text import one_line
from modproof.config.site import Site
from modproof.history.compliance import histories_of
from modproof.history.store import History, Store
from modproof.results.jsonform import read_report


def add_reports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports", type=Path, nargs="*", metavar="REPORT", help="reports saved with --format json"
    )


def read_histories(
    arguments: argparse.Namespace, site: Site, depth: int, *, quiet: bool = False
) -> list[History]:
    stored = list(Store(arguments.store, site).histories(depth)) if arguments.store else []
    if arguments.store and not stored and not arguments.reports:
        raise InputError(f"{arguments.store} holds no run")
    if not quiet:
        name_damage(stored)
    return histories_of(map(read_report, arguments.reports), stored)


def name_damage(histories: list[History]) -> None:
    for problem in dict.fromkeys(problem for history in histories for problem in history.damaged):
        print(f"modproof: skipped {one_line(problem)}", file=sys.stderr)
