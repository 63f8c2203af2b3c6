"""Gets this node's GPUs and features from Slurm."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from modproof.config.plan import Plan
from modproof.schedulers import slurm
from modproof.schedulers.slurm_nodes import Gres, parse_features
from modproof.survey.context import Context
from modproof.system.workers import Unknown

_MAX_WAIT = 15.0  # The controller is slowest when all nodes boot at once.


@dataclass(frozen=True)
class InSlurm:
    """The node's GPUs and active features in Slurm. Both are None if the node is not in a Slurm cluster."""

    gres: Gres | None = None
    features: tuple[str, ...] | None = None
    found_no_cluster: bool = False  # Slurm's commands are installed, but found no configuration.


def survey_slurm(context: Context) -> InSlurm | Unknown:
    """Asks Slurm's controller about this node, unless the sweep has already asked for all nodes."""
    options = context.plan.options
    if options.slurm_gpus is not None:
        return InSlurm(options.slurm_gpus, options.slurm_features)
    return context.privileged(InSlurm, partial(_ask_controller, context.plan))


def _ask_controller(plan: Plan) -> InSlurm:
    try:
        fields = slurm.describe_this_node(plan.node, min(plan.options.timeout, _MAX_WAIT))
    except slurm.NoCluster:
        return InSlurm(found_no_cluster=True)
    if fields is None:
        return InSlurm()
    return InSlurm(Gres.parse(fields.get("Gres", "")), parse_features(fields.get("ActiveFeatures", "")))
