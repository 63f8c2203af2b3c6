"""Commands and headings that several sections share."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from modproof.base.versions import below, release
from modproof.render.docs.blocks import Block
from modproof.render.docs.facts import Cluster
from modproof.results.report import Toolkit

Clusters = Sequence[Cluster]


def load_command(toolkit: Toolkit) -> str:
    """Returns the command that loads a toolkit and its parents, or '' for a release that has no module."""
    if not toolkit.module:
        return ""
    return shlex.join(["module", "load", *toolkit.parents, toolkit.module])


def titled(title: str, cluster: Cluster, clusters: Clusters) -> Block:
    """Returns a heading, which names the cluster if the page has several."""
    if len(clusters) > 1 and cluster.name:
        return Block(heading=f"{title} on {cluster.name}")
    return Block(heading=title)


def ncu_command(toolkit: Toolkit) -> str:
    """Returns what a user types to start the toolkit's ncu."""
    if toolkit.ncu_path:
        return os.path.basename(toolkit.ncu_path) if toolkit.ncu_on_path else toolkit.ncu_path
    if toolkit.cuda and release(toolkit.cuda) and below(toolkit.cuda, "11"):
        return "nv-nsight-cu-cli"
    return "ncu"


def has_ncu(clusters: Clusters) -> bool:
    """Returns whether any toolkit on the page has, or may have, a profiler."""
    return any(row.toolkit.ncu or not cluster.nodes for cluster in clusters for row in cluster.rows)
