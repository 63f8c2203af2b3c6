"""Numbers as any locale prints them. Where a file leaves two readings open, neither is taken."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base.errors import InputError

_NANOSECONDS = {"n": 1.0, "u": 1e3, "µ": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}
UNIT = r"[nuµμm]?(?:seconds?|secs?|s)"
NUMBER = r"[0-9](?:[0-9.,'\u2019\u00a0\u202f]| (?=[0-9]{3}(?![0-9]))){0,30}"


def nanoseconds_in(unit: str) -> float | None:
    found = re.fullmatch(r"([nuµμm]?)(?:seconds?|secs?|s)", unit.strip().lower())
    return _NANOSECONDS[found[1]] if found else None


@dataclass(frozen=True)
class Printed:
    text: str
    line: int
    whole: bool = False  # Known to have no fraction, as a count or single launch's nanoseconds.


def reading(text: str, mark: str) -> float | None:
    """The value if `mark` is the decimal mark, or None if that makes no number of it."""
    text, *exponent = re.split(r"[eE](?=[-+]?[0-9]{1,2}$)", text.strip())  # As spreadsheets write it.
    whole, _, fraction = text.partition(mark)
    groups = re.split(r"[., '\u2019\u00a0\u202f]", whole)
    # Thousands, or India's pairs before the last three digits.
    grouped = re.fullmatch(r"[0-9]{1,18}|[1-9][0-9]{0,2}(/[0-9]{2,3}){0,5}/[0-9]{3}", "/".join(groups))
    if not grouped or not re.fullmatch(r"[0-9]{0,18}", fraction):
        return None
    return float(f"{''.join(groups)}.{fraction}e{''.join(exponent) or 0}")


class Notation:
    """One file has one decimal mark, so any of its numbers may settle it for the rest."""

    def __init__(self, numbers: Sequence[Printed], source: object, mark: str | None = None) -> None:
        self.source = source
        self.marks = [mark] if mark else [".", ","]
        for number in numbers:
            fitting = [each for each in self.marks if reading(number.text, each) is not None]
            if number.whole and re.search(r"[.,][0-9]{3}$", number.text.strip()):
                fitting = [each for each in fitting if each not in number.text] or fitting
            if not fitting:
                raise InputError(
                    f"{source}:{number.line}: '{number.text}' is not a number like the others there"
                )
            self.marks = fitting

    def value(self, number: Printed) -> float:
        values = {reading(number.text, mark) for mark in self.marks} - {None}
        if len(values) != 1:
            choices = " or ".join(f"{each:g}" for each in sorted(filter(None, values)))
            problem = f"could be {choices}; say which with --decimal-mark" if values else "is not a number"
            raise InputError(f"{self.source}:{number.line}: '{number.text}' {problem}")
        return values.pop() or 0.0
