"""Keeps text from outside as text, in each format."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Iterable

from modproof.base.text import one_line

_LONGEST = 4000


def plain(text: object) -> str:
    return one_line("" if text is None else str(text), _LONGEST)


def markdown(text: object) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&~#${}@]|:(?=/)|(?<=www)\.", r"\\\g<0>", plain(text))
    return re.sub(r"^([0-9]+(?=[.)]( |$))|(?=[-+=]))", r"\1\\", escaped)


def markdown_code(text: object) -> str:
    # A backslash before a bar cannot be spelled in a table's code, and site generators expand braces.
    words = plain(text)
    return markdown(words) if re.search(r"[`|]|\{[{%]", words) or not words else f"`{words}`"


def rst(text: object) -> str:
    escaped = re.sub(r"[\\*`_|<>@\[\]]|:(?!\s)", r"\\\g<0>", plain(text))
    return f"\\{escaped}" if re.match(r"[^\w\\]|\w+[.)]( |$)", escaped) else escaped


def rst_code(text: object) -> str:
    words = plain(text)
    return rst(words) if "`" in words or not words else f"``{words}``"


def mediawiki(text: object) -> str:
    special = r"""[<>&\[\]{}|'~!"=]|_(?=_)|:(?!\s)|^[*#:;-]"""
    return re.sub(special, lambda found: f"&#{ord(found[0])};", plain(text))


def markup(text: object) -> str:
    """For HTML and XML."""
    return html.escape(plain(text))


def csv_line(cells: Iterable[object]) -> str:
    """A spreadsheet runs a cell that starts like a formula, also after a separator of its own choosing."""
    line = io.StringIO()
    defused = (re.sub(r"""(^|;[ "]*)(?=[=+@-])""", r"\1'", plain(cell)) for cell in cells)
    csv.writer(line, lineterminator="\n").writerow(defused)
    return line.getvalue()
