"""The report as JSON, with the changes, faults and waivers that the store and the site file add."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from modproof.base.records import to_data
from modproof.compliance.summary.overview import Overview
from modproof.compliance.waivers.applying import WaiverNote
from modproof.render.changes import comparison_data
from modproof.results.findings import findings
from modproof.results.jsonform import report_json
from modproof.results.verdict import verdict


def render(overview: Overview) -> Iterator[str]:
    """Yields the JSON report in pieces, with its verdict and any changes, faults and waivers."""
    extra: dict[str, Any] = {"verdict": verdict(overview.report).value}
    if overview.memories:
        extra.update(comparison_data(overview.comparison))
        extra["faults"] = _faults(overview)
    if overview.waivers:
        extra["waivers"] = [_waiver(note) for note in overview.waivers]
    return report_json(overview.report, extra)


def _waiver(note: WaiverNote) -> dict[str, Any]:
    modules = list(note.waiver.module_globs)
    only_module = modules[0] if len(modules) == 1 else None
    return {**to_data(note.waiver), "module": only_module, "modules": modules, "state": note.state}


def _faults(overview: Overview) -> list[dict[str, Any]]:
    faults = []
    for finding in findings(overview.report):
        for instance in finding.instances:
            fault = {
                "status": finding.status.value,
                "cause": finding.cause,
                "nodes": instance.nodes,
                "modules": instance.modules,
                "since": overview.began(instance.reports, instance.example),
                "last_seen": instance.last_seen,
            }
            faults.append(fault)
    return faults
