"""Reads numbers as any locale prints them. An ambiguous number is refused, never guessed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from modproof.base.errors import InputError

_NANOSECONDS = {"n": 1.0, "u": 1e3, "µ": 1e3, "μ": 1e3, "m": 1e6, "": 1e9}
UNIT = r"[nuµμm]?(?:seconds?|secs?|s)"
NUMBER = r"[0-9](?:[0-9.,'\u2019\u00a0\u202f]| (?=[0-9]{3}(?![0-9]))){0,30}"


def nanoseconds_in(unit: str) -> float | None:
    """Returns the nanoseconds in a unit such as 'usecond' or 'ms', or None if it is not a unit of time."""
    found = re.fullmatch(r"([nuµμm]?)(?:seconds?|secs?|s)", unit.strip().lower())
    return _NANOSECONDS[found[1]] if found else None


@dataclass(frozen=True)
class Printed:
    """A number as a file prints it, with its line."""

    text: str
    line: int
    whole: bool = False  # The number must be an integer: it is a count, or the nanoseconds of one launch.


def parse_number(text: str, mark: str) -> float | None:
    """Parses the text with `mark` as the decimal mark. Returns None if the text is then not a number."""
    # Spreadsheets write large numbers with an exponent.
    text, *exponent = re.split(r"[eE](?=[-+]?[0-9]{1,2}$)", text.strip())
    whole, _, fraction = text.partition(mark)
    groups = re.split(r"[., '\u2019\u00a0\u202f]", whole)
    # Digits may be grouped in thousands, or in pairs before the last three digits, as in India.
    grouped = re.fullmatch(r"[0-9]{1,18}|[1-9][0-9]{0,2}(/[0-9]{2,3}){0,5}/[0-9]{3}", "/".join(groups))
    if not grouped or not re.fullmatch(r"[0-9]{0,18}", fraction):
        return None
    return float(f"{''.join(groups)}.{fraction}e{''.join(exponent) or 0}")


class Notation:
    """The decimal marks that a file may be using.

    A file uses only one mark, so any one of its numbers may decide the mark for all the others.
    """

    def __init__(self, numbers: Sequence[Printed], source: object, mark: str | None = None) -> None:
        self.source = source
        self.marks = [mark] if mark else [".", ","]
        for number in numbers:
            self.marks = _fitting_marks(number, self.marks)
            if not self.marks:
                raise self._error(number, "is not a number like the others there")

    def value(self, number: Printed) -> float:
        """Returns the number's value.

        Raises InputError if it is not a number, or if its value depends on a decimal mark that is not known.
        """
        values = set()
        for mark in self.marks:
            value = parse_number(number.text, mark)
            if value is not None:
                values.add(value)
        if not values:
            raise self._error(number, "is not a number")
        if len(values) > 1:
            choices = " or ".join(f"{value:g}" for value in sorted(values) if value)
            raise self._error(number, f"could be {choices}; say which with --decimal-mark")
        return values.pop()

    def _error(self, number: Printed, problem: str) -> InputError:
        return InputError(f"{self.source}:{number.line}: '{number.text}' {problem}")


def _fitting_marks(number: Printed, marks: list[str]) -> list[str]:
    """Returns those of `marks` that could be the decimal mark of this number."""
    fitting = [mark for mark in marks if parse_number(number.text, mark) is not None]
    if number.whole and re.search(r"[.,][0-9]{3}$", number.text.strip()):
        # In an integer, the mark before the last three digits separates thousands.
        unused = [mark for mark in fitting if mark not in number.text]
        return unused or fitting
    return fitting
