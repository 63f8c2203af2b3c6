"""Points out the odd node among those with the same GPU model."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from modproof.base.text import some
from modproof.config.site import Site
from modproof.results.model import NodeReport, Report, Result, Status

CHECK = "peers"


def with_odd_nodes(report: Report, site: Site) -> Report:
    """Judged afresh for each report, since who is odd depends on who else is in it."""
    nodes = [_without_verdict(node) for node in report.nodes]
    groups: dict[object, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        if models := frozenset(gpu.model for gpu in node.gpus) - {"unknown"}:
            groups[node.cluster, models].append(node)
    odd = {id(node): message for group in groups.values() for node, message in _oddities(group, site)}
    warned = (
        node.adding(Result.of(CHECK, Status.WARN, "odd-node", odd[id(node)])) if id(node) in odd else node
        for node in nodes
    )
    return Report(tuple(warned))


def _without_verdict(node: NodeReport) -> NodeReport:
    own = tuple(result for result in node.own if result.check != CHECK)
    return node if len(own) == len(node.own) else dataclasses.replace(node, own=own, planned=node.planned - 1)


def _oddities(group: Sequence[NodeReport], site: Site) -> Iterator[tuple[NodeReport, str]]:
    traits = [_traits(node) for node in group]
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for each in traits:
        for name, value in each.items():
            tallies[name][value] += 1
    usual = {
        name: value
        for name, tally in tallies.items()
        for value, count in tally.most_common(1)
        if 2 * count > sum(tally.values())
    }
    for node, each in zip(group, traits):
        differing = {name: value for name, value in each.items() if usual.get(name, value) != value}
        # More GPUs are no fault, and a count in the site file is checked by the node itself.
        if "GPU count" in differing and (
            len(node.gpus) > int(usual["GPU count"]) or site.node(node.node).gpus
        ):
            del differing["GPU count"]
        if differing:
            yield (
                node,
                some([f"{name} is {value}, and {usual[name]} on most" for name, value in differing.items()]),
            )


def _traits(node: NodeReport) -> dict[str, str]:
    traits = {"the driver": node.driver, "GPU count": str(len(node.gpus))}
    traits.update(
        (f"the ncu of {' '.join((*each.parents, each.module))}", each.ncu) for each in node.toolkits
    )
    return {name: value for name, value in traits.items() if value}
