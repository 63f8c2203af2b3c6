"""The section on Nsight Compute's window (ncu-ui), with all steps for using it from a workstation."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from modproof.base import nodesets
from modproof.config.site import Site
from modproof.render.docs.blocks import (
    Block,
    Spans,
    code,
    link,
    listing,
    paragraph,
    spans,
    table,
)
from modproof.render.docs.jobs import profiling_nodes
from modproof.render.docs.phrases import Clusters, has_ncu
from modproof.results.check_ids import Check
from modproof.results.report import NodeReport
from modproof.results.result import Status

_DOWNLOAD = "https://developer.nvidia.com/nsight-compute-history"
_MANUAL = "https://docs.nvidia.com/nsight-compute/NsightCompute/index.html#remote-connections"


def section(clusters: Clusters, site: Site) -> Iterator[Block]:
    """Yields where ncu-ui starts, and how to profile on a node from a user's own workstation."""
    if not has_ncu(clusters):
        return
    names = _gui_nodes(clusters, site)
    with_ncu = [
        name for cluster in clusters for found in profiling_nodes(cluster, site).values() for name in found
    ]
    node = site.docs.ssh_node or next(iter([*names, *with_ncu]), None)
    yield Block(heading="The Nsight Compute window")
    if names:
        yield from _on_a_node(clusters, names, site)
    yield paragraph(
        "To use the window on your own workstation,",
        link("install Nsight Compute", _DOWNLOAD),
        "there, in a version no older than the module's. It opens a",
        code(".ncu-rep"),
        "file that you copy over.",
    )
    if node:
        yield from _from_a_workstation(node, site)


def _gui_nodes(clusters: Clusters, site: Site) -> list[str]:
    """Returns the nodes where ncu-ui started or, with no reports, those where the site file expects it."""
    reports = [node for cluster in clusters for node in cluster.nodes]
    if not reports:
        return [name for name in site.expected_nodes() if site.node(name).gui]
    return [node.node for node in reports if site.node(node.node).gui is not False and _has_gui(node)]


def _on_a_node(clusters: Clusters, names: Sequence[str], site: Site) -> Iterator[Block]:
    claim = "starts on" if any(cluster.nodes for cluster in clusters) else "is meant to start on"
    yield paragraph(code("ncu-ui"), claim, code(nodesets.fold(names)), "when you log in with X forwarding:")
    jump = ["-J", site.docs.jump_host] if site.docs.jump_host else []
    yield listing(shlex.join(["ssh", "-X", *jump, names[0]]))
    yield from table(("Module", "ncu-ui"), _gui_rows(clusters))


def _from_a_workstation(node: str, site: Site) -> Iterator[Block]:
    yield paragraph(
        "The window can also start a profile over ssh. First get a job with a GPU on",
        code(node),
        "and keep it running, so that you may log in there and disturb nobody.",
    )
    if site.docs.jump_host:
        yield paragraph("Then put this in", code("~/.ssh/config"), "on your workstation:")
        yield listing(f"Host {node}", f"  ProxyJump {site.docs.jump_host}")
    yield paragraph("On your workstation, check that this command lists the GPU:")
    yield listing(shlex.join(["ssh", node, "nvidia-smi", "-L"]))
    yield paragraph("In the window, choose Connect (Start Activity in newer versions), and fill in:")
    fields = [
        ("Target Platform", spans("Linux, with the node's CPU")),
        ("Connection", spans("Add one with +: the host", code(node), "with your user name and ssh key")),
        (
            "Deployment Directory",
            spans("A folder of your own on the node. The window copies its tools there"),
        ),
        ("Application Executable", spans("Your program's full path on the node")),
        (
            "Environment",
            spans(
                code("TMPDIR"), "and", code("LD_LIBRARY_PATH"), "as they are in your job; no module is loaded"
            ),
        ),
        ("Activity", spans("Profile, with an output file on your workstation")),
    ]
    yield from table(("Field", "Value"), [[spans(name), value] for name, value in fields])
    yield paragraph(
        "Press Launch. The report opens when the program ends. NVIDIA's manual has more on",
        link("remote connections", _MANUAL),
        "and their settings.",
    )


def _gui_rows(clusters: Clusters) -> list[list[Spans]]:
    rows = []
    for cluster in clusters:
        for row in cluster.rows:
            if row.toolkit.ncu_ui and not row.broken:
                rows.append([spans(code(row.toolkit.module)), spans(code(row.toolkit.ncu_ui))])
    return rows


def _has_gui(node: NodeReport) -> bool:
    return any(result.check == Check.NCU_UI and result.status is Status.PASS for result in node.stack.results)
