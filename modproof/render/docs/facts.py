"""The version table's facts. Supported, allowed and measured are three things, and stay apart."""

from __future__ import annotations

import dataclasses
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from modproof.base import nodesets
from modproof.base.versions import natural_key
from modproof.compliance.standing import Overview
from modproof.config import inventory
from modproof.config.docs import ClusterDocs
from modproof.config.inventory import short_model
from modproof.config.site import Site
from modproof.config.support import Abilities, Objection, objection
from modproof.results.model import NodeReport, Result, Status, Toolkit

_USABLE = ("load", "paths", "programs", "nvcc", "ncu")
_FAULTY = (Status.FAIL, Status.WAIVED)


@dataclass(frozen=True)
class Cell:
    state: str  # verified, supported, untested, not-allowed, unsupported, closed, fails or broken.
    text: str
    since: str | None = None
    nodes: tuple[str, ...] = ()  # Where it is verified.


@dataclass(frozen=True)
class Row:
    toolkit: Toolkit
    broken: bool
    note: str | None
    cells: dict[str, Cell]


@dataclass
class Cluster:
    name: str | None
    settings: ClusterDocs
    nodes: list[NodeReport] = field(default_factory=list)
    sms: dict[str, int | None] = field(default_factory=dict)  # By GPU model.
    rows: list[Row] = field(default_factory=list)


def clusters_of(overview: Overview, site: Site) -> list[Cluster]:
    """Those that reported, and those that the site file describes."""
    described = {name.lower(): Cluster(name, settings) for name, settings in site.docs.clusters.items()}
    for node in overview.report.nodes:
        name = (
            node.cluster
            or site.cluster
            or (next(iter(site.docs.clusters)) if len(described) == 1 and site.docs.clusters else None)
        )
        cluster = described.setdefault((name or "").lower(), Cluster(name, ClusterDocs()))
        if node.toolkits or node.gpus:
            cluster.nodes.append(node)
    clusters = list(described.values()) or [Cluster(site.cluster, ClusterDocs())]
    for cluster in clusters:
        ours = len(clusters) == 1 or (cluster.name or "").lower() == (site.cluster or "").lower()
        cluster.sms = _models(cluster, site, ours)
        cluster.rows = (
            _measured_rows(cluster, overview, site) if cluster.nodes else _inventory_rows(cluster, site, ours)
        )
        cluster.rows.sort(
            key=lambda row: (natural_key(row.toolkit.module or row.toolkit.cuda or ""), row.toolkit.parents),
            reverse=True,
        )
    return clusters


def _models(cluster: Cluster, site: Site, ours: bool) -> dict[str, int | None]:
    sms = {
        short_model(gpu.model): inventory.sm_of(gpu.compute_capability)
        for node in cluster.nodes
        for gpu in node.gpus
        if gpu.compute_capability
    }
    named = [
        *cluster.settings.gpus,
        *(model for each in site.nodes.values() for model in each.gpus or () if ours),
    ]
    for model in named:
        if not any(inventory.model_matches(short_model(model), each) for each in sms):
            sms[short_model(model)] = inventory.sm_of_model(model)
    if not sms and not cluster.nodes:
        sms = {
            name.title(): each.sm[0] for name, each in inventory.architectures().items() if each.sm[0] >= 70
        }
    return dict(sorted(sms.items(), key=lambda item: (item[1] or 0, item[0])))


def _inventory_rows(cluster: Cluster, site: Site, ours: bool) -> list[Row]:
    toolkits = []
    for name in cluster.settings.modules or (site.required_modules() if ours else ()):
        settings, major = site.module(name), re.fullmatch(r"(?i)cuda/([0-9]{1,2})", name)
        cuda = settings.cuda or inventory.cuda_in_name(name) or (major[1] if major else None)
        if cuda or settings.ncu:
            given = settings.ncu_path
            path = given and (
                given if os.path.basename(given) in ("ncu", "nv-nsight-cu-cli") else f"{given}/ncu"
            )
            ncu = settings.ncu or _shipped_ncu(cuda or "")
            ui = path and f"{os.path.dirname(path)}/ncu-ui"
            toolkits.append(
                Toolkit(name, settings.root, cuda, ncu, ncu_path=path, ncu_on_path=not path, ncu_ui=ui)
            )
    toolkits = toolkits or [Toolkit("", cuda=name, ncu=_shipped_ncu(name)) for name in inventory.releases()]
    return [
        Row(
            each,
            False,
            site.module(each.module).known_bad,
            {model: _unmeasured(each, sm, site) for model, sm in cluster.sms.items()},
        )
        for each in toolkits
    ]


