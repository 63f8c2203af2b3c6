"""Where `report` and `docs` get their runs: saved reports, a store, or both."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.text import one_line
from modproof.compliance.standing import histories_of
from modproof.config.site import Site
from modproof.history.store import History, Store
from modproof.results.jsonform import read_report


def add_reports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports", type=Path, nargs="*", metavar="REPORT", help="reports saved with --format json"
    )


def read_histories(
    arguments: argparse.Namespace, site: Site, depth: int, *, heard: bool = False
) -> list[History]:
    """With `heard`, runs in which a node gave no answer are passed over."""
    stored = list(Store(arguments.store, site).histories(depth, heard=heard)) if arguments.store else []
    runs = [node for path in arguments.reports for node in read_report(path).nodes]
    histories = histories_of((run for run in runs if not (heard and run.is_silent)), stored)
    if heard and (arguments.store or arguments.reports) and not any(each.standings for each in histories):
        name_damage(histories)
        raise InputError("there is no readable run in which a node answered")
    if arguments.store and not stored and not arguments.reports:
        raise InputError(f"{arguments.store} holds no run")
    return histories


def name_damage(histories: list[History]) -> None:
    for problem in dict.fromkeys(problem for history in histories for problem in history.damaged):
        print(f"modproof: skipped {one_line(problem)}", file=sys.stderr)
