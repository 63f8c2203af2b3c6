"""modproof waive"""

from __future__ import annotations

import argparse
import sys
from datetime import date
from typing import Any

import yaml

from modproof.base import clock, nodesets
from modproof.base.records import to_data
from modproof.base.text import one_line
from modproof.cli import options
from modproof.cli.deliver import write
from modproof.cli.parser import Parser
from modproof.cli.sources import add_reports, add_store, required_histories
from modproof.compliance.site_rules.current_report import report_today
from modproof.compliance.waivers.drafting import draft_waivers
from modproof.config.waivers import Waiver
from modproof.results.causes import Cause

_KEYS = (
    "cause",
    "check",
    "message",
    "modules",
    "parents",
    "nodes",
    "gpus",
    "blocks",
    "extent",
    "severity",
    "reason",
    "until",
    "owner",
)


def _last_day(text: str) -> date:
    try:
        day = clock.parse_day(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if day < clock.now().astimezone().date():
        raise argparse.ArgumentTypeError(f"{day} is past, so the waivers would cover nothing")
    return day


def _words(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return one_line(text, len(text))


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof waive`."""
    add_reports(parser)
    add = parser.add_argument
    add(
        "--until",
        type=_last_day,
        required=True,
        metavar="DATE",
        help="the last day of the waivers (required)",
    )
    add("--reason", type=_words, required=True, metavar="TEXT", help="why the faults are accepted (required)")
    add("--owner", type=_words, metavar="NAME", help="who is responsible for the faults")
    add("--all", action="store_true", help="also accept the faults that drain a node")
    add_store(parser)
    options.add_site(parser)
    options.add_time_limits(parser)


def run(arguments: argparse.Namespace) -> int:
    """Prints the waivers, and names on standard error the faults that get none."""
    site = options.site_from(arguments)
    histories = required_histories(arguments, site)
    report = report_today(histories, site, clock.now())
    draft = draft_waivers(
        report, arguments.reason, arguments.until, arguments.owner, with_draining=arguments.all
    )
    entries = [_entry(waiver) for waiver in draft.waivers]
    text = yaml.safe_dump(
        {"waivers": entries}, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
    write([text], None, site)
    _name_left_out(draft.not_found_out, "the check could not be made")
    _name_left_out(draft.draining, "it drains the node; fix it, or accept it with --all")
    if site.waivers and entries:
        print("modproof: the site file has waivers already; add these to its list", file=sys.stderr)
    return 0


def _name_left_out(nodes_by_cause: dict[Cause, set[str]], why: str) -> None:
    for cause, nodes in nodes_by_cause.items():
        where = one_line(f"{nodesets.fold(nodes)}: {cause}")
        print(f"modproof: {where} gets no waiver, since {why}", file=sys.stderr)


def _entry(waiver: Waiver) -> dict[str, Any]:
    """Returns the waiver as YAML data. An empty `parents`, `blocks` or `extent` is kept: it means "none"."""
    data = {**to_data(waiver), "modules": list(waiver.modules) or None, "gpus": list(waiver.gpus) or None}
    entry = {key: data[key] for key in _KEYS if data[key] is not None}
    return {key: str(value) if isinstance(value, str) else value for key, value in entry.items()}
