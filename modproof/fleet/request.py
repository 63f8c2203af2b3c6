"""Builds the request that a sweep sends to every node."""

from __future__ import annotations

from pathlib import Path

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.config.check_files import check_files
from modproof.config.site import Site, site_path


def why_unfit_for_root(site_file: Path | None, folders: list[Path], site: Site) -> str:
    """An admin who is not root here may be root on the nodes."""
    try:
        if (path := site_path(site_file)) and path.is_file():
            Trust.of().for_root_elsewhere().require(path)
        check_files(folders, site.trust.for_root_elsewhere())
    except InputError as problem:
        return str(problem)
    return ""
