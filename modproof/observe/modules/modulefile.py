"""Reads facts from the text of a modulefile, without evaluating it.

The text gives descriptions, and suggests what to load when a run does not load every module. Only a real load
decides a verdict.
"""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass
from functools import cache

from modproof.base.text import one_line

# These match text that is not code: Lua's [[long strings]], Tcl's help procedure, comments and whatis lines.
_LONG_STRING = re.compile(r"(?s)\[(=*)\[.*?\]\1\]")
_PROSE = re.compile(r"(?s)proc\s+ModulesHelp\b.*?\n\}|(?m:^[ \t]*(?:--|#|(?:module-)?whatis\b)[^\n]*)")
# The rest of a line after a word such as load, depends-on or source.
_MENTION = re.compile(r"(?:load|add|depends.on|prereq|source|dofile)(?:.any|file)?[ \t(]+([^\n;]+)")
_NAME = re.compile(r"[\w+@./-]+")
_EXTENDS_PATH = re.compile(r"MODULEPATH|\bmodule\s+use\b")
# The version in `set ModulesVersion "1.3"`, or the name in module_version("zlib/1.3", "default").
_DEFAULT_MARK = re.compile(
    r"""ModulesVersion\s+"?([^\s"]+)|module[-_]version[\s("']+([^\s"',]+)[\s"',]+(?:[\w.]+[\s"',]+)*default\b"""
)
# The path in `local root = "/apps/zlib"` or `prepend-path PATH /apps/$name/bin`, and the $ or [ at which its
# literal part ends.
_INSTALL_PATH = re.compile(
    r"""(?i)(?:root\w*|prefix|base\w*|home|dir|\b(?:LD_LIBRARY_)?PATH)["']?[\s,=]+(?:pathJoin\(\s*)?["'{]?"""
    r"""(/[^\s"'$\[{}:,)]*)([$\[]?)"""
)
_LEVEL_PATH = re.compile(
    r"""(?:MODULEPATH["']?[\s,]+|\bmodule\s+use\s+(?:-\S+\s+)?)["'{]?(/[^\s"'$\[{}:,)]+)"""
)
# The text of whatis("..."), whatis([==[...]==]) or Tcl's module-whatis {...}.
_WHATIS = re.compile(
    r"""(?ms)^[ \t]*(?:module-)?whatis[ \t]*\(?\s*"""
    r"""(?:\[(=*)\[(.*?)\]\1\]|"((?:[^"\\]|\\.)*)"|'([^'\n]*)'|\{(.*?)\}|([A-Za-z][^\n(]*)$)"""
)
_LABEL = re.compile(
    r"(?i)\s*(short description|description|name|version|homepage|url|category|keywords?|extensions"
    r"|target|configure options|compatible modules|license|author)\s*:"
)
# A variable with a literal value: setenv("A", "b"), local a = "b" or Tcl's `set a b`.
_SETTING = re.compile(
    r"""(?m)(?:setenv|pushenv|local|set)[ \t("']+(\w+)["']?[ \t,=]+"""
    r"""(?:"([^"\n]*)"|'([^'\n]*)'|\{([^}\n]*)\}|([^\s"'()]+)$)"""
)
_MAX_DESCRIPTION = 300
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d)?")  # 2030-06-01 or 2030-06-01T08:00.


@dataclass(frozen=True)
class Hints:
    """What a modulefile may do, judging only by its text."""

    # The words that may name a module that the modulefile loads, or a file that it runs.
    mentions: tuple[str, ...] = ()
    extends_path: bool = False
    levels: tuple[str, ...] = ()  # The folders that it adds to MODULEPATH, if they are literal paths.


def hints(text: str) -> Hints:
    """Returns the hints in the text of a Lua or Tcl modulefile."""
    code = _code_in(text)
    extends_path = bool(_EXTENDS_PATH.search(code))
    return Hints(
        mentions=tuple(dict.fromkeys(_NAME.findall(" ".join(_MENTION.findall(code))))),
        extends_path=extends_path,
        levels=tuple(os.path.normpath(path) for path in _LEVEL_PATH.findall(code)) if extends_path else (),
    )


def _code_in(text: str) -> str:
    return _PROSE.sub("", _LONG_STRING.sub("", text))


def description(text: str) -> str:
    """Returns the modulefile's description of its software.

    That is the whatis line with the label "Description", or else the first whatis line with no label.
    """
    unlabelled = []
    for _, *spellings in _WHATIS.findall(text):
        words = re.sub(r"\\([\"\[\]$\n])", r"\1", "".join(spellings))
        label = _LABEL.match(words)
        if label is None:
            unlabelled.append(words)
        elif "description" in label[1].lower():
            return one_line(words[label.end() :], _MAX_DESCRIPTION)
    return one_line(next(iter(unlabelled), ""), _MAX_DESCRIPTION)


def settings(text: str) -> list[tuple[str, str]]:
    """Returns the variables that a modulefile sets to literal values, apart from EasyBuild's own."""
    found = _SETTING.findall(text)
    return [(name, "".join(spellings)) for name, *spellings in found if not name.startswith("EB")]


def dates_passed(rc_file: str) -> int:
    """Returns how many of the dates in the text of an rc file are in the past.

    A rule can forbid a module from a certain date. Loads then change although no file has changed.
    """
    now = time.strftime("%Y-%m-%dT%H:%M")
    return sum(date <= now for date in _DATE.findall(rc_file))


def marked_defaults(text: str, folder: str) -> list[str]:
    """Returns the full names that a .version or .modulerc file in `folder` makes the default."""
    defaults = []
    for version, module in _DEFAULT_MARK.findall(_code_in(text)):
        name = version or module
        if "$" in name or "[" in name:  # Tcl computes this name at run time.
            continue
        name = re.sub(r"^\.?/", "", name)  # Both /1.3 and ./1.3 are relative to the folder.
        if folder and not name.startswith(f"{folder}/"):
            name = f"{folder}/{name}"
        defaults.append(name)
    return defaults


@cache
def short_name(full_name: str) -> str:
    """Returns a module's name without its version: CUDA for CUDA/12.4."""
    return full_name.rpartition("/")[0] or full_name


def named_install(text: str) -> str | None:
    """Returns the first absolute path that a modulefile gives for its software, or None.

    Only the literal part is returned: /apps for `/apps/$name/bin`.
    """
    for found in _INSTALL_PATH.finditer(_code_in(text)):
        path, is_partly_computed = found.groups()
        if is_partly_computed:
            path = os.path.dirname(path)
        if path.strip("/"):
            return os.path.normpath(path)
    return None
