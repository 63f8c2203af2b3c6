"""Opens a session: logs in as the user, finds the module system, and purges what the login loaded."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from modproof.base.files import contents
from modproof.base.mounts import Mounts
from modproof.base.text import one_line
from modproof.config.plan import Plan
from modproof.config.values import Shell
from modproof.observe.modules.login_state import login_states
from modproof.observe.modules.modulefile import hints
from modproof.observe.modules.session import Session, temporary_folder_in
from modproof.observe.modules.shell import Definitions, ShellState
from modproof.observe.modules.site_variables import variables_of_the_stack
from modproof.observe.search_path import folders, names_in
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
# The variables in which a module system remembers its trees and what is loaded.
_LOADED_STATE = re.compile(r"_ModuleTable|__LMOD_|__MODULES_|LOADEDMODULES$|_LMFILES_$|MODULEPATH$")
# The variables that configure a module system.
_SETTING = re.compile(r"LMOD_|MODULES_|MODULERCFILE$|MODULESHOME$")
_QUIET = {
    "MODPROOF": "1",
    "LC_ALL": "C",
    "LMOD_AVAIL_EXTENSIONS": "no",
    "LMOD_AVAIL_STYLE": "system",
    "LMOD_COLORIZE": "no",
    "LMOD_PAGER": "none",
    "LMOD_REDIRECT": "no",
    "LMOD_SHORT_TIME": "0",  # Lmod runs spider to explain a failure. This caches that run in our HOME.
    "LMOD_SITE_LANG": "en",
    "LMOD_LANG": "en",
    "LMOD_TERSE_DECORATIONS": "no",
    "LMOD_TERM_WIDTH": "2000",
    "MODULES_COLOR": "never",
    "MODULES_PAGER": "cat",
    "MODULES_AVAIL_TERSE_OUTPUT": "modulepath:alias",
}
# These variables would run code in every bash, or hide messages that users see.
_UNWANTED = (
    "BASH_ENV",
    "ENV",
    "LMOD_EXPERT",
    "LMOD_QUIET",
    "LMOD_TRACING",
    "LMOD_OPTIONS",
    "LMOD_SHOW_HIDDEN",
)
_MODULES_CMD = re.compile(r"MODULES_CMD='?([^\s';]+)")


def open_session(plan: Plan, scratch: Scratch, caller: Mapping[str, str]) -> Session:
    """Returns the checking user's session.

    It inherits only the caller's variables that set up the module system.
    """
    login, job = login_states(plan, scratch)
    session = Session(
        env=_with_our_settings({**login.env, **_inherited_variables(caller, login.env, plan)}, plan, scratch),
        scratch=scratch,
        timeout=plan.options.timeout,
        shared_tmp=temporary_folder_in(login.env),
        login_modulepath=tuple(folders(login.env, "MODULEPATH")),
        other_shells=tuple(shell.value for shell in plan.site.login_shells if shell is not Shell.BASH),
        definitions=login.definitions,
        job_definitions=job.definitions,
    )
    named_command = _named_command(plan, caller, login.env)
    command = _find_command(named_command)
    if command is None:
        return replace(
            session,
            problem=_why_no_command(plan, caller, login.env),
            problem_may_be_shared=not _is_absent_on_this_node(named_command),
            problem_depends_on_the_site_file=_only_the_site_file_names(plan.site.module_command, login.env),
        )
    session = _identified(session, command)
    if not session.command:
        return session
    return _ready_for_loads(_with_a_module_function(session, login.env), login.env, caller, plan)


def _ready_for_loads(
    session: Session, login: dict[str, str], caller: Mapping[str, str], plan: Plan
) -> Session:
    """Purges the modules of the login and of the caller, and sets the trees that are to be checked."""
    at_login = session.definitions
    purged_login = None
    if caller.get("MODULEPATH") or plan.modulepath:
        purged = _purged(replace(session, env=_with_our_settings(login, plan, session.scratch)))
        purged_login = purged.env
        env = _without_loaded_state(purged_login, plan)
        env.update(_inherited_variables(caller, env, plan))
        if session.is_lmod:
            env["LMOD_CMD"] = session.command[-1]
        session = replace(
            session, env=_with_our_settings(env, plan, session.scratch), definitions=purged.definitions
        )
    session = _purged(session)
    if plan.modulepath:
        session = replace(session, env={**session.env, "MODULEPATH": ":".join(plan.modulepath)})
    if session.command and login.get("LOADEDMODULES") not in (None, "", session.env.get("LOADEDMODULES")):
        login_env = _as_after_a_login(login, purged_login, session, plan)
        session = replace(session, login_env=login_env, login_definitions=at_login)
    return session


def _as_after_a_login(
    login: Mapping[str, str], purged: Mapping[str, str] | None, session: Session, plan: Plan
) -> dict[str, str]:
    """Returns the environment with the login's modules still loaded.

    If other trees are being checked, MODULEPATH has those trees, and the folders that the login's modules
    added.
    """
    settings = {name: value for name, value in session.env.items() if _SETTING.match(name)}
    env = _with_our_settings({**settings, **login}, plan, session.scratch)
    if session.is_lmod:
        env["LMOD_CMD"] = session.command[-1]
    if purged is not None:
        opened = [
            folder for folder in folders(login, "MODULEPATH") if folder not in folders(purged, "MODULEPATH")
        ]
        env["MODULEPATH"] = ":".join(dict.fromkeys([*opened, *session.modulepath]))
    return env


def _inherited_variables(caller: Mapping[str, str], login: Mapping[str, str], plan: Plan) -> dict[str, str]:
    """Returns the caller's module settings.

    If the caller's MODULEPATH is checked, they include its loaded modules.
    """
    # Without the caller's MODULEPATH, a purge could not remove what the caller's modules put on PATH.
    with_path = not (plan.modulepath and caller.get("LOADEDMODULES"))
    inherited = variables_of_the_stack(caller, login, with_path=with_path)
    inherited.update((name, value) for name, value in caller.items() if _SETTING.match(name))
    if caller.get("MODULEPATH") and not plan.modulepath:
        for name, value in caller.items():
            if _LOADED_STATE.match(name):
                inherited[name] = value
    return inherited


def _why_no_command(plan: Plan, caller: Mapping[str, str], env: Mapping[str, str]) -> str:
    named = plan.site.module_command or caller.get("LMOD_CMD") or env.get("LMOD_CMD")
    if named:
        return f"{named} is missing, or users cannot read it"
    return "no Lmod or Environment Modules was found"


def _is_absent_on_this_node(named_command: str | None) -> bool:
    """Returns whether the command belongs on this node's disk, or on a filesystem that is not mounted."""
    mounts = Mounts.read()
    if named_command is None:  # The login script that names the command may be on a missing mount.
        return any(not names_in(point) for point in mounts.unmounted)
    return not mounts.is_shared(os.path.realpath(named_command))


