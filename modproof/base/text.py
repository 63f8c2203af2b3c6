"""Text from outside: reading it as people save it, and making it safe to print."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.files import open_to_read

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# Left to choose among all encodings, the library misreads short files. Latin-1 fits any bytes.
_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "utf_32_le",
    "utf_32_be",
    "cp1252",
    "latin_1",
]
_CHAOS_OF_NULS = 2.5  # UTF-16 can be valid UTF-8, but is then half NULs, which score above this.
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def detect(data: bytes) -> CharsetMatch:
    """The encoding of these bytes. `str()` of the result is their text, without a byte-order mark."""
    from charset_normalizer import from_bytes  # Slow to import, and a check with no site file needs none.

    matches = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        threshold=math.inf,  # Text full of symbols or escapes is still text.
        preemptive_behaviour=False,  # A comment such as "coding: latin-1" decides nothing.
    )
    # The library's best match, but valid UTF-8 first: symbols and colour codes make it prefer others.
    return max(matches, key=lambda match: match.encoding == "utf_8" and match.chaos < _CHAOS_OF_NULS)


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, with Unix line ends. Raises InputError."""
    text = str(detect(read_bytes(path, limit)))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, limit: int, trust: Trust | None = None) -> bytes:
    """The content of a file of at most `limit` bytes. Raises InputError.

    With `trust`, only the links of trusted owners are followed.
    """
    try:
        with open_to_read(path, trust) if trust else open(path, "rb") as file:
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
