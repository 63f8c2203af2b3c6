"""Identifies the release of modproof. A sweep accepts answers only from nodes with its own release.

Another release would ignore the options that it does not know, and would run other checks.
"""

from __future__ import annotations

import dataclasses
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from modproof import __version__
from modproof.base.records import field_types
from modproof.config.plan import Options
from modproof.config.site import Site


@dataclass(frozen=True)
class Release:
    """A version of modproof, and a checksum of the options and site-file keys that it knows.

    The checksum tells apart two installs from git that have the same version.
    """

    version: str
    keys: str = ""


FIRST_RELEASE = Release("1.0.0")  # This is the only release that sends no `release` frame.


@cache
def own_release() -> Release:
    """Returns the release of this install."""
    names = sorted([*_key_names(Options), *_key_names(Site)])
    return Release(__version__, f"{zlib.crc32(' '.join(names).encode()):08x}")


def difference(on_node: Release, of_sweep: Release) -> str:
    """Returns a message that names both releases."""
    theirs, ours = on_node.version, of_sweep.version
    if theirs == ours:
        theirs, ours = f"{theirs} (build {on_node.keys})", f"{ours} (build {of_sweep.keys})"
    return f"the node runs modproof {theirs}, but the sweep runs modproof {ours}"


def _key_names(kind: Any) -> list[str]:
    """Returns the names of all fields in a type, at any depth."""
    fields = field_types(kind) if isinstance(kind, type) and dataclasses.is_dataclass(kind) else {}
    names = list(fields)
    for inner in (*fields.values(), *get_args(kind)):
        names += _key_names(inner)
    return names
