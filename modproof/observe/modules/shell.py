"""Turns the module system's shell code into an environment, in a throwaway bash where needed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from modproof.system.process import Completed

BASH = ("/bin/bash", "--noprofile", "--norc")
_MARK = "\0modproof\0"
# Builtins only: a module may have broken every other program.
REPORT = r"""
builtin printf '\0modproof\0%s\0' "$?"
IFS=$'\n'
for _name in $(builtin compgen -e); do builtin printf '%s=%s\0' "$_name" "${!_name}"; done
builtin printf '\0modproof\0'
"""
_SHELL_OWN = ("_", "PWD", "OLDPWD", "SHLVL")
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_WORD = r"[\w/.:,+=@%-]*(?:\\[^\n][\w/.:,+=@%-]*)*"
_STATEMENT = re.compile(rf"({_NAME})=({_WORD});\nexport \1;\n|unset ({_NAME});\n|\n", re.ASCII)


@dataclass(frozen=True)
class ShellState:
    env: dict[str, str]
    status: int = 0
    printed: str = ""


def reported_state(shell: Completed) -> ShellState | None:
    """What a script that ends in REPORT left behind. None if the shell never got there."""
    parts = shell.stdout.split(_MARK)
    if len(parts) != 3:
        return None
    status, *entries = parts[1].split("\0")
    pairs = (entry.partition("=") for entry in entries if entry)
    env = {name: value for name, _, value in pairs if name not in _SHELL_OWN}
    return ShellState(env, int(status) if status.isdecimal() else 1, parts[0])


def plain_assignments(code: str, env: Mapping[str, str]) -> ShellState | None:
    """Applies code that only exports literal words, with no shell. None for any other code."""
    changed, position = dict(env), 0
    while position < len(code):
        statement = _STATEMENT.match(code, position)
        if not statement:
            return None
        name, value, unset = statement.groups()
        if name:
            changed[name] = re.sub(r"\\(.)", r"\1", value) if "\\" in value else value
        elif unset:
            changed.pop(unset, None)
        position = statement.end()
    return ShellState(changed)
