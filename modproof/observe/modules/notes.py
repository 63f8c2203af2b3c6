"""Reads the notes that the scripts in scripts/ write while the module system loads a module."""

from __future__ import annotations

import re

Note = list[str]  # The first word says what happened, and the other words are its details.
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"t": "\t", "n": "\n", "\\": "\\"}


def take_notes(path: str) -> list[Note]:
    """Reads and empties a file of notes. A note is a line of words with tabs between them."""
    with open(path, "r+", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
        text = file.read()
        file.truncate(0)
    return parse_notes(text)


def parse_notes(text: str) -> list[Note]:
    """Returns the notes in a text.

    A last line without a newline is left out. It was truncated when its writer was killed.
    """
    notes = []
    for line in text.split("\n")[:-1]:
        words = line.split("\t")
        notes.append([_unescaped(word) for word in words] if "\\" in line else words)
    return notes


def _unescaped(word: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[0]), word)
