"""Reads the marks that an installer leaves each time that it changes an install."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress

from modproof.observe.installs.contents.manifests import CONDA_HISTORY, SPACK_MANIFEST, site_packages_of
from modproof.observe.installs.easybuild.easybuild_log import logs_of
from modproof.observe.search_path import names_in

_NPM_LOCK = ".package-lock.json"  # In node_modules.
_REWRITTEN_BY_INSTALLERS = (CONDA_HISTORY, SPACK_MANIFEST, _NPM_LOCK, f"node_modules/{_NPM_LOCK}")


def last_installation(root: str) -> str:
    """Returns a text that changes when EasyBuild, conda, Spack or npm installs here. Empty if none did.

    EasyBuild's mark is its oldest log. A rebuild empties the folder, while --module-only just adds a log.
    """
    marks = [os.path.basename(log).partition(".log")[0] for log in logs_of(root)[-1:]]
    for path in _REWRITTEN_BY_INSTALLERS:
        if path.partition("/")[0] in names_in(root):
            with suppress(OSError):
                marks.append(f"{path}@{os.stat(f'{root}/{path}').st_mtime_ns}")
    return " ".join(marks)


def has_installed_since(earlier: str, now: str) -> bool:
    """Returns whether two texts from `last_installation` show that an installer ran in between.

    If the marks are just gone, that does not count as a new installation.
    """
    return now not in ("", earlier)


def python_distributions(root: str, python_path: Sequence[str]) -> set[str]:
    """Returns a short hash of the name and version of each Python distribution in an install.

    An update by pip adds a new hash.
    """
    names = (name for folder in site_packages_of(root, python_path) for name in names_in(folder))
    return {f"{zlib.crc32(os.fsencode(name)):x}" for name in names if name.endswith(".dist-info")}
