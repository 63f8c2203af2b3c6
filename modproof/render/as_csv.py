"""The report as CSV, with one row per result."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.compliance.summary.overview import Overview
from modproof.render.escape import csv_line

_COLUMNS = (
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


def render(overview: Overview) -> Iterator[str]:
    """Yields the header and then each row."""
    yield csv_line(_COLUMNS)
    for node in overview.report.nodes:
        for result in node.results:
            yield csv_line(
                (
                    node.node,
                    node.cluster,
                    node.started,
                    result.check,
                    result.module,
                    result.gpu,
                    result.status.value,
                    result.scope.value,
                    result.cause,
                    result.message,
                    result.remedy,
                )
            )
