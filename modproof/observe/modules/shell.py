"""Captures the state of a user's bash, and restores that state in another bash."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from modproof.system.process import Completed

BASH = ("/bin/bash", "--noprofile", "--norc")
_MARK = "\0modproof\0"
# This prints the last status, the shell's options, its environment, other variables, functions and aliases.
# It uses builtins only, since a module may have broken every other program.
REPORT = r"""
builtin printf '\0modproof\0%s %s\0' "$?" "$-"
builtin set +eux
IFS=$'\n'
_modproof_exported=$(builtin compgen -e)
for _modproof in $_modproof_exported; do builtin printf '%s=%s\0' "$_modproof" "${!_modproof}"; done
builtin printf '\0modproof\0'
for _modproof in $(builtin compgen -v); do
    [[ $_modproof != PS? && $IFS$_modproof_exported$IFS = *$IFS$_modproof$IFS* ]] && continue
    builtin printf '%s=' "$_modproof"; builtin declare -p "$_modproof"; builtin printf '\0'
done 2>/dev/null
builtin printf '\0modproof\0'
builtin unset -f command_not_found_handle
builtin declare -f; builtin shopt -p extglob expand_aliases; builtin alias -p
builtin printf '\0modproof\0'
"""
# Bash sets or removes these variables itself. The last three are set for each traced load.
_NOT_INHERITED = re.compile(r"_|PWD|OLDPWD|SHLVL|PS[0-4]|LUA_INIT|MODPROOF_NOTES|MODPROOF_TCL_PROGRAM")
_OF_BASH_ITSELF = re.compile(
    r"_|_modproof.*|BASH.*|COMP_.*|EPOCH.*|HIST.*|OPT(ARG|ERR|IND)|S?RANDOM|E?UID|GROUPS|PPID|IFS|LINENO"
    r"|SECONDS|SHELLOPTS|DIRSTACK|FUNCNAME|PIPESTATUS|(OLD)?PWD|HOSTNAME|COLUMNS|LINES"
)
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
# A word that the shell would not expand: harmless characters, and any other after a backslash.
_WORD = r"[\w/.:,+=@%-]*(?:\\[^\n][\w/.:,+=@%-]*)*"
# One of Lmod's statements: "NAME=word;\nexport NAME;\n", "unset NAME;\n", or an empty line.
_STATEMENT = re.compile(rf"({_NAME})=({_WORD});\nexport \1;\n|unset ({_NAME});\n|\n", re.ASCII)
_ESCAPED = re.compile(r"\\(.)")
_EXPORTS_FUNCTIONS = re.compile(r"(?:\s*export -f [\w. -]+;?)*\s*")


@dataclass(frozen=True)
class Definitions:
    """What a shell has besides its environment, as shell code that defines it again."""

    variables: dict[str, str] = field(default_factory=dict)  # The variables that are not exported, by name.
    functions: str = ""  # This includes the aliases.


@dataclass(frozen=True, eq=False)
class ShellState:
    """A shell's environment and definitions, with the status of the code that it ran last."""

    env: dict[str, str]
    definitions: Definitions = field(default_factory=Definitions)
    status: int = 0
    exits_at_errors: bool = False  # `set -e` is on. The next shell does not inherit this.

    @property
    def loaded(self) -> tuple[str, ...]:
        """The modules that are loaded."""
        return entries(self.env, "LOADEDMODULES")

    def as_code(self) -> str:
        """Returns the code that gives this state to a bash that was started with `env`."""
        variables = [code for name, code in self.definitions.variables.items() if name not in self.env]
        return f"shopt -s extglob\n{''.join(variables)}{self.definitions.functions}\n"


def reported_state(shell: Completed) -> ShellState | None:
    """Returns the state that a script ending in REPORT printed, or None if the script stopped earlier."""
    parts = shell.stdout.split(_MARK)
    if len(parts) != 5:
        return None
    _, exported, variables, functions, _ = parts
    ending, _, exported = exported.partition("\0")
    status, _, options = ending.partition(" ")
    return ShellState(
        _by_name(exported, leave_out=_NOT_INHERITED),
        Definitions(_by_name(variables, leave_out=_OF_BASH_ITSELF), functions),
        status=int(status) if status.isdecimal() and len(status) <= 3 else 1,
        exits_at_errors="e" in options,
    )


def _by_name(report: str, leave_out: re.Pattern[str]) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in report.split("\0") if entry)
    return {name: value for name, _, value in pairs if not leave_out.fullmatch(name)}


def entries(env: Mapping[str, str], name: str) -> tuple[str, ...]:
    """Returns the entries of a list such as LOADEDMODULES."""
    return tuple(filter(None, env.get(name, "").split(":")))


def runs_a_command(code: str) -> bool:
    """Returns whether a modulefile's own shell code may do more than export its functions."""
    return not _EXPORTS_FUNCTIONS.fullmatch(code)


def after_plain_assignments(code: str, before: ShellState) -> ShellState | None:
    """Returns the state after code that only exports literal values or unsets variables.

    It starts no shell. For any other code, it returns None.
    """
    changed = dict(before.env)
    position = 0
    while position < len(code):
        statement = _STATEMENT.match(code, position)
        if not statement:
            return None
        name, value, unset = statement.groups()
        if name:
            changed[name] = _ESCAPED.sub(r"\1", value) if "\\" in value else value
        elif unset:
            changed.pop(unset, None)
        position = statement.end()
    if any(map(_NOT_INHERITED.fullmatch, changed.keys() - before.env.keys())):
        return None
    return ShellState(changed, before.definitions)
