"""Logs in with each of the site's shells, and loads the default CUDA there."""

from __future__ import annotations

import os
from functools import partial

from modproof.observe.modules.login import Login, try_login
from modproof.observe.modules.login_state import bare_environment
from modproof.survey.context import Context
from modproof.survey.gpus.toolkit_facts import ToolkitFacts
from modproof.system.workers import Unknown


def try_logins(context: Context, default_cuda: ToolkitFacts | None) -> dict[str, Login | Unknown]:
    """Logs in with each shell, and returns the results by the shell's name."""
    plan, session = context.plan, context.session
    if not session.command:
        return {}
    # If the admin named the trees, a login may not have them. Users add them with `module use`.
    trees_were_named = plan.modulepath or os.environ.get("MODULEPATH") or context.preview.root
    names = []
    if default_cuda and default_cuda.module.loaded:
        names = [*default_cuda.module.working_order[:-1], default_cuda.module.package]
    log_in = partial(
        try_login,
        env=bare_environment(plan, session.scratch),
        use=session.modulepath if trees_were_named and names else [],
        load=names,
        timeout=session.timeout,
    )
    jobs = {shell.value: context.job(Login, partial(log_in, shell.value)) for shell in plan.site.login_shells}
    return context.run_by_key("logging in", jobs)
