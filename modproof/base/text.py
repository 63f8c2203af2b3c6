"""Text from outside: reading it as people save it, and making it safe to print."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from modproof.base.errors import InputError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch, CharsetMatches

# In order of preference. Latin-1 fits any bytes, so it is the result for a file that fits neither other.
_BYTE_CODECS = ["utf_8", "cp1252", "latin_1"]
_WIDE_CODECS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# UTF-16 read byte by byte is half NULs, which adds about 4 to the library's chaos score.
_CHAOS_MARGIN = 2.5
_NOT_IN_CP1252 = re.compile("[\x81\x8d\x8f\x90\x9d]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def detect(data: bytes) -> CharsetMatch:
    """The encoding of these bytes. `str()` of the result is their text, without a byte-order mark."""
    from charset_normalizer import from_bytes  # Slow to import, and a check with no site file needs none.

    matches = from_bytes(
        data,
        cp_isolation=_BYTE_CODECS + _WIDE_CODECS,
        threshold=math.inf,  # Text full of symbols or escapes is still text.
        preemptive_behaviour=False,  # A comment such as "coding: latin-1" decides nothing.
    )
    return _preferred(matches)


def _preferred(matches: CharsetMatches) -> CharsetMatch:
    """The first byte codec that fits, unless the library finds UTF-16 or UTF-32 far less chaotic.

    `matches.best()` will not do: it takes short files, and UTF-8 with colours or emoji, for UTF-16.
    """
    by_codec = {}
    for match in matches:
        # The library can file a Windows-1252 match under a UTF-16 one, as their texts hash alike.
        for candidate in (match, *match.submatch):
            by_codec[candidate.encoding] = candidate
    narrow = [by_codec[codec] for codec in _BYTE_CODECS if codec in by_codec]
    wide = [match for codec, match in by_codec.items() if codec in _WIDE_CODECS]
    if not narrow or (wide and narrow[0].chaos - wide[0].chaos >= _CHAOS_MARGIN):
        return wide[0]
    return narrow[0]


def decode(data: bytes, source: object) -> str:
    """Text with Unix line ends, whatever the encoding and the line ends were. Raises InputError."""
    match = detect(data)
    text = str(match)
    if match.encoding == "latin_1":
        unassigned = _NOT_IN_CP1252.search(text)
        line = text.count("\n", 0, unassigned.start() if unassigned else 0) + 1
        raise InputError(f"{source}:{line}: not text in UTF-8, UTF-16 or Windows-1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes. Raises InputError."""
    return decode(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes. Raises InputError."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise _too_large(path, limit)
            return b"".join(_chunks(file, path, limit))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _too_large(path: Path, limit: int) -> InputError:
    return InputError(f"{path}: larger than the limit of {limit >> 20} MiB")


def _chunks(file: BinaryIO, path: Path, limit: int) -> Iterator[bytes]:
    """Enforces the limit while reading, since a pipe or a device reports no size."""
    size = 0
    while chunk := file.read(1 << 20):
        size += len(chunk)
        if size > limit:
            raise _too_large(path, limit)
        yield chunk


def printable(text: str) -> str:
    """The text with '?' for each character that could control a terminal or break XML."""
    return _UNPRINTABLE.sub("?", text)


def one_line(text: str, limit: int = 400) -> str:
    """One line with no terminal escapes, cut to `limit` characters."""
    line = printable(" ".join(_COLOUR.sub("", text).split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as '1 node' or '1,000 nodes'."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def some(names: Sequence[str], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    text = ", ".join(names[:shown])
    if len(names) > shown:
        text += f" and {len(names) - shown:,} more"
    return text
