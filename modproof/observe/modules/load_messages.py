"""Recognises what Lmod and Environment Modules say when a load fails."""

from __future__ import annotations

import re
from dataclasses import dataclass

from modproof.base.text import one_line

_PREAMBLE = re.compile(
    r"^.*?(?:Lmod has detected the following error:|(?:Module )?ERROR:)\s*"
    r"(?:Unable to load module because of error when evaluating modulefile:)?"
)
_EPILOGUE = re.compile(r"(?:While processing the following|Please check the|Please contact|HINT:).*")
_MISSING = re.compile(
    r"module\(s\) are unknown: ((?:\"[^\"]+\",? ?)+)"
    r"|cannot be loaded as requested: ((?:\"[^\"]+\",? ?)+)"
    r"|Unable to locate a modulefile for ('[^']+')"
)
_RANGE = re.compile(r'(?:atleast|between|latest)\("([^"]+)"[^)]*\)')  # The default version is tried for it.
_PREREQUISITES = re.compile(r"without these module\(s\) loaded: (.*)|module\(s\) must be loaded: (\S+)")
_CONFLICT = re.compile(
    r"module\(s\) are loaded|due to a conflict|Conflicting \S+ is|only have one \S+ module"
)
_SWAP = re.compile(r"prevents the automatic swapping of modules with same name")
_SYNTAX = re.compile(r":\d+: .* near |unfinished |missing (close-|\")|extra characters after|Magic cookie")
_RAN_AS_CODE = re.compile(r"command not found|syntax error|unexpected EOF|unexpected end of file")


@dataclass(frozen=True)
class LoadMessage:
    cause: str
    text: str
    names: tuple[str, ...] = ()  # The modules that are missing, or are to be loaded first.


def recognise(stderr: str) -> LoadMessage | None:
    """None if the module system did not complain."""
    whole = " ".join(stderr.split())  # Lmod wraps its lines in mid-sentence.
    if not _PREAMBLE.match(whole):
        return None
    text = one_line(
        re.sub(r'\[string ".*?"\]:(\d+):', r"line \1:", _EPILOGUE.sub("", _PREAMBLE.sub("", whole)))
    )
    if found := _MISSING.search(_RANGE.sub(r'"\1"', whole)):
        names = re.findall(r"""["']([^"']+)["']""", found[1] or found[2] or found[3])
        return LoadMessage("dependency-missing", text, tuple(sorted(names)))
    if found := _PREREQUISITES.search(_RANGE.sub(r"\1", text)):
        return LoadMessage("prerequisite", text, tuple((found[1] or found[2]).split()))
    for cause, pattern in (
        ("module-conflict", _CONFLICT),
        ("version-swap", _SWAP),
        ("modulefile-syntax", _SYNTAX),
    ):
        if pattern.search(whole):
            return LoadMessage(cause, text)
    return LoadMessage("modulefile-error", text)


def ran_as_code(shell_stderr: str) -> bool:
    return bool(_RAN_AS_CODE.search(shell_stderr))
