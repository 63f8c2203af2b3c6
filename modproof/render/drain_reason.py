"""Drain reasons, for health checkers such as NHC."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.compliance.summary.overview import Overview
from modproof.render.escape import plain
from modproof.results.busy import apart_from_busy_gpus
from modproof.results.causes import Cause
from modproof.results.draining import (
    drain_reason,
    grounds_to_drain,
    is_check_inconclusive,
    node_may_drain_itself_for,
    why_node_may_not_drain_itself,
)
from modproof.results.evidence import Evidence

# NHC passes the line to `eval` inside quotes. These characters could make the drain fail, or run a
# command as root.
_SHELL_QUOTING = str.maketrans("", "", "'`$\\")


def render(overview: Overview) -> Iterator[str]:
    """Yields a line for each node that is unfit for jobs or may be, and nothing for the rest."""
    nodes = overview.report.nodes
    for node in nodes:
        name = f"{plain(node.node)} " if len(nodes) > 1 else ""
        grounds = grounds_to_drain(node, ())
        open_checks = [result.check for result in node.own if Evidence.NOT_RULED_OUT in result.evidence]
        if own := [fault for fault in grounds if node_may_drain_itself_for(fault)]:
            yield f"{name}{drain_reason(own).translate(_SHELL_QUOTING)}\n"
        elif grounds:
            yield f"{name}undecided: {why_node_may_not_drain_itself(grounds[0])}\n"
        elif is_check_inconclusive(apart_from_busy_gpus(node)):
            yield f"{name}undecided: the check was not complete and free of errors\n"
        elif open_checks:
            yield f"{name}undecided: the check {open_checks[0]} could not rule a fault out\n"
        elif is_check_inconclusive(node):
            yield f"{name}undecided: {Cause.GPU_BUSY}\n"
