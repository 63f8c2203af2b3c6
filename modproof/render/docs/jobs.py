"""The sections that tell a user how to get a GPU, and how to build or profile there."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence

from modproof.base import nodesets
from modproof.base.versions import natural_key
from modproof.compliance.profiling.where_ncu_works import NcuState
from modproof.compliance.site_rules.current_report import belongs_to_site
from modproof.config.docs import DocsSettings
from modproof.config.inventory import model_matches
from modproof.config.site import Site
from modproof.config.values import Profiling
from modproof.render.docs.blocks import (
    Block,
    code,
    headed,
    listing,
    paragraph,
    spans,
    table,
)
from modproof.render.docs.cells import CellState
from modproof.render.docs.facts import Cluster, Row
from modproof.render.docs.phrases import Clusters, has_ncu, load_command, ncu_command, titled

_RECOMMENDED_STATES = (CellState.VERIFIED, CellState.SUPPORTED, CellState.CLOSED)


def nodes(clusters: Clusters, site: Site) -> Iterator[Block]:
    """Yields the section on the nodes where ncu works, and how to get one."""
    for cluster in clusters:
        rows = []
        for model, names in profiling_nodes(cluster, site).items():
            ways = (_interactive(cluster, model, names, site), _placement(cluster, model, names, site))
            rows.append([spans(model), *(spans(code(line)) for line in (nodesets.fold(names), *ways))])
        body = table(("GPU", "Nodes", "Interactive job on one", "In a batch script"), rows)
        if body and not cluster.nodes:
            body.insert(0, paragraph("ncu is meant to work on these nodes, but they are not tested."))
        if not body and _has_verified_toolkit(cluster):
            body.append(paragraph("At the moment, no node is verified for profiling."))
        if _has_pending_nodes(cluster, site):
            body.append(paragraph("Profiling is being enabled node by node, so more nodes will come."))
        yield from headed(titled("Nodes where ncu works", cluster, clusters), body)


def tmpdir(clusters: Clusters, site: Site) -> Iterator[Block]:
    """Yields the advice to set TMPDIR."""
    if not has_ncu(clusters):
        return
    yield Block(heading="Before you run ncu")
    yield paragraph(
        "Set",
        code("TMPDIR"),
        "to a folder of your own. ncu keeps a lock there, and another user's lock can shut you out.",
    )
    yield listing(*_own_tmpdir(site))


def profiling(clusters: Clusters, site: Site) -> Iterator[Block]:
    """Yields ncu commands for an interactive job and a batch job, on the newest GPU where ncu works."""
    for cluster in clusters:
        example = _example_for(cluster, site)
        if example is None:
            continue
        model, row, names = example
        is_mig = any(gpu.mig for node in cluster.nodes if node.node in names[:1] for gpu in node.gpus)
        ncu = shlex.quote(ncu_command(row.toolkit)) + (" --clock-control none" if is_mig else "")
        setup = [*_setup(row, site), *_own_tmpdir(site)]
        yield titled("Profiling a program", cluster, clusters)
        yield paragraph(f"Start an interactive job with one {model}:")
        yield listing(_interactive(cluster, model, names, site))
        yield paragraph("In it, this prints a summary of the first ten kernels:")
        yield listing(*setup, f"{ncu} --launch-count 10 ./program")
        yield paragraph("As a batch job, with every figure saved to", code("profile.ncu-rep"), "instead:")
        directives = [*_sbatch_directives(cluster, model, 1), _placement(cluster, model, names, site)]
        command = f"{ncu} --set full --launch-count 10 --force-overwrite --export profile ./program"
        yield listing(f"#!{cluster.settings.shell}", *filter(None, directives), "", *setup, command)
        yield paragraph(
            "Submit it with",
            code("sbatch"),
            "and read the result with",
            code(f"{ncu_command(row.toolkit)} --import profile.ncu-rep"),
            "or in the window. ncu runs each kernel many times, so keep the input small.",
        )


def building(clusters: Clusters, site: Site) -> Iterator[Block]:
    """Yields an nvcc command and a job script for each GPU model."""
    for cluster in clusters:
        for model, sm in cluster.sms.items():
            row = _best_for(cluster, model)
            if not sm or row is None:
                continue
            setup = _setup(row, site)
            directives = _sbatch_directives(cluster, model, _gpu_count(cluster, model))
            yield titled(f"Building and running for the {model}", cluster, clusters)
            yield listing(*setup, f"nvcc -arch=sm_{sm} -O3 program.cu -o program")
            yield paragraph("Submit this script with", code("sbatch job.sh"))
            yield listing(f"#!{cluster.settings.shell}", *directives, "", *setup, "./program")


def profiling_nodes(cluster: Cluster, site: Site) -> dict[str, list[str]]:
    """Returns the nodes where ncu is verified, by GPU model.

    With no reports, it returns the nodes where the site file expects ncu to work.
    """
    by_model = {}
    for model in cluster.sms:
        names = {
            node.node
            for node in cluster.profiling
            if any(proof.model == model for proof in node.usable_proofs)
        }
        if not cluster.nodes:
            names.update(_expected_profiling_nodes(model, site))
        if names:
            by_model[model] = sorted(names, key=natural_key)
    return by_model


def _has_verified_toolkit(cluster: Cluster) -> bool:
    """Returns whether the version table shows any toolkit as verified.

    That can be so while no node is listed. The table keeps a toolkit's proof while all its nodes are out of
    use, as in a file server's outage.
    """
    return any(cell.state == CellState.VERIFIED for row in cluster.rows for cell in row.cells.values())


def _has_pending_nodes(cluster: Cluster, site: Site) -> bool:
    """Returns whether the site file says `pending` for a node of this cluster that is not listed yet."""
    if not belongs_to_site(cluster.name, site):
        return False
    done = nodesets.Hosts(
        node.node for node in cluster.profiling if node.works or node.state is NcuState.NO_GPU
    )
    return any(
        site.node(name).profiling is Profiling.PENDING and name not in done for name in site.expected_nodes()
    )


def _expected_profiling_nodes(model: str, site: Site) -> list[str]:
    names = []
    for name in site.expected_nodes():
        expected = site.node(name)
        if expected.profiling in (Profiling.CLOSED, Profiling.PENDING):
            continue
        if any(model_matches(model, gpu) for gpu in expected.gpus or ()):
            names.append(name)
    return names


def _example_for(cluster: Cluster, site: Site) -> tuple[str, Row, list[str]] | None:
    """Returns a GPU model, a toolkit and the nodes to use in the profiling example, or None.

    If the cluster has reports, only a toolkit with a proof is chosen.
    """
    expected = profiling_nodes(cluster, site)
    for model in reversed(cluster.sms):
        row = _best_for(cluster, model)
        if row and row.cells[model].nodes:
            return model, row, list(row.cells[model].nodes)
        if row and not cluster.nodes and (model in expected or not expected):
            return model, row, expected.get(model, [])
    return None


def _setup(row: Row, site: Site) -> list[str]:
    use_commands = [shlex.join(["module", "use", tree]) for tree in site.docs.module_use]
    return [*use_commands, load_command(row.toolkit)]


def _own_tmpdir(site: Site) -> list[str]:
    return [f"export TMPDIR={site.docs.tmpdir}", 'mkdir -p "$TMPDIR"']


def _interactive(cluster: Cluster, model: str, names: Sequence[str], site: Site) -> str:
    """Returns the command for an interactive job on one of these nodes.

    --nodelist asks for every node that it names, so the command names only one.
    """
    partition = f" -p {shlex.quote(cluster.settings.partition)}" if cluster.settings.partition else ""
    pattern = site.docs.interactive
    if not names:  # Take out the option that would name a node.
        pattern = re.sub(r" (?:-w |--nodelist )?\S*\{node\}", "", pattern)
    # A site's own command may not take --constraint.
    if pattern == DocsSettings.interactive and _feature_selects(cluster, model, names, site):
        pattern = pattern.replace("--nodelist={node}", f"--constraint={shlex.quote(site.docs.feature)}")
    node = shlex.quote(names[0]) if names else ""
    return _filled(pattern, partition=partition, gres=_gres(cluster, model, 1), node=node)


def _placement(cluster: Cluster, model: str, names: Sequence[str], site: Site) -> str:
    """Returns the line of a batch script that asks for one of these nodes."""
    if _feature_selects(cluster, model, names, site):
        return f"#SBATCH --constraint={shlex.quote(site.docs.feature)}"
    return f"#SBATCH --nodelist={shlex.quote(names[0])}" if names else ""


def _feature_selects(cluster: Cluster, model: str, names: Sequence[str], site: Site) -> bool:
    """Returns whether the site's Slurm feature can be used to ask for one of these nodes.

    One of them must have the feature, and no node with this GPU model may have it wrongly.
    """
    holders = [
        node for node in cluster.profiling if site.docs.feature in node.features and model in node.models
    ]
    return any(node.node in names for node in holders) and not any(node.is_disproved for node in holders)


def _gres(cluster: Cluster, model: str, count: int) -> str:
    return _filled(cluster.settings.gres, model=re.sub(r"[^\w.-]", "_", model), count=str(count))


def _filled(pattern: str, **values: str) -> str:
    """Replaces each {name} that has a value, and leaves other braces as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), pattern)


def _best_for(cluster: Cluster, model: str) -> Row | None:
    """Returns the toolkit to recommend for a GPU model. It prefers a verified one, and then the default."""
    usable = []
    for row in cluster.rows:
        is_compiler = row.toolkit.module and row.toolkit.cuda
        if is_compiler and not row.note and row.cells[model].state in _RECOMMENDED_STATES:
            usable.append(row)
    return max(usable, key=lambda row: (bool(row.cells[model].nodes), row.toolkit.default), default=None)


def _sbatch_directives(cluster: Cluster, model: str, count: int) -> list[str]:
    options = {
        "partition": cluster.settings.partition,
        "account": cluster.settings.account,
        "qos": cluster.settings.qos,
        "nodes": "1",
        "gres": _gres(cluster, model, count),
        "time": "00:10:00",
    }
    return [f"#SBATCH --{name}={value}" for name, value in options.items() if value]


def _gpu_count(cluster: Cluster, model: str) -> int:
    """Returns how many GPUs of this model the site file gives the cluster's nodes, or 1 by default."""
    for name, count in cluster.settings.gpus.items():
        if model_matches(model, name):
            return count
    return 1
