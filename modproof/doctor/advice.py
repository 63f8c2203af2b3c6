"""Commands that `doctor` suggests: how to load another module, or how to get to another node."""

from __future__ import annotations

import shlex
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from modproof.base import clock, nodesets
from modproof.base.errors import InputError
from modproof.compliance.open_faults.histories import read_histories
from modproof.compliance.profiling.where_ncu_works import profiling_by_node
from modproof.compliance.site_rules.current_report import belongs_to_site
from modproof.config.site import Site
from modproof.history.store import Store
from modproof.schedulers import slurm
from modproof.survey.gpus.probes import objection_to
from modproof.survey.survey import Survey
from modproof.system.workers import Unknown


def modules_to_load(node: Survey) -> tuple[str, ...]:
    """Returns what to load for a toolkit whose ncu suits this GPU and driver, with the toolkit last.

    It is empty if the site has no such toolkit.
    """
    for toolkit in node.toolkits:
        if not any(objection_to(toolkit, gpu, node.gpus, node.plan) for gpu in node.gpus.usable):
            return toolkit.module.working_order
    return ()


def nodes_where_ncu_works(node: Survey, store: Path | None) -> str:
    """Returns the other nodes where ncu works, as a node set. It is empty if the store cannot be read."""
    if store is None:
        return ""
    found = node.context.one(str, partial(_profiling_nodes, store, node.plan.site, node.plan.node))
    return "" if isinstance(found, Unknown) else found


def command_to_reach_a_gpu(node: Survey, good_nodes: str) -> str:
    """Returns the command that gives a shell on a GPU node."""
    partition = node.context.one(str, partial(_gpu_partition, good_nodes))
    if isinstance(partition, str) and partition:
        return f"srun --partition={shlex.quote(partition)} --gres=gpu:1 --pty bash"
    listed = [nodes for nodes, settings in node.plan.site.nodes.items() if settings.gpus]
    for nodes in filter(None, [good_nodes, *listed]):
        if names := nodesets.expand(nodes):
            return f"ssh {names[0]}"
    return "srun --gres=gpu:1 --pty bash"


def command_to_reach_ncu(node: Survey, good_nodes: str) -> str:
    """Returns the command that gives a shell on one of the nodes where ncu works."""
    if not good_nodes:
        return "ask the admins on which nodes you may profile"
    first = shlex.quote(nodesets.expand(good_nodes)[0])
    partition = node.context.one(str, partial(_gpu_partition, first))
    if isinstance(partition, str) and partition:
        return f"srun --partition={shlex.quote(partition)} --gres=gpu:1 --nodelist={first} --pty bash"
    return f"ssh {first}"


def _profiling_nodes(store: Path, site: Site, this_node: str) -> str:
    max_age = timedelta(hours=site.report.max_age_hours)
    nodes = profiling_by_node(read_histories(Store(store, site)), site, clock.now(), max_age).values()
    ours = [node for node in nodes if belongs_to_site(node.cluster, site)]
    return nodesets.fold(node.node for node in ours if node.works and node.node != this_node)


def _gpu_partition(good_nodes: str) -> str:
    """Returns a Slurm partition with GPUs, if possible that of one of `good_nodes`. Otherwise returns ""."""
    with suppress(InputError):
        with_gpus = [node for node in slurm.read_nodes().values() if node.gres.count and node.partitions]
        good = nodesets.expand(good_nodes) if good_nodes else ()
        with_gpus.sort(key=lambda node: (node.name not in good, node.out_of_service))
        return with_gpus[0].partitions[0] if with_gpus else ""
    return ""
