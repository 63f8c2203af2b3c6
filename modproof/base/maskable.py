"""Errors that have a second form of their message, in which the user's input is hidden.

Whoever raises the error marks the parts that come from the input:

    error = BadValue(quoted("s3cret"), " is not a version")
    str(error)      # 's3cret' is not a version
    error.masked    # '***' is not a version

`config/privacy.py` shows the second form if other users may not read the site file.
"""

from __future__ import annotations

from dataclasses import dataclass

from modproof.base.errors import InputError
from modproof.base.redaction import MASK


@dataclass(frozen=True, repr=False)
class Sensitive:
    """A part of a message that reveals the input, and what to show in its place."""

    text: str
    masked: str = MASK


def quoted(value: str) -> Sensitive:
    """Returns a value from the input in quotes, as a part of a message."""
    return Sensitive(f"'{value}'", f"'{MASK}'")


class MaskableError(Exception):
    """An error whose message is joined from parts. A part that is a plain string must not reveal input."""

    def __init__(self, *parts: str | Sensitive) -> None:
        super().__init__("".join(part if isinstance(part, str) else part.text for part in parts))
        self.masked = "".join(part if isinstance(part, str) else part.masked for part in parts)


class BadValue(MaskableError, ValueError):
    """A ValueError whose input can be hidden."""


class BadInput(MaskableError, InputError):
    """An InputError whose input can be hidden."""
