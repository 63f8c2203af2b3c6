"""Drafts a whole cluster's site file from the runs in a store."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.base.text import one_line, some
from modproof.base.versions import natural_key
from modproof.compliance.open_faults.ledger import Ledger
from modproof.compliance.open_faults.run_coverage import RunCoverage
from modproof.compliance.profiling.installed_toolkits import installed_toolkits
from modproof.compliance.site_rules.current_report import belongs_to_site, name_of
from modproof.config.draft import as_site_file, without_empty_values
from modproof.config.inventory import short_model
from modproof.config.site import Site
from modproof.history.runs import History
from modproof.results.causes import Cause
from modproof.results.check_ids import Check
from modproof.results.draining import depends_only_on_the_site_file
from modproof.results.report import Gpu, Toolkit


def draft_cluster(histories: Sequence[History], site: Site, store: Path) -> str:
    """Returns a site file that expects what the nodes had when they were last checked. Raises InputError."""
    ours = [history for history in histories if history.runs and belongs_to_site(history.cluster, site)]
    cluster = _only_cluster(ours, site, store)
    ledgers = {name_of(history): Ledger(history.runs) for history in ours}
    full = _complete_listings(ledgers)
    if not full:
        raise InputError(
            f"no run in {store} saw all the modules; run a full check or sweep with --store first"
        )

    trees = {name: listing.looked_at.modulepath for name, listing in full.items() if listing.listed_trees}
    usual_trees = Counter(trees.values()).most_common(1)[0][0] if trees else ()
    nodes, unsure = _node_settings(ledgers, trees, usual_trees)

    comments = [one_line(f"Drafted from the runs in {store}.")]
    if unsure:
        comments.append(f"Add `gpus` for {nodesets.fold(unsure)}: the last check did not see all their GPUs.")
    return as_site_file(
        comments,
        cluster=cluster,
        modulepath=list(usual_trees),
        module_command=site.module_command,
        user=_usual_user(full.values()),
        store=str(store),
        modules=_common_toolkits([ledgers[name] for name in full]),
        nodes=_grouped_by_settings(nodes),
    )


def _only_cluster(histories: Sequence[History], site: Site, store: Path) -> str | None:
    """Returns the cluster of these nodes, or else the site file's. Raises InputError if there are several."""
    clusters = sorted({history.cluster for history in histories if history.cluster})
    if len(clusters) > 1:
        raise InputError(
            f"{store} holds the clusters {some(clusters)}; name one as `cluster` in a file for --site"
        )
    return clusters[0] if clusters else site.cluster


def _complete_listings(ledgers: Mapping[str, Ledger]) -> dict[str, RunCoverage]:
    """Returns each node's last run that listed the stack, if that run is complete."""
    complete = {}
    for name, ledger in ledgers.items():
        listing = ledger.last_stack_listing
        if listing and listing.report.complete:
            complete[name] = listing
    return complete


def _node_settings(
    ledgers: Mapping[str, Ledger], trees: Mapping[str, tuple[str, ...]], usual_trees: tuple[str, ...]
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Returns each node's settings, and the names of the nodes whose GPUs are not all known."""
    some_are_open = any(map(_counters_were_open, ledgers.values()))
    nodes, unsure = {}, []
    for name, ledger in ledgers.items():
        gpus = _gpus_of(ledger)
        if gpus is None:
            unsure.append(name)
        own_trees = trees.get(name, usual_trees)
        nodes[name] = without_empty_values(
            gpus=gpus,
            profiling=_profiling_policy(ledger, some_are_open),
            modulepath=list(own_trees) if own_trees != usual_trees else None,
        )
    return nodes, unsure


def _usual_user(runs: Iterable[RunCoverage]) -> str | None:
    """Returns the checking user of most runs, apart from root and nobody."""
    users = Counter(coverage.report.user for coverage in runs)
    return next((user for user, _ in users.most_common() if user not in ("root", "nobody")), None)


def _gpus_of(ledger: Ledger) -> dict[str, int] | None:
    """Returns the number of GPUs of each model.

    Returns None if a GPU is missing or its model is unknown, since the draft must not expect that.
    """
    faults = [entry.result for entry in ledger.faults if entry.result.check == Check.GPUS]
    is_missing_one = any(
        fault.cause == Cause.GPU_MISSING and not depends_only_on_the_site_file(fault) for fault in faults
    )
    if ledger.last_gpu_count is None or is_missing_one:
        return None
    models = [gpu.model for gpu in ledger.last_gpu_count.report.gpus]
    return None if Gpu.UNKNOWN_MODEL in models else dict(Counter(map(short_model, models)))


def _counters_were_open(ledger: Ledger) -> bool | None:
    """Returns whether the counters were open in the last run that found out. None if no run did."""
    settings_seen = [coverage.counters_are_open for coverage in reversed(ledger.coverages)]
    return next((is_open for is_open in settings_seen if is_open is not None), None)


def _profiling_policy(ledger: Ledger, some_are_open: bool) -> str | None:
    """Returns the node's value for `profiling`, or None if no run found out about the counters.

    If the counters are closed on all nodes, that is more often a mistake than a policy, so they get `open`.
    """
    is_open = _counters_were_open(ledger)
    if is_open is None:
        return None
    return "pending" if some_are_open and not is_open else "open"


def _common_toolkits(ledgers: Sequence[Ledger]) -> dict[str, Any]:
    """Returns the entries of `modules` for the toolkits that every node has.

    A module in the site file must exist on every node, with the given root and ncu. So an entry has those two
    keys only if all nodes agree on them.
    """
    installs: dict[str, list[Toolkit]] = defaultdict(list)
    node_counts: Counter[str] = Counter()
    for ledger in ledgers:
        toolkits = installed_toolkits(ledger, None)
        node_counts.update({toolkit.module for toolkit in toolkits if not toolkit.hidden})
        for toolkit in toolkits:
            installs[toolkit.module].append(toolkit)
    modules = {}
    for name in sorted(node_counts, key=natural_key):
        if node_counts[name] == len(ledgers):
            roots, versions = {each.root for each in installs[name]}, {each.ncu for each in installs[name]}
            modules[name] = without_empty_values(
                root=roots.pop() if len(roots) == 1 else None,
                ncu=versions.pop() if len(versions) == 1 else None,
            )
    return modules


def _grouped_by_settings(nodes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Returns one entry for each node set whose nodes have the same settings."""
    alike = defaultdict(list)
    for name, settings in nodes.items():
        alike[repr(settings)].append(name)
    return {nodesets.fold(names): nodes[names[0]] for names in alike.values()}
