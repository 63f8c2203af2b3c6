"""Shortens long lists and lines in the text, unless --all is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from modproof.base.text import one_line, some

T = TypeVar("T")
INDENT = " " * 7


@dataclass(frozen=True)
class Brevity:
    """Shortens lists and lines so that they fit a screen. Under --all, it shortens nothing."""

    show_all: bool = False

    def some(self, names: Sequence[str], shown: int = 3) -> str:
        """Returns the first few names, and how many more there are."""
        return some(names, len(names) if self.show_all else shown)

    def line(self, text: str, limit: int = 900) -> str:
        """Returns the text as one printable line, shortened to `limit`."""
        return one_line(text, len(text) if self.show_all else limit)

    def first(self, items: Sequence[T], shown: int) -> Sequence[T]:
        """Returns the first `shown` items."""
        return items if self.show_all else items[:shown]

    def lines(self, lines: Sequence[str], shown: int) -> list[str]:
        """Returns the first `shown` lines, and one more line that counts the rest."""
        first = [*self.first(lines, shown)]
        return first if len(first) == len(lines) else [*first, more(len(lines) - len(first))]


def more(number: int) -> str:
    """Returns the line that says how many entries are not shown."""
    return f"{INDENT}and {number:,} more; --all lists them"
