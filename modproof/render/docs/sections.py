"""Puts the page together, and builds its simpler sections. A section with no content is left out."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from modproof.base import nodesets
from modproof.config.docs import Section
from modproof.config.site import Site
from modproof.render.docs import catalogue, gui, jobs
from modproof.render.docs.blocks import (
    Block,
    Spans,
    code,
    headed,
    link,
    listing,
    paragraph,
    spans,
    table,
)
from modproof.render.docs.facts import Cluster, Row
from modproof.render.docs.notes import mig_notes, rule_notes
from modproof.render.docs.phrases import Clusters, has_ncu, load_command, ncu_command, titled
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence


def page(clusters: Clusters, site: Site, sections: Sequence[Section]) -> list[Block]:
    """Returns the blocks of the chosen sections, after a notice if some cluster has no report."""
    blocks = []
    unmeasured = ", ".join(cluster.name or "this cluster" for cluster in clusters if not cluster.nodes)
    if unmeasured and set(sections) != {Section.CATALOGUE}:
        notice = f"From the inventory alone: with no report from {unmeasured}, nothing is verified."
        blocks.append(paragraph(notice))
    for section in sections:
        blocks.extend(_SECTIONS[section](clusters, site))
    return blocks


def _about(clusters: Clusters, site: Site) -> Iterator[Block]:
    if not has_ncu(clusters):
        return
    yield Block(heading="Nsight Compute")
    yield paragraph(
        "Nsight Compute is NVIDIA's profiler for CUDA kernels. The command",
        code("ncu"),
        "runs your program and reads the GPU's hardware counters, to show what limits each kernel.",
        "It comes with the CUDA modules below. NVIDIA's",
        link("manual of the command", "https://docs.nvidia.com/nsight-compute/NsightComputeCli/index.html"),
        "lists its options, and the",
        link("profiling guide", "https://docs.nvidia.com/nsight-compute/ProfilingGuide/index.html"),
        "explains its figures.",
    )


def _module_labels(row: Row) -> list[str]:
    labels = []
    if row.toolkit.default:
        labels.append("(default)")
    if row.broken:
        labels.append("(broken)")
    return labels


def _versions(clusters: Clusters, site: Site) -> Iterator[Block]:
    for cluster in clusters:
        profiling = [f"Profiling on {model}" for model in cluster.sms]
        columns = ("Module", "Toolkit", "ncu", "Install path", "Load with", *profiling)
        rows = [_version_cells(row) for row in cluster.rows]
        notes = [*rule_notes(cluster, site), *mig_notes(cluster)] if rows else []
        heading = titled("CUDA and Nsight Compute versions", cluster, clusters)
        yield from headed(heading, [*table(columns, rows), *notes])


def _version_cells(row: Row) -> list[Spans]:
    toolkit = row.toolkit
    labels = _module_labels(row)
    if row.note:
        labels.append(f"(known problem: {row.note})")
    ncu = spans(toolkit.ncu)
    command = ncu_command(toolkit)
    if command != "ncu":
        ncu += spans("as", code(command))
    profiling = [spans(cell.text) for cell in row.cells.values()]
    return [
        spans(code(toolkit.module), *labels),
        spans(toolkit.cuda),
        ncu,
        spans(code(toolkit.root)),
        spans(code(load_command(toolkit))),
        *profiling,
    ]


def _module_use(clusters: Clusters, site: Site) -> Iterator[Block]:
    if trees := site.docs.module_use or site.modulepath:
        yield Block(heading="Finding the modules")
        yield paragraph("The modules appear after:")
        yield listing(*(shlex.join(["module", "use", tree]) for tree in trees))


def _cpu(clusters: Clusters, site: Site) -> Iterator[Block]:
    for cluster in clusters:
        rows = []
        for answers, names in sorted(_nodes_by_cpu_access(cluster).items()):
            cells = [spans(answer) for answer in answers]
            rows.append([spans(code(nodesets.fold(names))), *cells])
        columns = ("Nodes", "Sampling", "Hardware counters", "perf_event_paranoid")
        yield from headed(
            titled("CPU profiling with Nsight Systems", cluster, clusters), table(columns, rows)
        )


def _nodes_by_cpu_access(cluster: Cluster) -> dict[tuple[str, str, str], list[str]]:
    """Groups the nodes by whether sampling and hardware counters work, and by perf_event_paranoid."""
    groups = defaultdict(list)
    for node in cluster.nodes:
        for result in node.own:
            evidence = result.evidence
            if result.check == Check.CPU_SAMPLING and Evidence.CPU_SAMPLING in evidence:
                sampling = "yes" if evidence[Evidence.CPU_SAMPLING] else "no"
                counters = "yes" if evidence.get(Evidence.CPU_COUNTERS) else "no"
                groups[sampling, counters, str(evidence.get(Evidence.PARANOID))].append(node.node)
    return groups


def _clusters(clusters: Clusters, site: Site) -> Iterator[Block]:
    rows = []
    for cluster in clusters:
        for row in cluster.rows:
            module = spans(code(row.toolkit.module), *_module_labels(row))
            profiler = spans(code(ncu_command(row.toolkit)), row.toolkit.ncu)
            rows.append([spans(cluster.name), module, spans(row.toolkit.cuda), profiler])
    columns = ("Cluster", "Module", "Toolkit", "Profiler")
    yield from headed(Block(heading="Versions by cluster"), table(columns, rows))


_SECTIONS: dict[Section, Callable[[Clusters, Site], Iterator[Block]]] = {
    Section.ABOUT: _about,
    Section.VERSIONS: _versions,
    Section.MODULE_USE: _module_use,
    Section.NODES: jobs.nodes,
    Section.TMPDIR: jobs.tmpdir,
    Section.PROFILING: jobs.profiling,
    Section.GUI: gui.section,
    Section.CPU: _cpu,
    Section.CLUSTERS: _clusters,
    Section.JOBS: jobs.building,
    Section.CATALOGUE: catalogue.section,
}
