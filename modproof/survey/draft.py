"""Drafts a site file from what a node shows."""

from __future__ import annotations

from collections import Counter
from typing import Any

import yaml

from modproof.base.errors import InputError
from modproof.config.inventory import short_model
from modproof.observe.nvidia.counters import Counters
from modproof.survey.survey import Survey


def draft_site(survey: Survey) -> str:
    plan, session = survey.plan, survey.session
    if (
        problem := survey.context.pool.budget.why_over()
        or (survey.unopened and survey.unopened.message)
        or session.problem
    ):
        raise InputError(f"cannot draft a site file: {problem}")
    gaps = {gap.folder for gap in survey.stack.gaps}
    places = Counter(kit.entry.name for kit in survey.kits)
    modules = {
        kit.entry.name: _present(
            root=kit.entry.loaded.root if kit.entry.loaded and places[kit.entry.name] == 1 else None,
            ncu=kit.seen_ncu.version if kit.sound_ncu and places[kit.entry.name] == 1 else None,
        )
        for kit in survey.kits
        if not kit.entry.hidden
    }
    counters = survey.gpus.counters
    # Closed counters are more often an oversight than a policy, so the draft never excuses them.
    has_driver = isinstance(counters, Counters) and counters.open_now is not None
    gpus = Counter(short_model(card.model) for card in survey.gpus.cards if card.model)
    draft = _present(
        cluster=plan.site.cluster,
        modulepath=[folder for folder in session.modulepath if folder not in gaps and folder.startswith("/")],
        module_command=session.command[-1],
        user=plan.options.user or plan.site.user,
        modules=modules,
        nodes={plan.node: _present(gpus=dict(gpus), profiling="open" if has_driver else None)},
    )
    heading = f"# Drafted from {plan.node}. Widen the node's name to a set, such as ra8-[1-4].\n"
    return heading + yaml.safe_dump(draft, sort_keys=False, default_flow_style=None, width=200)


def _present(**values: Any) -> dict[str, Any]:
    return {name: str(value) if isinstance(value, str) else value for name, value in values.items() if value}
