"""The version table's clusters, rows and columns, from reports or else from the inventory."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from modproof.base import clock
from modproof.base.versions import natural_key
from modproof.compliance.profiling.where_ncu_works import NodeProfiling
from modproof.compliance.summary.module_table import ModuleRow, module_table
from modproof.compliance.summary.overview import Overview
from modproof.config import inventory
from modproof.config.docs import ClusterDocs
from modproof.config.inventory import short_model
from modproof.config.site import Site
from modproof.render.docs.cells import BROKEN, Cell, Profile, is_failure, measured_cell, predicted_cell
from modproof.results.causes import UNUSABLE_MODULEFILE
from modproof.results.check_ids import TOOLKIT_BASICS, Check
from modproof.results.module_id import ModuleId
from modproof.results.report import NodeReport, Toolkit

_OLDEST_SM_SHOWN = 70  # With no GPU named anywhere, the columns are the architectures that ncu can profile.


@dataclass(frozen=True)
class Row:
    """One toolkit, with a cell for each GPU model."""

    toolkit: Toolkit
    broken: bool
    note: str | None
    cells: dict[str, Cell]


@dataclass(frozen=True)
class Cluster:
    """One cluster's table. `nodes` may hold one node several times, once for each of its runs."""

    name: str | None
    settings: ClusterDocs
    nodes: list[NodeReport] = field(default_factory=list)
    sms: dict[str, int | None] = field(default_factory=dict)  # The sm of each GPU model, such as 90.
    rows: list[Row] = field(default_factory=list)
    catalogue: list[ModuleRow] = field(default_factory=list)  # Its visible modules, if they were asked for.
    stale_since: str = ""  # The day when those modules were last checked, if that is too long ago.
    profiling: list[NodeProfiling] = field(default_factory=list)  # Whether ncu works, once for each node.


def clusters_of(overview: Overview, site: Site) -> list[Cluster]:
    """Returns the clusters that have reports and those that the site file describes, with their tables."""
    bare_clusters = _bare_clusters(overview, site)
    clusters = []
    for cluster in bare_clusters:
        # The site file's `nodes` and `modules` are about one cluster only.
        is_site_cluster = (
            len(bare_clusters) == 1 or (cluster.name or "").lower() == (site.cluster or "").lower()
        )
        cluster = replace(cluster, sms=_gpu_models(cluster, site, is_site_cluster))
        if cluster.nodes:
            rows = _measured_rows(cluster, overview, site)
        else:
            rows = _inventory_rows(cluster, site, is_site_cluster)
        clusters.append(replace(cluster, rows=sorted(rows, key=_row_order, reverse=True)))
    return clusters


def with_catalogues(clusters: Sequence[Cluster], nodes: Sequence[NodeReport], site: Site) -> list[Cluster]:
    """Returns the clusters, each with the modules that its users can see."""
    filled = []
    for cluster in clusters:
        name = (cluster.name or "").lower()
        ours = [node for node in nodes if (_cluster_of(node, site) or "").lower() == name]
        rows = [row for row in module_table(ours) if _is_visible(row)]
        latest = max((node.started for node in ours), default="")
        is_stale = latest < clock.stamp(clock.now() - timedelta(hours=site.report.max_age_hours))
        filled.append(replace(cluster, catalogue=rows, stale_since=latest[:10] if is_stale else ""))
    return filled


def _is_visible(row: ModuleRow) -> bool:
    """Returns whether users see the module. They do not if it is hidden or its modulefile is unusable."""
    for cause in UNUSABLE_MODULEFILE:
        if cause in row.problems and not row.problems[cause].blocked_by:
            return False
    return not row.record.hidden


def _cluster_of(node: NodeReport | NodeProfiling, site: Site) -> str | None:
    only_name = next(iter(site.docs.clusters)) if len(site.docs.clusters) == 1 else None
    return node.cluster or site.cluster or only_name


def _bare_clusters(overview: Overview, site: Site) -> list[Cluster]:
    """Returns each cluster with its nodes, but without its table."""
    clusters = {name.lower(): Cluster(name, settings) for name, settings in site.docs.clusters.items()}
    nodes = defaultdict(list)
    for node in overview.report.nodes:
        name = _cluster_of(node, site)
        clusters.setdefault((name or "").lower(), Cluster(name, ClusterDocs()))
        nodes[(name or "").lower()].append(node)
    for key, reported in nodes.items():
        # If no node has a toolkit or a GPU, keep them all, so that the cluster still counts as measured.
        clusters[key].nodes.extend([node for node in reported if node.toolkits or node.gpus] or reported)
    for profiling in overview.profiling_by_node().values():
        if cluster := clusters.get((_cluster_of(profiling, site) or "").lower()):
            cluster.profiling.append(profiling)
    return list(clusters.values()) or [Cluster(site.cluster, ClusterDocs())]


def _row_order(row: Row) -> tuple[object, ...]:
    return natural_key(row.toolkit.module or row.toolkit.cuda or ""), row.toolkit.parents


def _gpu_models(cluster: Cluster, site: Site, is_site_cluster: bool) -> dict[str, int | None]:
    """Returns the sm of each GPU model that a run saw or the site file names, the oldest model first."""
    sms: dict[str, int | None] = {}
    for node in cluster.nodes:
        for gpu in node.gpus:
            if gpu.compute_capability:
                sms[short_model(gpu.model)] = inventory.sm_of(gpu.compute_capability)
    for model in _named_models(cluster, site, is_site_cluster):
        if not any(inventory.model_matches(short_model(model), seen) for seen in sms):
            sms[short_model(model)] = inventory.sm_of_model(model)
    if not sms and not cluster.nodes:
        sms = _architectures_that_ncu_profiles()
    return dict(sorted(sms.items(), key=lambda item: (item[1] or 0, item[0])))


