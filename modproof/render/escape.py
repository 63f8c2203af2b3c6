"""Escapes text from outside for each format, so that it is never read as markup."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Iterable

from modproof.base.text import one_line

_MAX_LENGTH = 4000


def plain(text: object) -> str:
    """Returns the text as one printable line. None becomes the empty string."""
    return one_line("" if text is None else str(text), _MAX_LENGTH)


def markdown(text: object) -> str:
    """Returns the text escaped for Markdown."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~#${}@]|:(?=/)|(?<=www)\.", r"\\\g<0>", plain(text))
    # At the start of a line, these would begin a list or underline a heading.
    return re.sub(r"^([0-9]+(?=[.)]( |$))|(?=[-+=]))", r"\1\\", escaped)


def markdown_code(text: object) -> str:
    """Returns the text as inline code in Markdown, or as escaped text if code cannot hold it."""
    words = plain(text)
    # Code in a table cannot hold a backslash before a bar, and site generators expand {{ and {% in it.
    if not words or re.search(r"[`|]|\{[{%]", words):
        return markdown(words)
    return f"`{words}`"


def rst(text: object) -> str:
    """Returns the text escaped for reStructuredText."""
    escaped = re.sub(r"[\\*`_|<>@\[\]]|:(?!\s)", r"\\\g<0>", plain(text))
    if re.match(r"[^\w\\]|\w+[.)]( |$)", escaped):  # It could begin a list or another block.
        return f"\\{escaped}"
    return escaped


def rst_code(text: object) -> str:
    """Returns the text as a reStructuredText literal, or as escaped text if a literal cannot hold it."""
    words = plain(text)
    if not words or "`" in words:
        return rst(words)
    return f"``{words}``"


def mediawiki(text: object) -> str:
    """Returns the text escaped for MediaWiki."""
    special = r"""[<>&\[\]{}|'~!"=]|_(?=_)|:(?!\s)|^[*#:;-]"""
    return re.sub(special, lambda found: f"&#{ord(found[0])};", plain(text))


def markup(text: object) -> str:
    """Returns the text escaped for HTML and XML."""
    return html.escape(plain(text))


def csv_line(cells: Iterable[object]) -> str:
    """Returns one line of CSV, with an apostrophe before anything that a spreadsheet would run as a formula.

    That includes text after a semicolon, which a spreadsheet may take for the separator.
    """
    line = io.StringIO()
    defused = (re.sub(r"""(^|;[ "]*)(?=[=+@-])""", r"\1'", plain(cell)) for cell in cells)
    csv.writer(line, lineterminator="\n").writerow(defused)
    return line.getvalue()
