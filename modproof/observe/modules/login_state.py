"""Finds what a user's bash has after a login: its variables, functions and aliases."""

from __future__ import annotations

import re

from modproof.base.files import contents
from modproof.config.plan import Plan
from modproof.config.values import Shell
from modproof.observe.modules.shell import REPORT, ShellState, reported_state
from modproof.observe.search_path import SYSTEM_PATH
from modproof.system import process
from modproof.system.scratch import Scratch

_FILES_OF_PAM = ("/etc/environment", "/etc/default/locale")
_PAM_SETTING = re.compile(r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)=["']?([^\n\0]*?)["']?[ \t\r]*$""")
# In seconds. The `login` check waits longer, and reports a login that hangs.
_LONGEST_INTERACTIVE_LOGIN = 10.0


def bare_environment(plan: Plan, scratch: Scratch) -> dict[str, str]:
    """Returns the environment that sshd and PAM give a login shell, with the site file's variables."""
    env = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"}
    for path in _FILES_OF_PAM:
        env.update(_PAM_SETTING.findall(contents(path)))
    user = plan.account.name
    env.update(HOME=scratch.home, USER=user, LOGNAME=user, SHELL="/bin/bash", TERM="xterm", MODPROOF="1")
    for name, value in plan.site.environment.items():
        env[str(name)] = value
    return env


def login_states(plan: Plan, scratch: Scratch) -> tuple[ShellState, ShellState]:
    """Returns two shell states: a user's at the prompt, and that of a job script with `#!/bin/bash -l`."""
    bare, timeout = {**bare_environment(plan, scratch), "HOME": scratch.home}, plan.options.timeout
    job = _state_after("-lc", bare, timeout) or ShellState(bare)
    if Shell.BASH not in plan.site.login_shells:
        return job, job
    return _state_after("-lic", bare, min(timeout, _LONGEST_INTERACTIVE_LOGIN)) or job, job


def _state_after(options: str, bare: dict[str, str], timeout: float) -> ShellState | None:
    login = process.run(["/bin/bash", options, REPORT], env=bare, timeout=timeout, cwd=bare["HOME"])
    state = reported_state(login)
    return ShellState({**bare, **state.env}, state.definitions) if state else None
