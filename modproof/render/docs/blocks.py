"""The pieces of a page, in no format yet."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Span:
    text: str
    code: bool = False


Spans = tuple[Span, ...]


@dataclass(frozen=True)
class Block:
    """One of a heading, a paragraph, a listing or a table."""

    heading: str = ""
    spans: Spans = ()
    lines: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    rows: list[list[Spans]] = field(default_factory=list)

    @property
    def header(self) -> list[Spans]:
        return [spans(name) for name in self.columns]


def code(text: str | None) -> Span:
    return Span(text or "", code=True)


def spans(*parts: str | Span | None) -> Spans:
    every = (Span(part) if isinstance(part, str) else part for part in parts)
    return tuple(part for part in every if part and part.text)


def paragraph(*parts: str | Span) -> Block:
    return Block(spans=spans(*parts))


def listing(*lines: str | None) -> Block:
    return Block(lines=tuple(line for line in lines if line is not None))
