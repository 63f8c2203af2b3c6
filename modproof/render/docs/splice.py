"""Puts new text between a page's two marker comments, and leaves every other byte as it was."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.text import encoding_of, read_bytes

MAX_BYTES = 64 << 20
_MARKER = re.compile(r"(?i)\ufeff?([ \t]*)(?:<!--|\.\.|#)\s*modproof[: -]+(begin|start|end)\s*(?:-->)?\s*\Z")
_DATE = re.compile(r"(?<=verified since )\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Splice:
    old: str
    new: str
    whole: bytes  # The page with the new text in it.


def splice(path: Path, text: str, *, keep_dates: bool) -> Splice:
    """With `keep_dates`, a line that differs only in its dates stays: the page is then the only history."""
    data = read_bytes(path, MAX_BYTES)
    encoding = _exact_encoding(data)
    try:
        lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", data.decode(encoding))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not valid {encoding}") from None
    marks = [(number, found) for number, found in enumerate(map(_MARKER.match, lines)) if found]
    if [found[2].lower() == "end" for _, found in marks] != [False, True]:
        where = f"{path}:{marks[-1][0] + 1}" if marks else path
        raise InputError(
            f"{where}: it needs one line '<!-- modproof:begin -->' and then one "
            "'<!-- modproof:end -->' ('.. modproof:begin' in rst)"
        )
    (first, opening), (last, _) = marks
    ending = lines[first][len(lines[first].rstrip("\r\n")) :]
    # Markdown and reStructuredText need a blank line beside a comment.
    fresh = [(opening[1] + line).rstrip() + ending for line in ("", *text.splitlines(), "")]
    old = lines[first + 1 : last]
    if keep_dates:
        undated = {_DATE.sub("", line): line for line in old}
        fresh = [min(line, undated.get(_DATE.sub("", line), line)) for line in fresh]
    new = "".join(fresh).encode(encoding, "xmlcharrefreplace").decode(encoding)
    return Splice("".join(old), new, "".join([*lines[: first + 1], new, *lines[last:]]).encode(encoding))


def _exact_encoding(data: bytes) -> str:
    """One that gives the same bytes back, the byte-order mark among them."""
    encoding = encoding_of(data)
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-{'le' if data.startswith(codecs.BOM_UTF16_LE) else 'be'}"
    return {"utf-8-sig": "utf-8", "cp1252": "latin-1"}.get(encoding, encoding)
