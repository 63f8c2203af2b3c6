"""What a site file declares to be no fault."""

from __future__ import annotations

from modproof.config.plan import Plan
from modproof.engine.outcome import not_applicable
from modproof.survey.module_facts import ModuleFacts


def excuse_group(entry: ModuleFacts, plan: Plan) -> None:
    """Ends the check if the module is for a group that the checking user is not in."""
    groups = [entry.settings.group]
    if entry.name.endswith("/*"):  # A closed folder, whose modules cannot be seen.
        groups += [each.group for name, each in plan.site.modules.items() if name.startswith(entry.name[:-1])]
    for group in filter(None, groups):
        if not plan.account.is_in(group):
            not_applicable("group-restricted", f"only for the group {group}")
