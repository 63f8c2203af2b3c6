"""Finds modproof's own files, in an install, in a checkout, or inside the single file of build-zipapp."""

from __future__ import annotations

import zipfile
from pathlib import Path
from zipimport import zipimporter

_PACKAGE = Path(__file__).resolve().parent.parent
_LOADER = __spec__.loader
# The single file, if modproof runs from one.
ARCHIVE = Path(_LOADER.archive).resolve() if isinstance(_LOADER, zipimporter) else None
INSTALL = ARCHIVE or _PACKAGE


def data_folder(name: str) -> Path | zipfile.Path:
    """Returns a folder of data, such as `inventory` or `observe/modules/scripts`."""
    if ARCHIVE:
        # The archive is opened for each call, since forked workers would share the position in one open file.
        return zipfile.Path(ARCHIVE, f"modproof/{name}/")
    installed = _PACKAGE / name
    return (
        installed if installed.is_dir() else _PACKAGE.parent / name
    )  # A checkout has it beside the package.
