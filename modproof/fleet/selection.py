"""Chooses the nodes of a sweep."""

from __future__ import annotations

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.fleet.plan import SweepPlan
from modproof.fleet.rerun import EarlierRun
from modproof.schedulers import slurm


def choose_nodes(plan: SweepPlan, earlier: EarlierRun) -> list[str]:
    """Returns the nodes of the node set, else the partition, else the earlier run, else the site file."""
    if plan.node_set:
        return list(nodesets.expand(plan.node_set))
    if plan.partition:
        return _nodes_in_partition(plan.partition)
    names = earlier.node_names() or plan.site.expected_nodes()
    if not names:
        raise InputError("name the nodes with --nodes or --partition, or list them in the site file")
    return names


def _nodes_in_partition(partition: str) -> list[str]:
    names = [name for name, node in slurm.read_nodes().items() if partition in node.partitions]
    if not names:
        raise InputError(f"Slurm has no node in a partition '{partition}'")
    return names
