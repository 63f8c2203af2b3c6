"""Reads the runs for the commands that check nothing themselves: from saved reports, a store, or both."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.redaction import Secrets
from modproof.base.text import one_line
from modproof.cli.parser import Parser
from modproof.compliance.open_faults.histories import read_histories
from modproof.config.site import Site
from modproof.config.site_secrets import secrets_of_site
from modproof.history.runs import History, Run
from modproof.history.store import Store
from modproof.results.jsonform import read_report
from modproof.results.redacted import Redactor

STORE_HELP = "read the runs in this store (default: `store` in the site file)"


def add_reports(parser: Parser) -> None:
    """Adds the saved reports as arguments."""
    parser.add_argument(
        "reports", type=Path, nargs="*", metavar="REPORT", help="reports that were saved with --format json"
    )


def add_store(parser: Parser) -> None:
    """Adds --store to a command that only reads the store."""
    parser.add_argument("--store", type=Path, metavar="DIR", help=STORE_HELP)


def store_to_read(arguments: argparse.Namespace, site: Site) -> Store | None:
    """Returns the store of --store. If neither that nor a report is named, returns the site file's."""
    if arguments.store:
        return Store(arguments.store, site)
    if site.store and not arguments.reports:
        return Store(Path(site.store), site)
    return None


def require_a_source(store: Store | None, reports: list[Path]) -> None:
    """Raises InputError if there is neither a store nor a saved report to read."""
    if not (store or reports):
        raise InputError("give saved reports or --store DIR, or set `store` in the site file")


def histories_from(
    store: Store | None, reports: list[Path], *, with_runs_before: bool = False
) -> list[History]:
    """Reads the store and the saved reports. Raises InputError for an empty store and no reports."""
    runs = [node for path in reports for node in read_report(path).nodes]
    histories = read_histories(store, runs, with_runs_before=with_runs_before)
    if store and not histories and not reports:
        raise InputError(f"{store.files.top} holds no run")
    hide_secrets(histories, secrets_of_site(store.files.site) if store else Secrets())
    return histories


def hide_secrets(histories: list[History], secrets: Secrets) -> None:
    """Hides secrets in the runs. A run may have been stored before the secret was in the site file."""
    redactor = Redactor(secrets)
    for history in histories:
        filtered: dict[Run, Run] = {}
        for run in {*history.runs, *history.runs_before}:
            report = redactor.node(run.report)
            filtered[run] = run if report is run.report else replace(run, report=report)
        history.runs = [filtered[run] for run in history.runs]
        history.runs_before = [filtered[run] for run in history.runs_before]


def required_histories(arguments: argparse.Namespace, site: Site) -> list[History]:
    """Reads the runs that the arguments name, and names damaged files. Raises InputError if there is none."""
    store = store_to_read(arguments, site)
    require_a_source(store, arguments.reports)
    histories = histories_from(store, arguments.reports)
    if not histories:
        raise InputError("the reports hold no node")
    name_damage(histories)
    return histories


def name_damage(histories: list[History]) -> None:
    """Names on standard error the files of the store that could not be read."""
    problems = [str(problem) for history in histories for problem in history.skipped]
    for problem in dict.fromkeys(problems):
        print(f"modproof: skipped {one_line(problem)}", file=sys.stderr)
