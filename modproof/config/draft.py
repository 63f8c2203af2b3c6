"""Writes a drafted site file as text."""

from __future__ import annotations

from typing import Any

import yaml


def as_site_file(comments: list[str], **values: Any) -> str:
    """Returns the text of a site file: the comments, and then the keys that have a value."""
    heading = "".join(f"# {comment}\n" for comment in comments)
    return heading + yaml.safe_dump(
        without_empty_values(**values), sort_keys=False, default_flow_style=None, width=200
    )


def without_empty_values(**values: Any) -> dict[str, Any]:
    """Returns the values that are not empty, in a form that YAML's safe dumper accepts."""
    # The safe dumper refuses subclasses of str, which the site file uses.
    return {name: str(value) if isinstance(value, str) else value for name, value in values.items() if value}
