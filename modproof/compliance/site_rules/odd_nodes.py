"""Warns about a node that differs from most nodes with the same GPU model."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from modproof.base.text import some
from modproof.config.site import Site
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.report import Gpu, NodeReport, Report
from modproof.results.result import Result, Status

ODD_TRAITS = "odd_traits"  # The evidence key that lists the names of the traits that differ.
_GPU_COUNT = "GPU count"


def with_odd_nodes(report: Report, site: Site) -> Report:
    """Returns the report with a warning for each odd node.

    Earlier warnings are dropped, since the answer depends on which nodes are in the report.
    """
    nodes = [without_odd_node_warning(node) for node in report.nodes]
    if site.skips.why(Check.PEERS):
        return Report(tuple(nodes))
    groups: dict[object, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        if models := frozenset(gpu.model for gpu in node.gpus) - {Gpu.UNKNOWN_MODEL}:
            groups[node.cluster, models].append(node)
    warnings = {}
    for group in groups.values():
        usual = _usual_traits(group)
        for node in group:
            if node.looked_at and Check.PEERS in node.looked_at.skipped_checks:
                continue
            if differences := _differences(node, usual, site):
                warnings[id(node)] = [_warning(differences)]
    return Report(tuple(node.adding(*warnings.get(id(node), [])) for node in nodes))


def without_odd_node_warning(node: NodeReport) -> NodeReport:
    """Returns the node without the warning that an earlier report gave it."""
    own = tuple(result for result in node.own if result.cause != Cause.ODD_NODE)
    if len(own) == len(node.own):
        return node
    return replace(node, own=own, planned=node.planned - 1)


def _warning(differences: dict[str, str]) -> Result:
    sentences = list(differences.values())
    evidence = {"differences": sentences, ODD_TRAITS: list(differences)}
    return Result.of(Check.PEERS, Status.WARN, Cause.ODD_NODE, some(sentences), evidence=evidence)


def _traits(node: NodeReport) -> dict[str, str]:
    traits = {"the driver": node.driver, _GPU_COUNT: str(len(node.gpus))}
    for toolkit in node.toolkits:
        traits[f"the ncu of {' '.join((*toolkit.parents, toolkit.module))}"] = toolkit.ncu
    return {name: value for name, value in traits.items() if value}


def _usual_traits(group: Sequence[NodeReport]) -> dict[str, str]:
    """Returns each trait's value, if more than half of the nodes that have the trait agree on it."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for node in group:
        for name, value in _traits(node).items():
            tallies[name][value] += 1
    usual = {}
    for name, tally in tallies.items():
        value, count = tally.most_common(1)[0]
        if 2 * count > sum(tally.values()):
            usual[name] = value
    return usual


def _differences(node: NodeReport, usual: dict[str, str], site: Site) -> dict[str, str]:
    """Returns a sentence for each trait in which the node differs from the others, by the trait's name."""
    differences = {}
    for name, value in _traits(node).items():
        if usual.get(name, value) == value:
            continue
        # Having more GPUs is not a fault, and a count in the site file has a check of its own.
        if name == _GPU_COUNT and (int(value) > int(usual[name]) or site.node(node.node).gpus):
            continue
        differences[name] = f"{name} is {value}, and {usual[name]} on most nodes"
    return differences
