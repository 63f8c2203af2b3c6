"""The report as a Markdown or an HTML page."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modproof.base.versions import natural_key
from modproof.compliance.standing import Overview
from modproof.config.inventory import short_model
from modproof.render import plots, wording
from modproof.render.templates import fill
from modproof.results.causes import CAUSES
from modproof.results.findings import findings
from modproof.results.model import FAULTS, NodeReport, Result, Status
from modproof.results.verdict import node_verdict, verdict

SIGNS = {
    "pass": "✓",
    "warn": "!",
    "fail": "✗",
    "error": "?",
    "blocked": "⊘",
    "waived": "~",
    "n/a": "·",
    "absent": "",
}


@dataclass(frozen=True)
class GridRow:
    """Nodes that are alike in every column, so that a thousand take a few rows."""

    verdict: str
    gpus: str
    cells: tuple[tuple[str, str], ...]  # Status and why.
    nodes: list[str]


def render_markdown(overview: Overview, templates: Path | None) -> Iterator[str]:
    yield fill("report.md.j2", templates, **_values(overview))


def render_html(overview: Overview, templates: Path | None) -> Iterator[str]:
    yield fill(
        "report.html.j2",
        templates,
        trend=plots.trend(overview),
        benchmarks=plots.benchmarks(overview),
        **_values(overview),
    )


def _values(overview: Overview) -> dict[str, Any]:
    report = overview.report
    columns = sorted(
        {each.module for node in report.nodes for each in node.toolkits}, key=natural_key, reverse=True
    )
    return {
        "report": report,
        "verdict": verdict(report).value,
        "clusters": sorted({node.cluster for node in report.nodes if node.cluster}),
        "latest": max((node.started for node in report.nodes), default=""),
        "groups": {
            status.value: [node.node for node in nodes]
            for status, nodes in wording.by_verdict(report).items()
        },
        "findings": [
            {
                "status": finding.status.value,
                "cause": finding.cause,
                "scope": finding.scope.value,
                "meaning": CAUSES[finding.cause].meaning if finding.cause in CAUSES else "",
                "nodes": finding.nodes,
                "instances": [
                    {
                        "line": wording.instance_line(each, overview),
                        "remedy": each.remedy,
                        "modules": [*each.modules, *each.blocked],
                        "evidence": {
                            name: value if isinstance(value, str) else json.dumps(value)
                            for name, value in each.example.evidence.items()
                        },
                        "check": each.example.check,
                    }
                    for each in finding.instances
                ],
            }
            for finding in findings(report)
        ],
        "changes": [(change.kind, wording.change_line(change)) for change in overview.changes],
        "waivers": [(note.state, wording.waiver_line(note)) for note in overview.waivers],
        "remarks": wording.remarks(report),
        "columns": columns,
        "grid": _grid(report.nodes, columns),
        "signs": SIGNS,
    }


def _grid(nodes: tuple[NodeReport, ...], columns: list[str]) -> list[GridRow]:
    alike = defaultdict(list)
    for node in nodes:
        results: dict[str | None, list[Result]] = defaultdict(list)
        for result in node.own:
            if result.check == "profile":
                results[result.module].append(result)
        present = {toolkit.module for toolkit in node.toolkits}
        cells = tuple(
            _cell(results[name] or results[None]) if name in present else ("absent", "") for name in columns
        )
        models = [short_model(gpu.model) for gpu in node.gpus]
        gpus = ", ".join(f"{models.count(model)} x {model}" for model in dict.fromkeys(models))
        alike[node_verdict(node), gpus, cells].append(node.node)
    order = sorted(alike, key=lambda key: ((*FAULTS, Status.PASS).index(key[0]), key[1]))
    return [GridRow(key[0].value, key[1], key[2], alike[key]) for key in order]


def _cell(results: list[Result]) -> tuple[str, str]:
    if not results:
        return Status.NOT_APPLICABLE.value, "not tested"
    worst = wording.worst_result(results)
    return worst.status.value, worst.message if worst.status is Status.NOT_APPLICABLE else worst.cause or ""
