"""Finds the sanity paths of an install: in its log, in the store, or else in its easyconfig."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from modproof.observe.installs.easybuild.easybuild_log import is_compressed, logs_of, sanity_step_of
from modproof.observe.installs.easybuild.easyconfig import easyconfigs_of, paths_in_easyconfig
from modproof.observe.installs.easybuild.sanity_paths import SanityPath


@dataclass(frozen=True)
class SanityRecord:
    """The paths that EasyBuild looked for."""

    paths: tuple[SanityPath, ...] = ()
    sources: tuple[str, ...] = ()  # The files that the paths may have been read from.
    # A digest of the logs, set only if one is compressed. The store keeps the paths under this digest,
    # because such a log must be decompressed from its start.
    stamp: str = ""


def sanity_record_of(root: str, kept: Mapping[str, tuple[SanityPath, ...]]) -> SanityRecord:
    """Returns the sanity paths of an install.

    `kept` has the paths from compressed logs that were read before, by `SanityRecord.stamp`.
    """
    logs = logs_of(root)
    digest = _digest_of_logs(logs) if any(map(is_compressed, logs)) else ""
    if logged := kept.get(digest) or sanity_step_of(root).paths:
        return SanityRecord(logged, tuple(logs), digest)
    paths = tuple(SanityPath(*entry) for entry in paths_in_easyconfig(root))
    return SanityRecord(paths, (*logs, *easyconfigs_of(root)))


def _digest_of_logs(logs: list[str]) -> str:
    states = []
    for log in logs:
        with suppress(OSError):
            info = os.stat(log)
            states.append((log, info.st_size, info.st_mtime_ns))
    return hashlib.sha256(ascii(states).encode()).hexdigest()[:24]
