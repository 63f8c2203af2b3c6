"""The report formats by name. Each is imported only when used, to keep a health check quick."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from pathlib import Path

from modproof.compliance.summary.overview import Overview
from modproof.render import text

_MODULES = {
    "json": "as_json",
    "csv": "as_csv",
    "junit": "junit",
    "nagios": "nagios",
    "prometheus": "prometheus",
    "drain-reason": "drain_reason",
}
FORMATS = ("text", "markdown", "html", *_MODULES)


def render(name: str, overview: Overview, templates: Path | None, *, colour: bool) -> Iterator[str]:
    """Returns the report in the named format, as pieces of text."""
    if name == "text":
        return text.render(overview, colour=colour)
    if name in _MODULES:
        pieces: Iterator[str] = importlib.import_module(f"modproof.render.{_MODULES[name]}").render(overview)
        return pieces
    from modproof.render import pages

    if name == "html":
        return pages.render_html(overview, templates)
    return pages.render_markdown(overview, templates)
