"""What a modulefile's text mentions. It is only read: the module system alone evaluates it.

These hints lay blame and decide what may be reused. They never make a load pass.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

_PROSE = re.compile(
    r"(?s)\[(=*)\[.*?\]\1\]|proc\s+ModulesHelp\b.*?\n\}|(?m:^\s*(?:--|#|(?:module-)?whatis\b)[^\n]*)"
)
_LUA_NEED = re.compile(r"(?<!\w)(?:(?:always_)?load|depends_on|prereq)(?:_any)?\s*\(([^\n]*)")
_TCL_NEED = re.compile(r"(?:\bmodule\s+(?:load|add)|depends-on|always-load|\bprereq)[ \t]+([^\n;{}(]+)")
_GUARD = re.compile(r"is-?loaded[\s(\"']+([^\s\"')\]]+)")
_ASKS_THE_MACHINE = re.compile(
    r"\b(?:dofile|loadfile|require|source_sh|source-sh|subprocess|capture|isFile|isDir|execute|uname|posix|lfs"
    r"|userInGroups?|io\.(?:popen|open|lines)|os\.(?:date|time|execute)|HOSTNAME)\b"
    r"|(?m:(?:^|\[)\s*(?:source|exec|system|open|glob|clock|file\s+(?!join|dirname|tail)\w+|info\s+hostname)\b)"
)
_EXTENDS_PATH = re.compile(r"MODULEPATH|\bmodule\s+use\b")
_DEFAULT_MARK = re.compile(
    r"""ModulesVersion\s+"?([^\s"]+)|module[-_]version[\s("']+([^\s"',]+)[\s"',]+(?:[\w.]+[\s"',]+)*default\b"""
)


@dataclass(frozen=True)
class Hints:
    needs: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()  # Names that it tests with isloaded.
    extends_path: bool = False
    asks_the_machine: bool = False


def hints(text: str) -> Hints:
    code = _PROSE.sub("", text)
    needs = [name for call in _LUA_NEED.findall(code) for name in re.findall(r"""["']([^"']+)["']""", call)]
    needs += [word.strip('"') for words in _TCL_NEED.findall(code) for word in words.split()]
    return Hints(
        tuple(dict.fromkeys(needs)),
        tuple(dict.fromkeys(_GUARD.findall(code))),
        bool(_EXTENDS_PATH.search(code)),
        bool(_ASKS_THE_MACHINE.search(code)),
    )


def marked_defaults(text: str, folder: str) -> list[str]:
    """The full names that a .version or .modulerc file in `folder` makes the default."""
    names = (version or name for version, name in _DEFAULT_MARK.findall(_PROSE.sub("", text)))
    relative = (re.sub(r"^\.?/", "", name) for name in names if not set(name) & set("$["))
    return [name if not folder or name.startswith(f"{folder}/") else f"{folder}/{name}" for name in relative]


def short_name(full_name: str) -> str:
    return full_name.rpartition("/")[0] or full_name
