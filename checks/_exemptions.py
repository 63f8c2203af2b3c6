"""Rules for the modules that, according to the site file, need not work for every user."""

from __future__ import annotations

from modproof.config.plan import Plan
from modproof.engine.outcome import not_applicable
from modproof.results.causes import Cause
from modproof.survey.modules.module_facts import ModuleFacts


def exempt_if_for_another_group(module: ModuleFacts, plan: Plan) -> None:
    """Ends the check if the module is restricted to a group that the checking user is not in."""
    groups = [module.settings.group]
    if module.file.is_folder_placeholder:
        # We cannot list the modules in this folder, so the settings of any version count.
        for name, settings in plan.site.modules.items():
            if name.startswith(f"{module.package}/"):
                groups.append(settings.group)
    for group in groups:
        if group and not plan.account.is_in(group):
            not_applicable(Cause.GROUP_RESTRICTED, f"only for the group {group}")


def may_be_exempt(module: ModuleFacts) -> bool:
    """Returns whether the site file says that the module may not work for every user."""
    return bool(module.settings.refuses or module.settings.group or module.why_skipped)
