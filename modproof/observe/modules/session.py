"""Finds the site's module system, and the clean state that every load starts from."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modproof.base.text import one_line
from modproof.config.plan import Plan
from modproof.observe.modules import shell
from modproof.observe.search_path import SYSTEM_PATH, folders
from modproof.system import process
from modproof.system.process import Completed
from modproof.system.scratch import Scratch

_USUAL_COMMANDS = (
    "/usr/share/lmod/lmod/libexec/lmod",
    "/opt/ohpc/admin/lmod/lmod/libexec/lmod",
    "/opt/apps/lmod/lmod/libexec/lmod",
    "/opt/cray/pe/lmod/lmod/libexec/lmod",
    "/usr/local/lmod/lmod/libexec/lmod",
    "/usr/share/Modules/libexec/modulecmd.tcl",
    "/usr/lib/x86_64-linux-gnu/modulecmd.tcl",
    "/usr/lib/aarch64-linux-gnu/modulecmd.tcl",
)
_LOADED_STATE = re.compile(r"_ModuleTable|__LMOD_|__MODULES_|LOADEDMODULES$|_LMFILES_$|MODULEPATH$")
_SETTING = re.compile(r"LMOD_|MODULES_|MODULERCFILE$|MODULESHOME$")
_QUIET = {
    "MODPROOF": "1",
    "LC_ALL": "C",
    "TERM": "dumb",
    "LMOD_AVAIL_EXTENSIONS": "no",
    "LMOD_AVAIL_STYLE": "system",
    "LMOD_COLORIZE": "no",
    "LMOD_PAGER": "none",
    "LMOD_REDIRECT": "no",
    "LMOD_SHORT_TIME": "0",  # The spider run that words one failure is cached in our HOME for the rest.
    "LMOD_SITE_LANG": "en",
    "LMOD_LANG": "en",
    "LMOD_TERSE_DECORATIONS": "no",
    "LMOD_TERM_WIDTH": "2000",
    "MODULES_COLOR": "never",
    "MODULES_PAGER": "",
    "MODULES_AVAIL_TERSE_OUTPUT": "modulepath:alias",
}
# These would run code in every bash, or hide what users are told.
_UNWANTED = (
    "BASH_ENV",
    "ENV",
    "LMOD_EXPERT",
    "LMOD_QUIET",
    "LMOD_TRACING",
    "LMOD_OPTIONS",
    "LMOD_SHOW_HIDDEN",
)
_DEFINE_MODULE = 'module() { eval "$("${_command[@]}" bash "$@")"; }\n'


@dataclass(frozen=True)
class Session:
    """The user's starting point: a login's environment after `module purge`, with a private HOME."""

    env: dict[str, str]
    scratch: Scratch
    timeout: float
    command: tuple[str, ...] = ()
    version: str = ""
    problem: str = ""  # Why there is no command.
    shared_tmp: str = "/tmp"
    is_lmod: bool = False

    @property
    def modulepath(self) -> list[str]:
        return folders(self.env, "MODULEPATH")

    def run(self, args: Sequence[str], env: Mapping[str, str] | None = None) -> Completed:
        """In a worker, which already is the user."""
        return process.run(args, env=env or self.env, timeout=self.timeout, cwd=self.scratch.home)

    def ask(self, *words: str, **settings: str) -> Completed:
        return self.run([*self.command, "bash", *words], {**self.env, **settings})

    def evaluating(self, script: str) -> list[str]:
        """The command for a bash that has `module`, runs `script` and reports its state."""
        whole = f'_command=("$@"); set --\n{_DEFINE_MODULE}{script}{shell.REPORT}'
        return [*shell.BASH, "-c", whole, "bash", *self.command]


def is_per_user(folder: str, env: Mapping[str, str], *, by_name: bool) -> bool:
    """Such as ~/.local/bin, which each user makes or does without.

    `by_name` admits /scratch/$USER/bin. Without it, a user called apps would be excused all of /apps.
    """
    trees = env.get("MODULEPATH", "").replace(":", "/").split("/")  # A stack may be its builder's own.
    named_after_user = by_name and env["USER"] in folder.split("/") and env["USER"] not in trees
    return folder.startswith((env["HOME"], env["TMPDIR"])) or named_after_user


def bare_environment(plan: Plan, scratch: Scratch) -> dict[str, str]:
    name = plan.account.name
    own = {"PATH": SYSTEM_PATH, "HOME": scratch.home, "USER": name, "LOGNAME": name, "MODPROOF": "1"}
    return {**own, **{str(key): value for key, value in plan.site.environment.items()}}


def open_session(plan: Plan, scratch: Scratch, caller: Mapping[str, str]) -> Session:
    """From the caller's environment only the module system's own variables are taken."""
    bare = bare_environment(plan, scratch)
    login = process.run(
        ["/bin/bash", "-lc", shell.REPORT], env=bare, timeout=plan.options.timeout, cwd=scratch.home
    )
    state = shell.reported_state(login)
    env = {**bare, **(state.env if state else {})}
    command = _find_command(plan, caller, env)
    if caller.get("MODULEPATH") or plan.modulepath:
        env = _without_login_modules(env, command, plan, scratch)
    env.update((name, value) for name, value in caller.items() if _SETTING.match(name))
    if caller.get("MODULEPATH") and not plan.modulepath:
        env.update((name, value) for name, value in caller.items() if _LOADED_STATE.match(name))
    shared_tmp = next((env[name] for name in ("TMPDIR", "TMP", "TEMP", "TEMPDIR") if env.get(name)), "/tmp")
    session = Session(_settled(env, plan, scratch), scratch, plan.options.timeout, shared_tmp=shared_tmp)
    if not command:
        named = plan.site.module_command or caller.get("LMOD_CMD") or env.get("LMOD_CMD")
        problem = (
            f"{named} is missing or closed to users" if named else "no Lmod or Environment Modules was found"
        )
        return dataclasses.replace(session, problem=problem)
    session = _purged(_identified(session, command))
    if plan.modulepath:
        session.env["MODULEPATH"] = ":".join(plan.modulepath)
    return session


def _settled(env: Mapping[str, str], plan: Plan, scratch: Scratch) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if name not in _UNWANTED}
    site = {str(name): value for name, value in plan.site.environment.items() if name != "PATH"}
    return {**kept, **site, **_QUIET, "HOME": scratch.home, "TMPDIR": scratch.tmp}


def _without_login_modules(
    env: dict[str, str], command: tuple[str, ...], plan: Plan, scratch: Scratch
) -> dict[str, str]:
    """Another MODULEPATH is about to be used. What stays loaded after a purge stays in effect."""
    if command:
        env = _purged(Session(env, scratch, plan.options.timeout, command)).env
    if plan.modulepath and env.get("LOADEDMODULES"):
        return env
    return {name: value for name, value in env.items() if not _LOADED_STATE.match(name)}


def _find_command(plan: Plan, caller: Mapping[str, str], login: Mapping[str, str]) -> tuple[str, ...]:
    named: list[str | None] = [plan.site.module_command]
    named += [env.get(name) for env in (caller, login) for name in ("LMOD_CMD", "MODULES_CMD")]
    # One that the site names and that has gone is a fault, not a reason to try another.
    for path in list(filter(None, named))[:1] or _USUAL_COMMANDS:
        if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.R_OK):
            return ("tclsh", path) if path.endswith(".tcl") else (path,)
    return ()


def _identified(session: Session, command: tuple[str, ...]) -> Session:
    answer = session.run([*command, "bash", "--version"])
    if found := re.search(r"Modules based on Lua: Version (\S+)", answer.output):
        session.env["LMOD_CMD"] = command[-1]
        return dataclasses.replace(session, command=command, version=f"Lmod {found[1]}", is_lmod=True)
    if found := re.search(r"Modules Release (\S+)", answer.output):
        return dataclasses.replace(session, command=command, version=f"Environment Modules {found[1]}")
    return dataclasses.replace(session, problem=one_line(f"{command[-1]} {answer.complaint}"))


def _purged(session: Session) -> Session:
    if not (session.command and session.env.get("LOADEDMODULES")):
        return session
    state = shell.reported_state(session.run(session.evaluating("module purge")))
    if state is None:
        return dataclasses.replace(session, command=(), problem="'module purge' did not end")
    return dataclasses.replace(session, env=state.env)
