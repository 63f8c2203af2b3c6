"""Drain reasons, for health checkers such as NHC."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.compliance.overview import Overview
from modproof.render.escape import plain
from modproof.results.draining import drain_reason, grounds_to_drain, is_in_doubt


def render(overview: Overview) -> Iterator[str]:
    """Yields a line for each node that is unfit for jobs or may be, and nothing for the rest."""
    nodes = overview.report.nodes
    for node in nodes:
        name = f"{plain(node.node)} " if len(nodes) > 1 else ""
        if grounds := grounds_to_drain(node, ()):
            yield f"{name}{drain_reason(grounds)}\n"
        elif is_in_doubt(node):
            yield f"{name}undecided: the check was not complete and free of errors\n"
