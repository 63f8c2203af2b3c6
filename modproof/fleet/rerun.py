"""`sweep --rerun`: which nodes of an earlier run need not be checked again."""

from __future__ import annotations

from pathlib import Path

from modproof.base import clock
from modproof.compliance.standing import histories_of, standing_now, under_waivers
from modproof.config.site import Site
from modproof.fleet import wire
from modproof.history.store import Store
from modproof.results.jsonform import read_report
from modproof.results.model import NodeReport, Status
from modproof.results.verdict import node_verdict


def read_earlier(source: Path, site: Site) -> dict[str, NodeReport]:
    stored = Store(source, site).histories() if source.is_dir() else ()
    histories = histories_of(() if source.is_dir() else read_report(source).nodes, stored)
    report = under_waivers(standing_now(histories, site, clock.now()), site, clock.now())
    return {node.node: node for node in report.nodes if site.cluster in (None, node.cluster)}


def still_counts(node: NodeReport, request: wire.Request) -> bool:
    """Only a pass of all that this sweep asks for."""
    if request.booted_after and (node.booted or "") <= request.booted_after:
        return False
    if request.options.bench and not any(each.is_benchmark for each in node.own):
        return False
    return node.complete and node_verdict(node) is Status.PASS
