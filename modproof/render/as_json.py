"""The published JSON form, with what the history adds to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from modproof.base.records import to_data
from modproof.compliance.standing import Overview
from modproof.results.findings import findings
from modproof.results.jsonform import report_json
from modproof.results.verdict import verdict


def render(overview: Overview) -> Iterator[str]:
    more: dict[str, Any] = {"verdict": verdict(overview.report).value}
    if overview.memories:
        more["changes"] = to_data(overview.changes)
        more["faults"] = [
            {
                "status": finding.status.value,
                "cause": finding.cause,
                "nodes": each.nodes,
                "modules": each.modules,
                "since": overview.began(each.reports, each.example),
            }
            for finding in findings(overview.report)
            for each in finding.instances
        ]
    if overview.waivers:
        more["waivers"] = [{**to_data(note.waiver), "state": note.state} for note in overview.waivers]
    return report_json(overview.report, more)
