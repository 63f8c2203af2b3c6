"""Checks that a container image exists and is intact."""

from __future__ import annotations

import os
import struct

from modproof.base.files import open_without_waiting
from modproof.observe.installs.software.programs import FileProblem
from modproof.results.causes import Cause

# The start of a SIF file: its magic word, and the offset and size of its data.
_SIF_HEADER = struct.Struct("<32x10s70xqq")
_SIF_MAGIC = b"SIF_MAGIC\0"


def image_problem(path: str) -> FileProblem | None:
    """Returns the problem that stops users from running this image, or None. A folder is a valid image."""
    try:
        if os.path.isdir(path):
            return None
        with open_without_waiting(path) as file:
            header, size = file.read(_SIF_HEADER.size) or b"", os.fstat(file.fileno()).st_size
    except PermissionError:
        return FileProblem(
            Cause.PERMISSION_DENIED, f"runs the image {path}, which is not readable by ordinary users"
        )
    except (FileNotFoundError, NotADirectoryError):
        return FileProblem(Cause.WRAPPED_PROGRAM_MISSING, f"runs the image {path}, which does not exist")
    magic, offset, length = _SIF_HEADER.unpack(header.ljust(_SIF_HEADER.size, b"\0"))
    if not size or (magic == _SIF_MAGIC and offset + length > size):
        return FileProblem(Cause.PROGRAM_CORRUPT, f"runs the image {path}, which is truncated")
    return None
