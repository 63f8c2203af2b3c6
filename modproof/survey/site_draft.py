"""Drafts a site file from the survey of one node."""

from __future__ import annotations

from collections import Counter
from typing import Any

from modproof.base.errors import InputError
from modproof.config.draft import as_site_file, without_empty_values
from modproof.config.inventory import short_model
from modproof.observe.nvidia.counters import Counters
from modproof.survey.survey import Survey


def draft_site(survey: Survey) -> str:
    """Returns the text of a site file that expects what this node has now. Nothing runs on a GPU."""
    plan, session = survey.plan, survey.session
    unusable = {gap.folder for gap in survey.stack.gaps}
    trees = [folder for folder in session.modulepath if folder.startswith("/") and folder not in unusable]
    draft = as_site_file(
        [f"Drafted from {plan.node}. Widen the node's name to a set, or use init --store."],
        cluster=plan.site.cluster,
        modulepath=trees,
        module_command=session.command[-1] if session.command else None,
        user=plan.options.user or plan.site.user,
        modules=_modules(survey),
        nodes={plan.node: _node(survey)},
    )
    # Facts are gathered on demand, so only now is it known whether the survey was interrupted.
    problem = survey.session_failure.message if survey.session_failure else session.problem
    problem = survey.context.pool.budget.stop_reason() or problem
    if problem:
        raise InputError(f"cannot draft a site file: {problem}")
    return draft


def _modules(survey: Survey) -> dict[str, Any]:
    """Returns the draft's `modules` section, with an entry for each visible toolkit."""
    modules = {}
    for toolkit in survey.toolkits:
        module = toolkit.module
        if module.hidden:
            continue
        # In a hierarchy, one name can have a different install under each parent.
        has_one_install = len(survey.stack.named(module.name)) == 1
        root = module.loaded.root if module.loaded else None
        ncu = toolkit.seen_ncu.version if toolkit.usable_ncu else None
        modules[module.name] = without_empty_values(root=root, ncu=ncu) if has_one_install else {}
    return modules


def _node(survey: Survey) -> dict[str, Any]:
    """Returns this node's entry for the draft's `nodes` section."""
    gpus = Counter(short_model(gpu.model) for gpu in survey.gpus.all if gpu.model)
    counters = survey.gpus.counters
    has_driver = isinstance(counters, Counters) and counters.open_now is not None
    # Closed counters are more often an oversight than a policy, so the draft never says `closed`.
    return without_empty_values(gpus=dict(gpus), profiling="open" if has_driver else None)
