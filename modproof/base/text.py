"""Text from outside: reading it as people save it, and making it safe to print."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from modproof.base.errors import InputError

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def encoding_of(data: bytes) -> str:
    """The name of the codec that reads these bytes."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes, source: object) -> str:
    """Text with Unix line ends, whatever the encoding and the line ends were."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}:{line}: not text in UTF-8, UTF-16 or Windows-1252") from None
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
