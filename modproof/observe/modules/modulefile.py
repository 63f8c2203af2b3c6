"""What a modulefile's text mentions. It is only read: the module system alone evaluates it.

These hints lay blame and decide what may be reused. They never make a load pass.
"""

from __future__ import annotations

import re
import time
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
    r"|(?m:(?:^|[\[{;])\s*(?:source|exec|system|open|glob|clock|file\s+(?!join|dirname|tail)\w+|info\s+hostname)\b)"
)
_LUA_CALL = re.compile(r"""\"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?<!\w)([A-Za-z_]\w*(?:\.\w+)*)[ \t]*(?=[({"'])""")
# Lua's and Lmod's own. Any other function is the site's, and may do anything.
_STEADY_CALLS = """
    and or not if elseif in return function pairs ipairs tostring tonumber type print then else do
    os.getenv string.format string.gsub string.match string.find string.lower string.upper table.concat
    format gsub match gmatch find sub lower upper write
    setenv pushenv unsetenv prepend_path append_path remove_path set_alias unset_alias set_shell_function
    unset_shell_function complete uncomplete load try_load always_load load_any unload always_unload
    depends_on depends_on_any prereq prereq_any conflict family inherit atleast between latest help whatis
    extensions add_property remove_property pathJoin splitFileName hierarchyA isloaded isPending isAvail mode
    myModuleName myModuleVersion myModuleFullName myModuleUsrName myFileName myShellName myShellType
    LmodError LmodMessage LmodWarning LmodBreak LmodVersion convertToCanonical
"""
_STEADY = frozenset(["", *_STEADY_CALLS.split()])
_OTHER_CONDITION = re.compile(r"(?m)^(?!.*is-?loaded).*\b(?:if|switch)\b")
_UNCONDITIONAL = re.compile(r"(?m)^(?!.*\b(?:if|else|elseif)\b)\S.*")
_ASKS_FOR_THE_USER = re.compile(r"USER|LOGNAME|whoami|username|tcl_platform\(user|\bid -")
_CAN_REFUSE = re.compile(r"LmodError|LmodBreak|os\.exit")
_LOOKS_AROUND = re.compile(
    r"(?i)hostname|uname|isFile|isDir|io\.(?:popen|open|lines)|capture|os\.(?:date|time)"
)
_EXTENDS_PATH = re.compile(r"MODULEPATH|\bmodule\s+use\b")
_DEFAULT_MARK = re.compile(
    r"""ModulesVersion\s+"?([^\s"]+)|module[-_]version[\s("']+([^\s"',]+)[\s"',]+(?:[\w.]+[\s"',]+)*default\b"""
)


@dataclass(frozen=True)
class Hints:
    needs: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()  # Names that it tests with isloaded, or needs only under some condition.
    extends_path: bool = False
    asks_the_machine: bool = False
    asks_for_the_user: bool = False


def hints(text: str) -> Hints:
    code = _PROSE.sub("", text)
    needs, guards = _needs(code), _GUARD.findall(code)
    if needs and _OTHER_CONDITION.search(code):
        always = _needs("\n".join(_UNCONDITIONAL.findall(code)))
        guards += [short_name(name) for name in needs if name not in always]
    calls_the_site = not text.startswith("#%Module") and not _STEADY.issuperset(_LUA_CALL.findall(code))
    return Hints(
        tuple(dict.fromkeys(needs)),
        tuple(dict.fromkeys(guards)),
        bool(_EXTENDS_PATH.search(code)),
        calls_the_site or bool(_ASKS_THE_MACHINE.search(code)),
        calls_the_site or bool(_ASKS_FOR_THE_USER.search(code)),
    )


def _needs(code: str) -> list[str]:
    needs = [name for call in _LUA_NEED.findall(code) for name in re.findall(r"""["']([^"']+)["']""", call)]
    return needs + [word.strip('"') for words in _TCL_NEED.findall(code) for word in words.split()]


def hook_may_refuse(site_package: str) -> bool:
    """Whether it could turn a load down because of the node or the day. A usage log does not."""
    code = _PROSE.sub("", site_package)
    return "register" in code and bool(_CAN_REFUSE.search(code) and _LOOKS_AROUND.search(code))


def dates_passed(rc_file: str) -> int:
    """A rule can forbid a module from some time on, which changes loads with no change to any file."""
    now = time.strftime("%Y-%m-%dT%H:%M")
    return sum(each <= now for each in re.findall(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d)?", rc_file))


def marked_defaults(text: str, folder: str) -> list[str]:
    """The full names that a .version or .modulerc file in `folder` makes the default."""
    names = (version or name for version, name in _DEFAULT_MARK.findall(_PROSE.sub("", text)))
    relative = (re.sub(r"^\.?/", "", name) for name in names if not set(name) & set("$["))
    return [name if not folder or name.startswith(f"{folder}/") else f"{folder}/{name}" for name in relative]


def short_name(full_name: str) -> str:
    return full_name.rpartition("/")[0] or full_name
