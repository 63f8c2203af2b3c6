"""Each section that a site can switch on, as blocks."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from modproof.base import nodesets
from modproof.base.versions import below, natural_key, release
from modproof.config.docs import Section
from modproof.config.inventory import model_matches
from modproof.config.site import Site
from modproof.config.values import Access
from modproof.render.docs.blocks import Block, code, listing, paragraph, spans
from modproof.render.docs.facts import Cluster, Row
from modproof.results.model import NodeReport, Status, Toolkit

Clusters = Sequence[Cluster]


def page(clusters: Clusters, site: Site, sections: Sequence[Section]) -> list[Block]:
    unmeasured = [cluster.name or "this cluster" for cluster in clusters if not cluster.nodes]
    notice = f"From the inventory alone: with no report from {', '.join(unmeasured)}, nothing is verified."
    return [paragraph(notice)] * bool(unmeasured) + [
        block for each in sections for block in _SECTIONS[each](clusters, site)
    ]


def load_command(toolkit: Toolkit) -> str:
    return shlex.join(["module", "load", *toolkit.parents, toolkit.module]) if toolkit.module else ""


def _titled(title: str, cluster: Cluster, clusters: Clusters) -> Block:
    return Block(heading=f"{title} on {cluster.name}" if len(clusters) > 1 and cluster.name else title)


def _ncu_command(toolkit: Toolkit) -> str:
    if toolkit.ncu_path:
        return os.path.basename(toolkit.ncu_path) if toolkit.ncu_on_path else toolkit.ncu_path
    return "nv-nsight-cu-cli" if release(toolkit.cuda or "") and below(toolkit.cuda or "", "11") else "ncu"


def _versions(clusters: Clusters, site: Site) -> Iterator[Block]:
    for cluster in clusters:
        yield _titled("CUDA and Nsight Compute versions", cluster, clusters)
        rows = []
        for row in cluster.rows:
            toolkit, command = row.toolkit, _ncu_command(row.toolkit)
            marks = [
                "(default)" * toolkit.default,
                "(broken)" * row.broken,
                row.note and f"(known problem: {row.note})",
            ]
            ncu = spans(toolkit.ncu, *(("as", code(command)) if command != "ncu" else ()))
            facts = [
                spans(code(toolkit.module), *marks),
                spans(toolkit.cuda),
                ncu,
                spans(code(toolkit.root)),
                spans(code(load_command(toolkit))),
            ]
            rows.append([*facts, *(spans(cell.text) for cell in row.cells.values())])
        columns = (
            "Module",
            "Toolkit",
            "ncu",
            "Install path",
            "Load with",
            *(f"Profiling on {model}" for model in cluster.sms),
        )
        yield Block(columns=columns, rows=rows) if rows else paragraph("No CUDA module is installed.")


def _module_use(clusters: Clusters, site: Site) -> Iterator[Block]:
    if trees := site.docs.module_use or site.modulepath:
        yield Block(heading="Finding the modules")
        yield paragraph("The modules appear after:")
        yield listing(*(shlex.join(["module", "use", tree]) for tree in trees))


def _tmpdir(clusters: Clusters, site: Site) -> Iterator[Block]:
    yield Block(heading="Before you run ncu")
    yield paragraph(
        "Set",
        code("TMPDIR"),
        "to a folder of your own. ncu keeps a lock there, and another user's lock can shut you out.",
    )
    yield listing(f"export TMPDIR={site.docs.tmpdir}", 'mkdir -p "$TMPDIR"')


def _profiling_nodes(cluster: Cluster, site: Site) -> dict[str, list[str]]:
    """By GPU model: those verified or, with no reports, those that the site file expects."""
    found: dict[str, set[str]] = defaultdict(set)
    for model in cluster.sms:
        found[model].update(node for row in cluster.rows for node in row.cells[model].nodes)
        for name in () if cluster.nodes else site.expected_nodes():
            expected = site.node(name)
            if expected.profiling is not Access.CLOSED and any(
                model_matches(model, each) for each in expected.gpus or ()
            ):
                found[model].add(name)
    return {model: sorted(names, key=natural_key) for model, names in found.items() if names}


def _gres(cluster: Cluster, model: str, count: int) -> str:
    return _filled(cluster.settings.gres, model=re.sub(r"[^\w.-]", "_", model), count=str(count))


def _filled(pattern: str, **values: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), pattern)


def _nodes(clusters: Clusters, site: Site) -> Iterator[Block]:
    for cluster in clusters:
        yield _titled("Nodes where ncu works", cluster, clusters)
        if not (nodes := _profiling_nodes(cluster, site)):
            yield paragraph("ncu is not verified on any node.")
            continue
        if not cluster.nodes:
            yield paragraph("These are the nodes that the site means it to work on; they are not tested.")
        partition = f" -p {shlex.quote(cluster.settings.partition)}" if cluster.settings.partition else ""
        rows = []
        for model, names in nodes.items():
            # --nodelist asks for every node that it names, so it gets one.
            node = shlex.quote(names[0])
            interactive = _filled(
                site.docs.interactive, partition=partition, gres=_gres(cluster, model, 1), node=node
            )
            rows.append(
                [
                    spans(model),
                    spans(code(nodesets.fold(names))),
                    spans(code(interactive)),
                    spans(code(f"#SBATCH --nodelist={node}")),
                ]
            )
        yield Block(columns=("GPU", "Nodes", "Interactive job on one", "In a batch script"), rows=rows)


def _gui(clusters: Clusters, site: Site) -> Iterator[Block]:
    yield Block(heading="The Nsight Compute window")
    reports = [node for cluster in clusters for node in cluster.nodes]
    proved = [node.node for node in reports if site.node(node.node).gui is not False and _has_gui(node)]
    names = proved if reports else [name for name in site.expected_nodes() if site.node(name).gui]
    rows = [
        row.toolkit for cluster in clusters for row in cluster.rows if row.toolkit.ncu_ui and not row.broken
    ]
    if names:
        yield paragraph(
            code("ncu-ui"), "starts on" if reports else "is meant to start on", code(nodesets.fold(names))
        )
    if rows:
        yield Block(
            columns=("Module", "ncu-ui"),
            rows=[[spans(code(each.module)), spans(code(each.ncu_ui))] for each in rows],
        )
    else:
        yield paragraph("No module is known to have", code("ncu-ui"))
    if (node := site.docs.ssh_node or next(iter(names), None)) and site.docs.jump_host:
        yield paragraph(
            "To profile from the window on your own workstation, put this in", code("~/.ssh/config"), "there:"
        )
        yield listing(f"Host {node}", f"  ProxyJump {site.docs.jump_host}")


def _has_gui(node: NodeReport) -> bool:
    return any(each.check == "ncu_ui" and each.status is Status.PASS for each in node.stack.results)


def _cpu(clusters: Clusters, site: Site) -> Iterator[Block]:
    for cluster in clusters:
        alike = defaultdict(list)
        for node in cluster.nodes:
            for seen in (
                each.evidence
                for each in node.own
                if each.check == "cpu_sampling" and "cpu_sampling" in each.evidence
            ):
                answers = ("yes" if seen.get(name) else "no" for name in ("cpu_sampling", "cpu_counters"))
                alike[(*answers, str(seen.get("perf_event_paranoid")))].append(node.node)
        yield _titled("CPU profiling with Nsight Systems", cluster, clusters)
        rows = [
            [spans(code(nodesets.fold(names))), *map(spans, answers)]
            for answers, names in sorted(alike.items())
        ]
        yield (
            Block(columns=("Nodes", "Sampling", "Hardware counters", "perf_event_paranoid"), rows=rows)
            if rows
            else paragraph("Not tested.")
        )


def _clusters(clusters: Clusters, site: Site) -> Iterator[Block]:
    yield Block(heading="Versions by cluster")
    rows = [
        [
            spans(cluster.name),
            spans(code(row.toolkit.module), "(default)" * row.toolkit.default, "(broken)" * row.broken),
            spans(row.toolkit.cuda),
            spans(code(_ncu_command(row.toolkit)), row.toolkit.ncu),
        ]
        for cluster in clusters
        for row in cluster.rows
    ]
    yield (
        Block(columns=("Cluster", "Module", "Toolkit", "Profiler"), rows=rows)
        if rows
        else paragraph("No CUDA module is installed.")
    )


def _best_for(cluster: Cluster, model: str) -> Row | None:
    compilers = (row for row in cluster.rows if row.toolkit.module and row.toolkit.cuda and not row.note)
    usable = [row for row in compilers if row.cells[model].state in ("verified", "supported", "closed")]
    return max(
        usable, key=lambda row: (row.cells[model].state == "verified", row.toolkit.default), default=None
    )


def _jobs(clusters: Clusters, site: Site) -> Iterator[Block]:
    for cluster in clusters:
        settings = cluster.settings
        for model, sm in cluster.sms.items():
            if not (sm and (row := _best_for(cluster, model))):
                continue
            count = next((each for name, each in settings.gpus.items() if model_matches(model, name)), 1)
            use = [shlex.join(["module", "use", tree]) for tree in site.docs.module_use]
            loading = [*use, load_command(row.toolkit)]
            options = {"partition": settings.partition, "account": settings.account, "qos": settings.qos}
            options.update(nodes="1", gres=_gres(cluster, model, count), time="00:10:00")
            yield _titled(f"Building and running for the {model}", cluster, clusters)
            yield listing(*loading, f"nvcc -arch=sm_{sm} -O3 program.cu -o program")
            yield paragraph("Submit this script with", code("sbatch job.sh"))
            directives = (f"#SBATCH --{name}={value}" for name, value in options.items() if value)
            yield listing(f"#!{settings.shell}", *directives, "", *loading, "./program")


_SECTIONS: dict[Section, Callable[[Clusters, Site], Iterator[Block]]] = {
    Section.VERSIONS: _versions,
    Section.MODULE_USE: _module_use,
    Section.NODES: _nodes,
    Section.TMPDIR: _tmpdir,
    Section.GUI: _gui,
    Section.CPU: _cpu,
    Section.CLUSTERS: _clusters,
    Section.JOBS: _jobs,
}