def _shipped_ncu(cuda: str) -> str | None:
    """As far as all the releases that it may mean agree."""
    versions = [(each.ncu or "").split(".")[:3] for each in inventory.releases_matching(cuda).values()]
    common = [each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*versions))]
    return ".".join(common) if len(common) > 1 else None


def _measured_rows(cluster: Cluster, overview: Overview, site: Site) -> list[Row]:
    seen: dict[tuple[str, tuple[str, ...]], list[tuple[NodeReport, Toolkit]]] = defaultdict(list)
    profiles: dict[object, list[tuple[NodeReport, Result]]] = defaultdict(list)
    for node in cluster.nodes:
        models = {index: short_model(model) for index, model in node.gpu_models.items()}
        for toolkit in (each for each in node.toolkits if not each.hidden):
            seen[toolkit.module, toolkit.parents].append((node, toolkit))
        for result in node.own:
            if result.check == "profile" and result.gpu in models:
                profiles[result.module, result.parents, models[result.gpu]].append((node, result))
    rows = []
    for key, sightings in seen.items():
        working = [toolkit for node, toolkit in sightings if not _is_broken(node, toolkit)]
        tally = Counter(working or [toolkit for _, toolkit in sightings])
        usual = max(tally, key=lambda each: (bool(each.ncu), tally[each], repr(each)))
        usual = dataclasses.replace(usual, cuda=usual.cuda or inventory.cuda_in_name(usual.module))
        cells = {
            model: _measured(usual, sm, profiles[(*key, model)], overview, site)
            if working
            else Cell("broken", "broken")
            for model, sm in cluster.sms.items()
        }
        rows.append(Row(usual, not working, site.module(usual.module).known_bad, cells))
    return rows


def _is_broken(node: NodeReport, toolkit: Toolkit) -> bool:
    own = [
        each
        for each in node.stack.notable
        if (each.module, each.parents) == (toolkit.module, toolkit.parents) and each.check in _USABLE
    ]
    return any(_is_fault(node, each) for each in own)


def _is_fault(node: NodeReport, result: Result) -> bool:
    """Not having found out is none."""
    if result.status is Status.BLOCKED:
        return any(each.key == result.blocked_by and each.status in _FAULTY for each in node.notable)
    return result.status in _FAULTY


def _unmeasured(toolkit: Toolkit, sm: int | None, site: Site) -> Cell:
    if found := objection(Abilities(toolkit.cuda, toolkit.ncu), sm, site.rules):
        return _refused(found)
    known = sm and (inventory.releases_matching(toolkit.cuda or "") or inventory.series_of(toolkit.ncu or ""))
    return Cell("supported", "supported, not tested") if known else Cell("untested", "not tested")


def _refused(found: Objection) -> Cell:
    if found.cause == "rule-forbids":
        return Cell("not-allowed", f"not allowed here, needs {found.reason.rpartition(' needs ')[2]}")
    if found.cause == "counters-closed-by-policy":
        return Cell("closed", "closed by site policy")
    return Cell(
        "unsupported",
        "not supported"
        + {"driver-too-old": " by the driver", "ncu-missing": ": no ncu"}.get(found.cause, ""),
    )


def _measured(
    toolkit: Toolkit,
    sm: int | None,
    results: Sequence[tuple[NodeReport, Result]],
    overview: Overview,
    site: Site,
) -> Cell:
    expected = _unmeasured(toolkit, sm, site)
    if expected.state == "not-allowed" and site.text:
        return expected
    failing = {node.node for node, each in results if _is_fault(node, each)}
    passing = [
        (node, each) for node, each in results if each.status is Status.PASS and node.node not in failing
    ]
    if forbidden := [
        each for _, each in passing if str(each.evidence.get("unsupported")).startswith("site rule")
    ]:
        return _refused(Objection("rule-forbids", forbidden[0].evidence["unsupported"]))
    if passing:
        since = min(overview.began([node], each) or node.started for node, each in passing)[:10]
        but = f", but not on {nodesets.fold(failing)}" if failing else ""
        return Cell(
            "verified",
            f"verified since {since}{but}",
            since,
            tuple(sorted({node.node for node, _ in passing}, key=natural_key)),
        )
    if failing:
        return Cell(
            "fails",
            f"does not work ({min(each.cause or '' for node, each in results if _is_fault(node, each))})",
        )
    refusals = (
        "rule-forbids",
        "architecture-unsupported",
        "driver-too-old",
        "ncu-missing",
        "counters-closed-by-policy",
    )
    reasons = sorted(
        (refusals.index(each.cause), each.cause, each.message)
        for _, each in results
        if each.cause and each.cause in refusals
    )
    return _refused(Objection(*reasons[0][1:])) if reasons else expected
