"""Recognises what Lmod and Environment Modules say when a load fails."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from modproof.base.text import one_line
from modproof.results.causes import Cause

# All that comes before the error itself, in either module system's words.
_PREAMBLE = re.compile(
    r"^(.*?)(?:Lmod has detected the following error:|(?:Module )?ERROR:)\s*"
    r"(?:Unable to load module because of error when evaluating modulefile:)?"
)
# The dynamic loader says this whenever the module system starts, and carries on.
_PRELOAD_NOTE = re.compile(r"(?m)^ERROR: ld\.so: .*ignored\.$")
_LOADING = re.compile(r"Loading \S+\s*$")  # Environment Modules' heading over an error.
# The advice and the table of modules that follow it.
_EPILOGUE = re.compile(r"(?:While processing the following|Please check the|Please contact|HINT:).*")
# The quoted names, as in: The following module(s) are unknown: "GCC/13" "zlib/1.3"
_MISSING = re.compile(
    r"module\(s\) are unknown: ((?:\"[^\"]+\",? ?)+)"
    r"|cannot be loaded as requested: ((?:\"[^\"]+\",? ?)+)"
    r"|Unable to locate a modulefile for ('[^']+')"
)
_ANY_MISSING = re.compile(r"could not find any of the following modules ?: (.*?)\s*(?:Please check|$)")
_FORBIDDEN = re.compile(r"Access to (?:module )?\S+ is denied")
_WARNING = re.compile(r"Lmod Warning:\s*(.*)")
# Lmod's own note on a swap. Whether that swap does harm is judged from the modules.
_NOTE_ON_A_SWAP = "dependent module(s) are not currently loaded"
_QUOTED_NAME = re.compile(r"""["']([^"']+)["']""")
# A range of versions, such as atleast("GCC","12"). The package's default version is tried for it.
_RANGE = re.compile(r'(?:atleast|between|latest)\("([^"]+)"[^)]*\)')
# Lua's way to name a line of a modulefile: [string "setenv(..."]:3:
_LUA_LINE = re.compile(r'\[string ".*?"\]:(\d+):')
# The modules to load first, as in: Cannot load module "A/1" without these module(s) loaded: B C
_PREREQUISITES = re.compile(r"without these module\(s\) loaded: (.*)|module\(s\) must be loaded: (.*)")
# The same from Environment Modules, where it does not load them itself.
_HINT_TO_LOAD = re.compile(
    r"HINT: (at least one of )?the following modules? must be loaded first: (.*?)(?: ERROR:| Loading |$)"
)
_CONFLICT = re.compile(
    r"module\(s\) are loaded|due to a conflict|Conflicting \S+ is|only have one \S+ module"
)
# Only the heading and the hint name the two modules.
_HINT_TO_UNLOAD = re.compile(
    r"Loading (\S+) ERROR: \S+ cannot be loaded due to a conflict. "
    r'HINT: Might try "module unload ([^"]+)"'
)
_SWAP = re.compile(r"prevents the automatic swapping of modules with same name")
# Lua's parse errors, such as ":3: ')' expected near <eof>", and then Tcl's.
_SYNTAX = re.compile(r":\d+: .* near |unfinished |missing (close-|\")|extra characters after|Magic cookie")
# What bash says when it is given prose to run.
_RAN_AS_CODE = re.compile(r"command not found|syntax error|unexpected EOF|unexpected end of file")


@dataclass(frozen=True)
class LoadMessage:
    """The module system's reason for a failed load."""

    cause: Cause | None  # None if it only asks for other modules to be loaded first.
    text: str
    names: tuple[str, ...] = ()  # The modules that are missing, or are to be loaded first.
    any_of: bool = False  # One of the names is enough.
    own_words: str = ""  # What the modulefile printed before the module system's error.

    @property
    def asks_for_prerequisites(self) -> bool:
        """Whether the load may work once the modules in `names` are loaded."""
        return self.cause is None


def recognise(stderr: str) -> LoadMessage | None:
    """The error in the module system's stderr, or None if it reported none."""
    whole = " ".join(_PRELOAD_NOTE.sub("", stderr).split())  # Lmod wraps its lines in mid-sentence.
    preamble = _PREAMBLE.match(whole)
    if not preamble:
        return None
    return replace(_message_in(whole), own_words=one_line(_LOADING.sub("", preamble[1])))


def warning_in(stderr: str) -> str:
    """Lmod's warning, if it gave one. From 8.7.33 on, that leaves the status at 0."""
    found = _WARNING.search(" ".join(stderr.split())) if "Lmod Warning" in stderr else None
    if not found or _NOTE_ON_A_SWAP in found[1]:
        return ""
    return one_line(_EPILOGUE.sub("", found[1]), 160)


def _message_in(whole: str) -> LoadMessage:
    text = _error_alone(whole)
    if _FORBIDDEN.search(text):
        return LoadMessage(Cause.DECLARED_REFUSAL, text)
    if found := _ANY_MISSING.search(whole):
        names = [name.strip("\"'") for name in found[1].replace(",", " ").split()]
        return LoadMessage(Cause.DEPENDENCY_MISSING, text, tuple(sorted(names)), any_of=True)
    if found := _MISSING.search(_RANGE.sub(r'"\1"', whole)):
        names = _QUOTED_NAME.findall(found[1] or found[2] or found[3])
        return LoadMessage(Cause.DEPENDENCY_MISSING, text, tuple(sorted(names)))
    if found := _PREREQUISITES.search(_RANGE.sub(r"\1", text)):
        names = (found[1] or found[2]).split()
        return LoadMessage(None, text, tuple(names), any_of=not found[1])
    if found := _HINT_TO_LOAD.search(whole):
        return LoadMessage(None, text, tuple(found[2].split()), any_of=bool(found[1]))
    if _CONFLICT.search(whole):
        found = _HINT_TO_UNLOAD.search(whole)
        return LoadMessage(Cause.MODULE_CONFLICT, found.expand(r"\1 conflicts with \2") if found else text)
    if _SWAP.search(whole):
        return LoadMessage(Cause.VERSION_SWAP, text)
    if _SYNTAX.search(whole):
        return LoadMessage(Cause.MODULEFILE_SYNTAX, text)
    return LoadMessage(Cause.MODULEFILE_ERROR, text)


def _error_alone(whole: str) -> str:
    text = _PREAMBLE.sub("", whole)
    text = _EPILOGUE.sub("", text)
    return one_line(_LUA_LINE.sub(r"line \1:", text))


def ran_as_code(shell_stderr: str) -> bool:
    """Whether bash's stderr shows that it tried to run a modulefile's message as a command."""
    return bool(_RAN_AS_CODE.search(shell_stderr))
