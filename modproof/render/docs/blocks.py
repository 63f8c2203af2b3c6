"""The parts of a page, independent of its format."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Span:
    """A run of plain text, inline code or a link."""

    text: str
    code: bool = False
    url: str = ""  # This always comes from modproof's own code, so it needs no escaping.


Spans = tuple[Span, ...]


@dataclass(frozen=True)
class Block:
    """A heading, a paragraph, a listing or a table. Only the fields of that one kind are set."""

    heading: str = ""
    spans: Spans = ()
    lines: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    rows: list[list[Spans]] = field(default_factory=list)

    @property
    def header(self) -> list[Spans]:
        """A table's column names as a row of cells."""
        return [spans(name) for name in self.columns]


def code(text: str | None) -> Span:
    """Returns a span of inline code."""
    return Span(text or "", code=True)


def link(text: str, url: str) -> Span:
    """Returns a span that links to a page."""
    return Span(text, url=url)


def spans(*parts: str | Span | None) -> Spans:
    """Returns the parts as spans, leaving out those that are empty or None."""
    kept = []
    for part in parts:
        span = Span(part) if isinstance(part, str) else part
        if span and span.text:
            kept.append(span)
    return tuple(kept)


def paragraph(*parts: str | Span) -> Block:
    """Returns a paragraph of these parts, which templates join with spaces."""
    return Block(spans=spans(*parts))


def table(columns: tuple[str, ...], rows: list[list[Spans]]) -> list[Block]:
    """Returns a list of one table, or an empty list if there are no rows."""
    return [Block(columns=columns, rows=rows)] if rows else []


def headed(heading: Block, body: Iterable[Block]) -> list[Block]:
    """Returns the heading and the body, or an empty list if the body is empty."""
    blocks = list(body)
    return [heading, *blocks] if blocks else []


def listing(*lines: str | None) -> Block:
    """Returns a block of code with these lines, leaving out any that is None."""
    return Block(lines=tuple(line for line in lines if line is not None))
