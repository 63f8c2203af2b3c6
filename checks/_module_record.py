"""Builds the evidence that a report keeps of each module, for `diff`, `impact` and the catalogue."""

from __future__ import annotations

from typing import Any

from modproof.results.evidence import Evidence
from modproof.survey.modules.dependencies import DependencyGraph
from modproof.survey.modules.module_facts import ModuleFacts


def record_of(module: ModuleFacts, graph: DependencyGraph) -> dict[str, Any]:
    """Returns the module's description, flags and dependencies as evidence.

    Empty values are left out. Only `dependencies` is always there, so that a reader can tell this report from
    an older one, which has none of these keys.
    """
    record: dict[str, Any] = {
        Evidence.DESCRIPTION: module.file.description,
        Evidence.HIDDEN: module.hidden,
        Evidence.DEFAULT: module.default,
    }
    needs = graph.needs_of(module)
    record[Evidence.UNPINNED] = [found.name for found in needs.unpinned]
    record[Evidence.LINKED] = dict(needs.linked)
    stated = {key: value for key, value in record.items() if value}
    return {**stated, Evidence.DEPENDENCIES: dict([*needs.pinned, *needs.unpinned])}
