"""Handles a private site file, which is one that other users may not read.

No report and no error quotes the values in such a file.
"""

from __future__ import annotations

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.maskable import BadInput

# A sweep sends only the file's text to the nodes, so the text itself has to say that it is private.
_MARK = "\n# modproof: other users may not read this file\n"


def marked_if_private(text: str, path: Path) -> str:
    """Returns the text of a site file, with a comment added at its end if the file is private."""
    mode = path.stat().st_mode
    is_private = stat.S_ISREG(mode) and not mode & stat.S_IROTH
    return text + _MARK if text and is_private else text


def is_private(text: str) -> bool:
    """Returns whether a site file's text ends in the comment that `marked_if_private` adds."""
    return text.endswith(_MARK)


@contextmanager
def errors_without_values(text: str) -> Iterator[None]:
    """Hides the values in an error that reading this site file raises, if the file is private."""
    try:
        yield
    except BadInput as error:
        if not is_private(text) or error.masked == str(error):
            raise
        note = "the value is not shown, since others may not read the file"
        raise InputError(f"{error.masked} ({note})") from None
