"""The inventory as a table or as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping

from tabulate import tabulate

from modproof.base.records import to_data
from modproof.config import inventory
from modproof.config.inventory import Release, Rule


def _architectures(release: Release) -> list[str] | None:
    if not (release.oldest_sm and release.newest_sm):
        return None
    known = inventory.architectures().items()
    return [
        name for name, each in known if any(release.oldest_sm <= sm <= release.newest_sm for sm in each.sm)
    ]


def releases_text(site_rules: Mapping[str, Rule]) -> str:
    rows = [
        [
            name,
            each.ncu,
            each.nvcc,
            each.nsys,
            each.min_driver,
            ", ".join(map(str.title, _architectures(each) or ())) or None,
        ]
        for name, each in inventory.releases().items()
    ]
    headers = ["CUDA", "ncu", "nvcc", "nsys", "driver from", "nvcc builds for"]
    lines = [tabulate(rows, headers, tablefmt="plain", missingval="?", disable_numparse=True), ""]
    for name, rule in inventory.rules(site_rules).items():
        limits = filter(
            None,
            (rule.min_cuda and f"{rule.min_cuda} or later", rule.max_cuda and f"{rule.max_cuda} or older"),
        )
        lines.append(f"site rule: {rule.architecture_named(name).title()} needs CUDA {' and '.join(limits)}")
    return "\n".join([*lines, "? is not known, and is asked of the installed tools"]) + "\n"


def releases_json(site_rules: Mapping[str, Rule]) -> str:
    toolkits = [
        {"cuda": name, **to_data(each), "architectures": _architectures(each)}
        for name, each in inventory.releases().items()
    ]
    return (
        json.dumps(
            {"schema": 1, "toolkits": toolkits, "rules": to_data(inventory.rules(site_rules))}, indent=1
        )
        + "\n"
    )