def _only_the_site_file_names(command: str | None, login: Mapping[str, str]) -> bool:
    """Returns whether only the site file suggests that this module command should exist.

    That is so if the node's login does not name the command, and its path is not on a missing mount.
    """
    if command is None or command in (login.get("LMOD_CMD"), login.get("MODULES_CMD")):
        return False
    return not Mounts.read().unmounted_above(os.path.realpath(command))


def _with_our_settings(env: Mapping[str, str], plan: Plan, scratch: Scratch) -> dict[str, str]:
    """Adds modproof's and the site file's variables to an environment, and removes the unwanted ones."""
    kept = {name: value for name, value in env.items() if name not in _UNWANTED}
    site = {str(name): value for name, value in plan.site.environment.items() if name != "PATH"}
    return {**kept, **site, **_QUIET, "HOME": scratch.home, "TMPDIR": scratch.tmp}


def _without_loaded_state(purged: dict[str, str], plan: Plan) -> dict[str, str]:
    """Removes the variables that record the login's trees and modules, since other trees will be used.

    If the plan names the trees, and some modules are still loaded after the purge, nothing is removed.
    """
    if plan.modulepath and purged.get("LOADEDMODULES"):
        return purged
    return {name: value for name, value in purged.items() if not _LOADED_STATE.match(name)}


