"""A page in each of its formats."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from modproof.base.records import to_data
from modproof.config.docs import Section
from modproof.config.site import Site
from modproof.render.docs.facts import Cluster
from modproof.render.docs.sections import load_command, page
from modproof.render.escape import csv_line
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


def render(
    name: str, clusters: Sequence[Cluster], site: Site, sections: Sequence[Section], templates: Path | None
) -> str:
    if name in _TEMPLATES:
        return fill(_TEMPLATES[name], templates, blocks=page(clusters, site, sections), clusters=clusters)
    return _as_csv(clusters) if name == "csv" else _as_json(clusters)


def _source(cluster: Cluster) -> str:
    return "reports" if cluster.nodes else "inventory"


def _as_csv(clusters: Sequence[Cluster]) -> str:
    models = list(dict.fromkeys(model for cluster in clusters for model in cluster.sms))
    lines = [
        csv_line(
            (
                "cluster",
                "module",
                "cuda",
                "ncu",
                "root",
                "load",
                "default",
                "broken",
                "note",
                "source",
                *models,
            )
        )
    ]
    for cluster in clusters:
        for row in cluster.rows:
            kit = row.toolkit
            facts = (cluster.name, kit.module, kit.cuda, kit.ncu, kit.root, load_command(kit))
            marks = ("yes" * kit.default, "yes" * row.broken, row.note, _source(cluster))
            lines.append(
                csv_line(
                    (*facts, *marks, *(row.cells[each].text if each in row.cells else "" for each in models))
                )
            )
    return "".join(lines)


def _as_json(clusters: Sequence[Cluster]) -> str:
    described = [
        {
            "cluster": cluster.name,
            "source": _source(cluster),
            "toolkits": [
                {
                    **to_data(row.toolkit),
                    "load": load_command(row.toolkit),
                    "broken": row.broken,
                    "note": row.note,
                    "profiling": to_data(row.cells),
                }
                for row in cluster.rows
            ],
        }
        for cluster in clusters
    ]
    return json.dumps({"schema": 1, "clusters": described}, indent=1) + "\n"
