"""modproof retire"""

from __future__ import annotations

import argparse
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from modproof.base import clock, nodesets
from modproof.base.errors import InputError
from modproof.cli import options
from modproof.cli.parser import Parser
from modproof.compliance.open_faults.retiring import loss_ids_of, retirable, retire
from modproof.config.values import cause_named
from modproof.history.names import NodeName
from modproof.history.store import Store
from modproof.render.retirement import retirement_lines
from modproof.results.causes import UNUSABLE_RUN, Cause
from modproof.results.check_ids import names_check
from modproof.results.result import Result


def add_arguments(parser: Parser) -> None:
    """Adds the arguments of `modproof retire`."""
    options.add_site(parser)
    options.add_time_limits(parser)
    add = parser.add_argument
    add("--store", type=Path, metavar="DIR", required=True, help="the store that holds the faults")
    add("--nodes", metavar="NODESET", help="only faults on these nodes")
    add("--cluster", metavar="NAME", help="only faults in this cluster")
    add("--check", metavar="ID", help="only faults of this check")
    add("--module", metavar="GLOB", help="only faults of these modules")
    add("--cause", type=_cause, metavar="CAUSE", help="only faults with this cause")
    add("--dry-run", action="store_true", help="list what would be retired, and change nothing")


def run(arguments: argparse.Namespace) -> int:
    """Retires what is selected. Raises InputError if nothing is."""
    selection = (arguments.nodes, arguments.cluster, arguments.check, arguments.module, arguments.cause)
    if not (any(selection) or arguments.dry_run):
        raise InputError("say what to retire, with --nodes, --cluster, --check, --module or --cause")
    store = Store(arguments.store, options.site_from(arguments))
    if not store.nodes():
        raise InputError(f"{arguments.store} holds no run")
    items = retirable(store, clock.now(), partial(_is_selected, arguments))
    if not items and not any(selection):
        print("nothing could be retired")
    elif not items and arguments.cause in UNUSABLE_RUN:
        raise InputError(f"none of these nodes has the error {arguments.cause}")
    elif not items:
        raise InputError(
            "nothing to retire matches; a fault from a node's last full run must be fixed or waived"
        )
    if not arguments.dry_run:
        retire(store, items)
    for line in retirement_lines(items, "would retire" if arguments.dry_run else "retired"):
        print(line)
    return 0


def _cause(text: str) -> Cause:
    try:
        return cause_named(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _is_selected(arguments: argparse.Namespace, node: NodeName, problem: Result) -> bool:
    return _selects_node(arguments, node) and _selects_problem(arguments, problem)


def _selects_node(arguments: argparse.Namespace, node: NodeName) -> bool:
    if arguments.nodes and node.node not in nodesets.members(arguments.nodes):
        return False
    return not arguments.cluster or (node.cluster or "").lower() == str(arguments.cluster).lower()


def _selects_problem(arguments: argparse.Namespace, problem: Result) -> bool:
    if arguments.check and not names_check(arguments.check, problem.check):
        return False
    if arguments.module and not fnmatchcase(problem.module or "", arguments.module):
        return False
    # A lost file is accepted for the whole cluster, so naming a node is not enough to select it.
    selects_more_than_nodes = arguments.module or arguments.cause or arguments.check
    if loss_ids_of(problem) and not (selects_more_than_nodes or arguments.dry_run):
        return False
    if arguments.cause:
        return bool(problem.cause == arguments.cause)
    return problem.cause not in UNUSABLE_RUN  # A whole run is retired only by naming its cause.
