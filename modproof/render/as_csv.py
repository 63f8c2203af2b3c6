"""One row per result."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.compliance.standing import Overview
from modproof.render.escape import csv_line


def render(overview: Overview) -> Iterator[str]:
    yield csv_line(
        (
            "node",
            "cluster",
            "started",
            "check",
            "module",
            "gpu",
            "status",
            "scope",
            "cause",
            "message",
            "remedy",
        )
    )
    for node in overview.report.nodes:
        for each in node.results:
            about = (each.check, each.module, each.gpu, each.status.value, each.scope.value)
            yield csv_line(
                (node.node, node.cluster, node.started, *about, each.cause, each.message, each.remedy)
            )
