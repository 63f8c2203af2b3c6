"""The notes below the version table."""

from __future__ import annotations

from collections.abc import Iterator

from modproof.base import nodesets
from modproof.config import inventory
from modproof.config.inventory import Rule
from modproof.config.site import Site
from modproof.render.docs.blocks import Block, code, paragraph
from modproof.render.docs.facts import Cluster


def rule_notes(cluster: Cluster, site: Site) -> Iterator[Block]:
    """Yields a sentence for each site rule that applies to a GPU of the cluster."""
    for name, rule in inventory.rules(site.rules).items():
        architecture = rule.architecture_named(name)
        models = [model for model, sm in cluster.sms.items() if inventory.architecture_of(sm) == architecture]
        if not (models and (rule.min_cuda or rule.max_cuda)):
            continue
        named = [model for model in models if model.lower() != architecture]
        gpus = f"{architecture.title()} GPUs" + (f" ({', '.join(named)})" if named else "")
        yield paragraph(f"To profile on {gpus}, use CUDA {_allowed_versions(rule)}.")


def mig_notes(cluster: Cluster) -> Iterator[Block]:
    """Yields a note with the option that ncu needs on MIG, if the cluster has such nodes.

    ncu fails there with its default options, and modproof's own profile does not show that.
    """
    if names := [node.node for node in cluster.nodes if any(gpu.mig for gpu in node.gpus)]:
        yield paragraph(
            "ncu cannot lock the clocks of a MIG instance, so pass",
            code("--clock-control none"),
            "on",
            code(nodesets.fold(names)),
        )


def _allowed_versions(rule: Rule) -> str:
    if rule.min_cuda and rule.max_cuda:
        return f"{rule.min_cuda} to {rule.max_cuda}"
    return f"{rule.min_cuda} or later" if rule.min_cuda else f"{rule.max_cuda} or older"
