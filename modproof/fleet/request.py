"""Builds the request that a sweep sends to every node, with the site file and the site's checks in it."""

from __future__ import annotations

import base64
import dataclasses
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.text import read_bytes
from modproof.config.check_files import check_files
from modproof.config.site import site_path
from modproof.fleet import wire
from modproof.fleet.plan import SweepPlan

_MAX_FILE_BYTES = 8 << 20


@dataclass(frozen=True)
class _CheckFolder:
    """A folder of the site's checks."""

    top: Path
    paths: tuple[Path, ...]  # Every folder and file in it, and the folder itself.


@dataclass(frozen=True)
class _RecordingTrust(Trust):
    """A Trust that also lists the paths that it has accepted."""

    accepted: list[Path] = field(default_factory=list)

    def require(self, path: Path) -> None:
        """Refuses what Trust refuses, and records any other path."""
        super().require(path)
        self.accepted.append(path)


def build_request(plan: SweepPlan) -> wire.Request:
    """Returns the request for this plan. Raises InputError if the site's checks cannot be used."""
    tops = [Path(folder) for folder in plan.site.checks] + list(plan.options.checks)
    folders = [_walk(top, plan.site.trust) for top in dict.fromkeys(tops)]
    return wire.Request(
        mark=f"MODPROOF-{secrets.token_hex(8)}",
        options=dataclasses.replace(plan.options, checks=(), deadline=plan.run_time),
        site=plan.site.text,
        checks=_encode_files(folders),
        booted_after=plan.booted_after,
        settle=plan.min_uptime,
        unfit_for_root=_why_unfit_for_root(plan, folders),
    )


def _walk(top: Path, trust: Trust) -> _CheckFolder:
    # check_files returns only the files that hold checks, but it vets every folder, helper and data file.
    # Recording those gives all that the request needs from one walk, with the same refusals as `check`.
    recorder = _RecordingTrust(trust.uids, trust.gids, trust.binds)
    check_files([top], recorder)
    return _CheckFolder(top, tuple(recorder.accepted))


def _encode_files(folders: Sequence[_CheckFolder]) -> dict[str, str]:
    """Returns each file in base64, by its path under the number of its check folder."""
    files = {}
    for number, folder in enumerate(folders):
        for path in folder.paths:
            if not path.is_dir():
                content = read_bytes(path, _MAX_FILE_BYTES)
                files[f"{number}/{path.relative_to(folder.top)}"] = base64.b64encode(content).decode()
    return files


def _why_unfit_for_root(plan: SweepPlan, folders: Sequence[_CheckFolder]) -> str:
    """Returns why root must not use the site file or the checks, or an empty text if it may.

    An admin who is not root on this machine may be root on the nodes.
    """
    site_file = site_path(plan.site_file)
    trust = plan.site.trust.for_root_elsewhere()
    try:
        if site_file and site_file.is_file():
            Trust.of().for_root_elsewhere().require(site_file)  # The file cannot vouch for its own owner.
        for folder in folders:
            for path in folder.paths:
                trust.require(path)
    except InputError as problem:
        return str(problem)
    return ""
