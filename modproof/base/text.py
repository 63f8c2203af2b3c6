"""Reads text files in the encodings that people use, and makes text from outside safe to print."""

from __future__ import annotations

import codecs
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import CharsetMatch, from_bytes

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.files import open_to_read

# charset_normalizer misreads short files if it may choose among all encodings.
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_ALL_ENCODINGS = [*_USUAL_ENCODINGS, "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
for _name in (*_ALL_ENCODINGS, "utf_8_sig"):
    codecs.lookup(_name)  # Python imports a codec on first use, and a worker can import nothing.

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def decode(data: bytes) -> str:
    """Decodes a file that a person wrote, and removes any byte-order mark. Line ends stay as they are.

    This never fails, and it works in a worker process. Do not use it for a command's output or for paths.
    """
    return str(best_match(data))


def best_match(data: bytes) -> CharsetMatch:
    """Returns charset_normalizer's best match for these bytes, which has their text and their encoding."""
    # Given a real sample, the library reads 2% of UTF-8 files with special characters as Windows-1252.
    # Given one byte, it takes the first encoding that fits all the bytes. Only UTF-16 and UTF-32
    # need a sample, to tell their byte order, and they start with a NUL within four bytes.
    is_wide = b"\0" in data[:4]
    match = from_bytes(
        data,
        cp_isolation=_ALL_ENCODINGS if is_wide else _USUAL_ENCODINGS,
        steps=1,
        chunk_size=256 if is_wide else 1,
        threshold=math.inf,  # Text full of symbols or escapes is still text.
        preemptive_behaviour=False,  # A comment such as "coding: latin-1" decides nothing.
    ).best()
    assert match is not None  # Latin-1 fits any bytes.
    return match


def read_text(path: Path, limit: int) -> str:
    """Returns the text of a file of at most `limit` bytes, with Unix line ends. Raises InputError."""
    text = decode(read_bytes(path, limit))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, limit: int, trust: Trust | None = None) -> bytes:
    """Returns the content of a file of at most `limit` bytes. Raises InputError.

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
    """Yields the file's content in chunks, and raises InputError once it is larger than `limit`.

    The size must be checked while reading, since a pipe or a device reports no size.
    """
    size = 0
    while chunk := file.read(1 << 20):
        size += len(chunk)
        if size > limit:
            raise _too_large(path, limit)
        yield chunk


def printable(text: str) -> str:
    """Returns the text with '?' for each character that could control a terminal or break XML."""
    return _UNPRINTABLE.sub("?", text)


def one_line(text: str, limit: int = 400) -> str:
    """Returns the text as one line with no terminal escapes, truncated to `limit` characters."""
    line = printable(" ".join(_COLOUR.sub("", text).split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun, such as '1 node' or '1,000 nodes'."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def some(names: Sequence[str], shown: int = 3) -> str:
    """Lists the first few names and counts the rest, as in 'a, b, c and 4 more'."""
    text = ", ".join(names[:shown])
    if len(names) > shown:
        text += f" and {len(names) - shown:,} more"
    return text
