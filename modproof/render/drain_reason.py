"""A line for each node that is unfit for jobs, and nothing for the rest. For NHC and the like."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.history.compliance import Overview
from modproof.render.escape import plain
from modproof.results.draining import drain_reason, grounds_to_drain


def render(overview: Overview) -> Iterator[str]:
    nodes = overview.report.nodes
    for node in nodes:
        if grounds := grounds_to_drain(node, ()):
            yield f"{plain(node.node)} " * (len(nodes) > 1) + drain_reason(grounds) + "\n"