def _named_command(plan: Plan, caller: Mapping[str, str], login: Mapping[str, str]) -> str | None:
    """Returns the module command that the site file names, or else the caller, or else the login."""
    if plan.site.module_command:
        return plan.site.module_command
    for env in (caller, login):
        for name in ("LMOD_CMD", "MODULES_CMD"):
            if env.get(name):
                return env[name]
    return None


def _find_command(named: str | None) -> str | None:
    # If a named command is missing, that is a fault. Do not try another command in its place.
    for path in (named,) if named else _USUAL_COMMANDS:
        if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.R_OK):
            return path
    return None


def _identified(session: Session, path: str) -> Session:
    """Returns the session with this command and its version, or with a problem if it is not recognised."""
    command = (session.tclsh, path) if path.endswith(".tcl") else (path,)
    answer = session.run([*command, "bash", "--version"])
    if found := re.search(r"Modules based on Lua: Version (\S+)", answer.output):
        env = {**session.env, "LMOD_CMD": path}
        return replace(session, env=env, command=command, version=f"Lmod {found[1]}", is_lmod=True)
    if found := re.search(r"Modules Release (\S+)", answer.output):
        if len(command) == 1:  # The command is a wrapper. Only the Tcl program behind it can be traced.
            program = _MODULES_CMD.search(session.run([path, "bash", "autoinit"]).stdout)
            command = (session.tclsh, program[1] if program else path)
        return replace(session, command=command, version=f"Environment Modules {found[1]}")
    return replace(session, problem=one_line(f"{path} {answer.complaint}"))


def _with_a_module_function(session: Session, login: Mapping[str, str]) -> Session:
    """Returns the session with a `module` function that can be traced.

    It uses the login's own function if that runs the session's command. Otherwise it defines one.
    """
    program, traced = session.command[-1], session.scratch.file("trace.tcl")
    # As in Lmod's own function, the && keeps `set -e` from applying to the evaluated code.
    if session.is_lmod:
        ours = f'module() {{ eval "$({shlex.quote(program)} bash "$@")" && :; }}\n'
    else:
        ours = f'module() {{ eval "$({shlex.join([session.tclsh, traced])} bash "$@")"; }}\n'

    def with_module(definitions: Definitions, is_ours: bool) -> Definitions:
        functions = definitions.functions
        if not session.is_lmod:
            functions = functions.replace(program, traced)
        if is_ours or "\nmodule ()" not in f"\n{functions}":
            functions += f"unalias module 2>/dev/null\n{ours}export -f module\n"
        return replace(definitions, functions=functions)

    login_uses_this_command = program in (login.get("LMOD_CMD"), login.get("MODULES_CMD"))
    for is_ours in (False, True) if login_uses_this_command else (True,):
        definitions = with_module(session.definitions, is_ours)
        notes = session.in_bash(ShellState(session.env, definitions), "module --version").notes
        if ["start"] in notes:
            break
    return replace(
        session,
        definitions=definitions,
        job_definitions=with_module(session.job_definitions, is_ours),
        is_traced=["start"] in notes,
        hooks_may_open_levels=any(
            hints(contents(note[1])).extends_path for note in notes if note[0] == "includes"
        ),
    )


def _purged(session: Session) -> Session:
    """Returns the session after `module purge`."""
    if not session.env.get("LOADEDMODULES"):
        return session
    state = session.in_bash(session.start(), "module purge").state
    if state is None:
        return replace(session, command=(), problem="'module purge' did not end")
    return replace(session, env=state.env, definitions=state.definitions)
