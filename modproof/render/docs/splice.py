"""Puts new text between a page's two marker comments, and leaves every other byte as it was."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.text import best_match, read_bytes
from modproof.render.docs.cells import VERIFIED_SINCE

MAX_BYTES = 64 << 20
_MARKER = re.compile(r"(?i)\ufeff?([ \t]*)(?:<!--|\.\.|#)\s*modproof[: -]+(begin|start|end)\s*(?:-->)?\s*\Z")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DATE = re.compile(rf"(?<={VERIFIED_SINCE} )\d{{4}}-\d\d-\d\d")


@dataclass(frozen=True)
class Splice:
    """The old and the new text between a page's markers, and the whole page with the new text in it."""

    old: str
    new: str
    whole: bytes


@dataclass(frozen=True)
class _Marker:
    index: int
    indent: str
    line_end: str
    is_end: bool


def splice(path: Path, text: str, trust: Trust, *, keep_dates: bool) -> Splice:
    """Returns the page with `text` between its markers. It does not write the file.

    With `keep_dates`, a line that differs only in its dates keeps the earlier ones. That is for runs
    without a store, where the page is the only record of when something was first verified.
    """
    data = read_bytes(path, MAX_BYTES, trust)
    encoding = _exact_encoding(data)
    lines = _LINE.findall(data.decode(encoding))
    begin, end = _find_markers(lines, path)
    old_lines = lines[begin.index + 1 : end.index]
    # Markdown and reStructuredText need a blank line beside a comment.
    padded = ["", *text.splitlines(), ""]
    new_lines = [(begin.indent + line).rstrip() + begin.line_end for line in padded]
    if keep_dates:
        new_lines = _with_earlier_dates(new_lines, old_lines)
    # A character that the page's encoding lacks becomes a reference such as &#8364;.
    new = "".join(new_lines).encode(encoding, "xmlcharrefreplace").decode(encoding)
    whole = "".join([*lines[: begin.index + 1], new, *lines[end.index :]])
    return Splice("".join(old_lines), new, whole.encode(encoding))


def _find_markers(lines: list[str], path: Path) -> tuple[_Marker, _Marker]:
    """Returns the begin and end markers. Raises InputError unless there is one of each, in that order."""
    markers = []
    for index, line in enumerate(lines):
        if found := _MARKER.match(line):
            line_end = line[len(line.rstrip("\r\n")) :]
            markers.append(_Marker(index, found[1], line_end, is_end=found[2].lower() == "end"))
    if len(markers) != 2 or markers[0].is_end or not markers[1].is_end:
        where = f"{path}:{markers[-1].index + 1}" if markers else path
        raise InputError(
            f"{where}: it needs one line '<!-- modproof:begin -->' and then one "
            "'<!-- modproof:end -->' ('.. modproof:begin' in rst)"
        )
    return markers[0], markers[1]


def _with_earlier_dates(new_lines: list[str], old_lines: list[str]) -> list[str]:
    """Returns the new lines, but keeps an old line that differs only by having earlier dates."""
    old_by_undated = {_DATE.sub("", line): line for line in old_lines}
    lines = []
    for line in new_lines:
        old_line = old_by_undated.get(_DATE.sub("", line), line)
        lines.append(min(line, old_line))  # They differ only in ISO dates, so the lesser is the earlier.
    return lines


def _exact_encoding(data: bytes) -> str:
    """Returns a codec that decodes the page and encodes it to the same bytes, with any byte-order mark."""
    encoding = best_match(data).encoding
    if encoding in ("utf_16", "utf_32"):
        # These codecs would write this machine's byte order, so the page's own has to be named.
        little_endian = f"{encoding}_le"
        return little_endian if data.startswith("\ufeff".encode(little_endian)) else f"{encoding}_be"
    if encoding == "cp1252":
        return "latin_1"  # The page may be cp1252 or Latin-1, so write only characters that both have.
    return encoding