def _named_models(cluster: Cluster, site: Site, is_site_cluster: bool) -> list[str]:
    """Returns the GPU models that the site file or a proof names for this cluster."""
    models = list(cluster.settings.gpus)
    for node in cluster.profiling:
        models += [proof.model for proof in node.proofs]
    if is_site_cluster:
        for settings in site.nodes.values():
            models += settings.gpus or ()
    return models


def _architectures_that_ncu_profiles() -> dict[str, int | None]:
    """Returns the first sm of each architecture that ncu can profile, by the architecture's name."""
    return {
        name.title(): architecture.sm[0]
        for name, architecture in inventory.architectures().items()
        if architecture.sm[0] >= _OLDEST_SM_SHOWN
    }


def _inventory_rows(cluster: Cluster, site: Site, is_site_cluster: bool) -> list[Row]:
    """Returns a row for each toolkit that the site file names, or else for each CUDA release."""
    names = cluster.settings.modules or (site.required_modules() if is_site_cluster else ())
    toolkits = [toolkit for name in names if (toolkit := _described_toolkit(name, site))]
    if not toolkits:
        toolkits = [Toolkit("", cuda=cuda, ncu=_shipped_ncu(cuda)) for cuda in inventory.releases()]
    rows = []
    for toolkit in toolkits:
        cells = {model: predicted_cell(toolkit, sm, site) for model, sm in cluster.sms.items()}
        rows.append(Row(toolkit, False, site.module(toolkit.module).known_bad, cells))
    return rows


def _described_toolkit(name: str, site: Site) -> Toolkit | None:
    """Returns the toolkit that a module's name and the site file describe, or None if it is no toolkit."""
    settings = site.module(name)
    major_only = re.fullmatch(r"(?i)cuda/([0-9]{1,2})", name)
    cuda = settings.cuda or inventory.cuda_in_name(name) or (major_only[1] if major_only else None)
    if not (cuda or settings.ncu):
        return None
    toolkit = Toolkit(name, settings.root, cuda, settings.ncu or _shipped_ncu(cuda or ""), ncu_on_path=True)
    if not settings.ncu_path:
        return toolkit
    names_the_program = os.path.basename(settings.ncu_path) in ("ncu", "nv-nsight-cu-cli")
    path = settings.ncu_path if names_the_program else f"{settings.ncu_path}/ncu"
    return replace(toolkit, ncu_path=path, ncu_on_path=False, ncu_ui=f"{os.path.dirname(path)}/ncu-ui")


def _shipped_ncu(cuda: str) -> str | None:
    """Returns the version of ncu that comes with this CUDA version, or None if it is not known.

    A version such as `12.6` may mean several releases. Only the parts of ncu's version that are equal in
    all of them are returned.
    """
    versions = [(release.ncu or "").split(".")[:3] for release in inventory.releases_matching(cuda).values()]
    common = []
    for parts in zip(*versions):
        if len(set(parts)) > 1:
            break
        common.append(parts[0])
    return ".".join(common) if len(common) > 1 else None


def _measured_rows(cluster: Cluster, overview: Overview, site: Site) -> list[Row]:
    """Returns a row for each visible toolkit that a node of the cluster has."""
    seen_on: dict[ModuleId, list[tuple[NodeReport, Toolkit]]] = defaultdict(list)
    profiles: dict[tuple[ModuleId, str], list[Profile]] = defaultdict(list)
    for node in cluster.nodes:
        for toolkit in node.toolkits:
            if not toolkit.hidden:
                seen_on[toolkit.module_id].append((node, toolkit))
        models = {index: short_model(model) for index, model in node.gpu_models.items()}
        for result in node.own:
            if result.check == Check.PROFILE and result.gpu in models:
                profiles[result.module_id, models[result.gpu]].append(Profile(node, result))
    rows = []
    for module_id, seen in seen_on.items():
        working = [toolkit for node, toolkit in seen if not _is_broken(node, toolkit)]
        toolkit = _most_usual(working or [toolkit for _, toolkit in seen])
        cells = {}
        for model, sm in cluster.sms.items():
            if working:
                cells[model] = measured_cell(
                    toolkit, model, sm, profiles[module_id, model], cluster.profiling, overview, site
                )
            else:
                cells[model] = BROKEN
        rows.append(Row(toolkit, not working, site.module(toolkit.module).known_bad, cells))
    return rows


def _most_usual(toolkits: Sequence[Toolkit]) -> Toolkit:
    """Returns the toolkit as most nodes saw it, preferring nodes where its ncu gave a version."""
    tally = Counter(toolkits)
    usual = max(tally, key=lambda toolkit: (bool(toolkit.ncu), tally[toolkit], repr(toolkit)))
    return replace(usual, cuda=usual.cuda or inventory.cuda_in_name(usual.module))


def _is_broken(node: NodeReport, toolkit: Toolkit) -> bool:
    for problem in node.stack.notable:
        is_this_toolkit = problem.module_id == toolkit.module_id
        if is_this_toolkit and problem.check in TOOLKIT_BASICS and is_failure(node, problem):
            return True
    return False
