"""Writes the docs page in each of its formats."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modproof.base.records import to_data
from modproof.config.docs import Section
from modproof.config.site import Site
from modproof.render.docs.catalogue import catalogue_data
from modproof.render.docs.facts import Cluster, Row
from modproof.render.docs.phrases import load_command
from modproof.render.docs.sections import page
from modproof.render.escape import csv_line
from modproof.render.module_cells import gpus_text, load_line, state_text
from modproof.render.templates import fill

_TEMPLATES = {
    "markdown": "docs.md.j2",
    "rst": "docs.rst.j2",
    "mediawiki": "docs.mediawiki.j2",
    "html": "docs.html.j2",
}
FORMATS = (*_TEMPLATES, "csv", "json")
BY_SUFFIX = {
    ".md": "markdown",
    ".rst": "rst",
    ".wiki": "mediawiki",
    ".htm": "html",
    **{f".{name}": name for name in FORMATS},
}
_CSV_COLUMNS = ("cluster", "module", "cuda", "ncu", "root", "load", "default", "broken", "note", "source")


def render(
    name: str, clusters: Sequence[Cluster], site: Site, sections: Sequence[Section], templates: Path | None
) -> str:
    """Returns the page in the named format. CSV and JSON hold only the version table and the catalogue."""
    if name in _TEMPLATES:
        return fill(_TEMPLATES[name], templates, blocks=page(clusters, site, sections), clusters=clusters)
    with_catalogue = Section.CATALOGUE in sections
    if name == "json":
        return _as_json(clusters, with_catalogue)
    return _catalogue_as_csv(clusters) if with_catalogue else _as_csv(clusters)


def _source(cluster: Cluster) -> str:
    return "reports" if cluster.nodes else "inventory"


def _as_csv(clusters: Sequence[Cluster]) -> str:
    models: list[str] = []
    for cluster in clusters:
        models += [model for model in cluster.sms if model not in models]
    lines = [csv_line((*_CSV_COLUMNS, *models))]
    for cluster in clusters:
        for row in cluster.rows:
            lines.append(csv_line(_csv_cells(cluster, row, models)))
    return "".join(lines)


def _csv_cells(cluster: Cluster, row: Row, models: list[str]) -> list[str | None]:
    toolkit = row.toolkit
    cells = [
        cluster.name,
        toolkit.module,
        toolkit.cuda,
        toolkit.ncu,
        toolkit.root,
        load_command(toolkit),
        "yes" if toolkit.default else "",
        "yes" if row.broken else "",
        row.note,
        _source(cluster),
    ]
    for model in models:
        cells.append(row.cells[model].text if model in row.cells else "")
    return cells


def _catalogue_as_csv(clusters: Sequence[Cluster]) -> str:
    lines = [csv_line(("cluster", "module", "default", "load", "state", "gpus", "description", "launch"))]
    for cluster in clusters:
        for row in cluster.catalogue:
            record = row.record
            cells = (
                load_line(record),
                state_text(row),
                gpus_text(row),
                record.description,
                " or ".join(row.launch_lines),
            )
            lines.append(csv_line((cluster.name, record.name, "yes" if record.default else "", *cells)))
    return "".join(lines)


def _as_json(clusters: Sequence[Cluster], with_catalogue: bool) -> str:
    entries: list[dict[str, Any]] = []
    for cluster in clusters:
        toolkits = [_toolkit_data(row) for row in cluster.rows]
        entries.append({"cluster": cluster.name, "source": _source(cluster), "toolkits": toolkits})
        if with_catalogue:
            entries[-1]["catalogue"] = catalogue_data(cluster.catalogue)
    return json.dumps({"schema": 1, "clusters": entries}, indent=1) + "\n"


def _toolkit_data(row: Row) -> dict[str, Any]:
    return {
        **to_data(row.toolkit),
        "load": load_command(row.toolkit),
        "broken": row.broken,
        "note": row.note,
        "profiling": to_data(row.cells),
    }
