"""Recognises what Lmod and Environment Modules say when a load fails."""

from __future__ import annotations

import re
from dataclasses import dataclass

from modproof.base.text import one_line

# All that comes before the error itself, in either module system's words.
_PREAMBLE = re.compile(
    r"^.*?(?:Lmod has detected the following error:|(?:Module )?ERROR:)\s*"
    r"(?:Unable to load module because of error when evaluating modulefile:)?"
)
# The advice and the table of modules that follow it.
_EPILOGUE = re.compile(r"(?:While processing the following|Please check the|Please contact|HINT:).*")
# The quoted names, as in: The following module(s) are unknown: "GCC/13" "zlib/1.3"
_MISSING = re.compile(
    r"module\(s\) are unknown: ((?:\"[^\"]+\",? ?)+)"
    r"|cannot be loaded as requested: ((?:\"[^\"]+\",? ?)+)"
    r"|Unable to locate a modulefile for ('[^']+')"
)
_QUOTED_NAME = re.compile(r"""["']([^"']+)["']""")
# A range of versions, such as atleast("GCC","12"). The package's default version is tried for it.
_RANGE = re.compile(r'(?:atleast|between|latest)\("([^"]+)"[^)]*\)')
# Lua's way to name a line of a modulefile: [string "setenv(..."]:3:
_LUA_LINE = re.compile(r'\[string ".*?"\]:(\d+):')
# The modules to load first, as in: Cannot load module "A/1" without these module(s) loaded: B C
_PREREQUISITES = re.compile(r"without these module\(s\) loaded: (.*)|module\(s\) must be loaded: (\S+)")
_CONFLICT = re.compile(
    r"module\(s\) are loaded|due to a conflict|Conflicting \S+ is|only have one \S+ module"
)
_SWAP = re.compile(r"prevents the automatic swapping of modules with same name")
# Lua's parse errors, such as ":3: ')' expected near <eof>", and then Tcl's.
_SYNTAX = re.compile(r":\d+: .* near |unfinished |missing (close-|\")|extra characters after|Magic cookie")
# What bash says when it is given prose to run.
_RAN_AS_CODE = re.compile(r"command not found|syntax error|unexpected EOF|unexpected end of file")


@dataclass(frozen=True)
class LoadMessage:
    """The module system's reason for a failed load."""

    cause: str  # One from the catalogue, or "prerequisite" if other modules must be loaded first.
    text: str
    names: tuple[str, ...] = ()  # The modules that are missing, or are to be loaded first.


def recognise(stderr: str) -> LoadMessage | None:
    """The error in the module system's stderr, or None if it reported none."""
    whole = " ".join(stderr.split())  # Lmod wraps its lines in mid-sentence.
    if not _PREAMBLE.match(whole):
        return None
    text = _error_alone(whole)
    if found := _MISSING.search(_RANGE.sub(r'"\1"', whole)):
        names = _QUOTED_NAME.findall(found[1] or found[2] or found[3])
        return LoadMessage("dependency-missing", text, tuple(sorted(names)))
    if found := _PREREQUISITES.search(_RANGE.sub(r"\1", text)):
        names = (found[1] or found[2]).split()
        return LoadMessage("prerequisite", text, tuple(names))
    if _CONFLICT.search(whole):
        return LoadMessage("module-conflict", text)
    if _SWAP.search(whole):
        return LoadMessage("version-swap", text)
    if _SYNTAX.search(whole):
        return LoadMessage("modulefile-syntax", text)
    return LoadMessage("modulefile-error", text)


def _error_alone(whole: str) -> str:
    text = _PREAMBLE.sub("", whole)
    text = _EPILOGUE.sub("", text)
    return one_line(_LUA_LINE.sub(r"line \1:", text))


def ran_as_code(shell_stderr: str) -> bool:
    """Whether bash's stderr shows that it tried to run a modulefile's message as a command."""
    return bool(_RAN_AS_CODE.search(shell_stderr))
