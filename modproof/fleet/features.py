"""Writes the Slurm settings for `sweep --features`. They let users ask for a node on which ncu works."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from modproof.compliance.profiling.where_ncu_works import NodeProfiling
from modproof.schedulers.slurm import FeatureChange
from modproof.schedulers.slurm_nodes import SlurmNode


def feature_settings(
    nodes: Iterable[NodeProfiling], feature: str, states: Mapping[str, SlurmNode]
) -> list[str]:
    """Returns a script that adds the feature where profiling is proved, and removes it where disproved."""
    by_change = defaultdict(list)
    for node in nodes:
        state = states.get(node.node)
        if state is None:
            continue
        if node.works:
            by_change[FeatureChange.adding(feature, state)].append(node.node)
        elif node.is_disproved and feature in state.available_features:
            by_change[FeatureChange.removing(feature, state)].append(node.node)
    if not by_change:
        return ["# profiling is proved on no node"]

    lines = []
    for change, names in sorted(by_change.items()):
        finding = "not proved" if change.removes else "proved"
        lines.append(f"# profiling is {finding}; slurm.conf: {change.config_line(names)}")
        lines += change.commands(names)
    return lines
