"""The inventory of CUDA releases as `modproof list` prints it, as a table or as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping

from tabulate import tabulate

from modproof.base.records import to_data
from modproof.config import inventory
from modproof.config.inventory import Release, Rule


def releases_text(site_rules: Mapping[str, Rule]) -> str:
    """Returns a table of the CUDA releases, followed by the site rules that apply."""
    rows = []
    for name, release in inventory.releases().items():
        titles = [architecture.title() for architecture in _architectures(name, release) or ()]
        rows.append(
            [name, release.ncu, release.nvcc, release.nsys, release.min_driver, ", ".join(titles) or None]
        )
    headers = ["CUDA", "ncu", "nvcc", "nsys", "driver from", "nvcc builds for"]
    lines = [tabulate(rows, headers, tablefmt="plain", missingval="?", disable_numparse=True), ""]
    for name, rule in inventory.rules(site_rules).items():
        lines.append(_rule_line(name, rule))
    lines.append("? means not known; modproof then asks the installed tools")
    return "\n".join(lines) + "\n"


def releases_json(site_rules: Mapping[str, Rule]) -> str:
    """Returns the CUDA releases and the site rules that apply, as JSON."""
    toolkits = []
    for name, release in inventory.releases().items():
        toolkits.append({"cuda": name, **to_data(release), "architectures": _architectures(name, release)})
    document = {"schema": 1, "toolkits": toolkits, "rules": to_data(inventory.rules(site_rules))}
    return json.dumps(document, indent=1) + "\n"


def _architectures(cuda: str, release: Release) -> list[str] | None:
    """Returns the architectures that the release's nvcc builds for, or None if they are not known."""
    if not (release.oldest_sm and release.newest_sm):
        return None
    names = []
    for name, architecture in inventory.architectures().items():
        if architecture.is_newer_than(cuda):
            continue
        if any(release.oldest_sm <= sm <= release.newest_sm for sm in architecture.sm):
            names.append(name)
    return names


def _rule_line(name: str, rule: Rule) -> str:
    limits = []
    if rule.min_cuda:
        limits.append(f"{rule.min_cuda} or later")
    if rule.max_cuda:
        limits.append(f"{rule.max_cuda} or older")
    return f"site rule: {rule.architecture_named(name).title()} needs CUDA {' and '.join(limits)}"
