"""modproof diff"""

from __future__ import annotations

import argparse
import json
import os
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path

from modproof.base import clock, nodesets
from modproof.base.errors import InputError
from modproof.cli import options
from modproof.cli.deliver import add_all, add_text_or_json, comparison_without_secrets, write
from modproof.cli.parser import Parser
from modproof.cli.sources import add_store, histories_from
from modproof.compliance.changes.comparison import Comparison, comparison_of
from modproof.config.site_secrets import secrets_of_site
from modproof.history.runs import History
from modproof.history.store import Store
from modproof.render.brevity import Brevity
from modproof.render.changes import change_lines, comparison_data
from modproof.results.jsonform import SCHEMA

_DAYS_AGO = {"today": 0, "yesterday": 1}


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof diff`."""
    add = parser.add_argument
    add("before", metavar="BEFORE", help="a saved JSON report, or a date or time in the store")
    add("after", metavar="AFTER", nargs="?", help="a second report, date or time (default in a store: now)")
    add_store(parser)
    add_text_or_json(parser)
    add_all(parser)
    options.add_site(parser)
    options.add_time_limits(parser)


def run(arguments: argparse.Namespace) -> int:
    """Writes what changed. Returns 1 if anything did."""
    site = options.site_from(arguments)
    folder = arguments.store or (site.store if _is_a_moment(arguments.before) else None)
    if folder:
        before, after = _from_store(Store(Path(folder), site), arguments.before, arguments.after or "now")
    elif arguments.after:
        before, after = _from_report(arguments.before), _from_report(arguments.after)
    else:
        raise InputError("give two saved reports, or a date with --store DIR or `store` in the site file")
    comparison = comparison_without_secrets(comparison_of(before, after), secrets_of_site(site))
    if arguments.format == "json":
        data = {"schema": SCHEMA, **comparison_data(comparison), "not_compared": comparison.not_compared}
        lines = [json.dumps(data, indent=1)]
    else:
        lines = _text(comparison, Brevity(arguments.all))
    write([f"{line}\n" for line in lines], arguments.output, site)
    return 1 if comparison.has_changes else 0


def _text(comparison: Comparison, brevity: Brevity) -> list[str]:
    lines = change_lines(comparison, brevity)
    if comparison.not_compared:
        nodes = nodesets.fold(comparison.not_compared)
        lines.append(
            brevity.line(f"{nodes}: modules were not compared, since one side did not list them all")
        )
    return lines


def _from_report(path: str) -> list[History]:
    histories = histories_from(None, [Path(path)])
    if not histories:
        raise InputError(f"{path} holds no node")
    return histories


def _from_store(store: Store, *moments: str) -> list[list[History]]:
    times = [clock.stamp(_moment(text)) for text in moments]
    if times != sorted(times):
        raise InputError(f"{moments[0]} is later than {moments[1]}; give the earlier one first")
    sides = []
    for text, stamp in zip(moments, times):
        histories = [store.history_at(spellings, stamp) for spellings in store.nodes()]
        for history in histories:
            for problem in history.lost.values():
                raise InputError(f"cannot tell the state of {history.name} at that time: {problem}")
        if not any(history.runs for history in histories):
            raise InputError(f"{store.files.top} holds no run from {text} or earlier")
        sides.append(histories)
    return sides


def _is_a_moment(text: str) -> bool:
    """Returns whether an argument is a date or a time, and not the name of a saved report."""
    try:
        _moment(text)
    except InputError:
        return False
    return not os.path.exists(text)


def _moment(text: str) -> datetime:
    """Parses a date or a time. A date means the end of that day. With no zone given, both are local time."""
    now, word = clock.now(), text.strip().lower()
    if word == "now":
        return now + clock.MAX_CLOCK_SKEW
    try:
        if ":" in word:
            with suppress(ValueError):
                return clock.parse_time(word, local=True)
        today = now.astimezone().date()
        day = today - timedelta(days=_DAYS_AGO[word]) if word in _DAYS_AGO else clock.parse_day(text)
        return min(datetime.combine(day, time.max).astimezone(), now + clock.MAX_CLOCK_SKEW)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"to compare two times in a store, BEFORE and AFTER must both be dates: {error}"
        ) from None
