"""Builds the request that a sweep sends to every node, with the site file and the site's checks in it."""

from __future__ import annotations

import base64
import dataclasses
import os
import secrets
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from modproof.base.accounts import Trust
from modproof.base.errors import InputError
from modproof.base.text import read_bytes
from modproof.config.check_files import CheckFolder
from modproof.config.site import site_path
from modproof.fleet import wire
from modproof.fleet.plan import SweepPlan
from modproof.history.accepted_losses import accepted_losses
from modproof.history.files import StoreFiles
from modproof.system.workers import Pool, Unknown

_MAX_FILE_BYTES = 8 << 20
_LONGEST_WAIT = 10.0  # Seconds.


def build_request(plan: SweepPlan) -> wire.Request:
    """Returns the request for this plan. Raises InputError if the site's checks cannot be used."""
    tops = [Path(folder) for folder in plan.site.checks] + list(plan.options.checks)
    folders = [CheckFolder.read(top, plan.site.trust) for top in dict.fromkeys(tops)]
    patterns = tuple(map(_with_absolute_path, plan.options.patterns))
    return wire.Request(
        mark=f"MODPROOF-{secrets.token_hex(8)}",
        options=dataclasses.replace(
            plan.options,
            patterns=patterns,
            checks=(),
            deadline=plan.run_time,
            accepted_losses=_accepted_losses(plan),
        ),
        site=plan.site.text,
        checks=_encode_files(folders),
        booted_after=plan.booted_after,
        settle=plan.min_uptime,
        unfit_for_root=_why_unfit_for_root(plan, folders),
    )


def _accepted_losses(plan: SweepPlan) -> tuple[str, ...]:
    """Returns the losses that an admin has accepted with `modproof retire`, from the store.

    A child process reads them, since the store may hang. A hang is not reported here, because the sweep
    reports it when it reads the stored runs.
    """
    if not plan.store or plan.options.node_only:
        return ()
    read = partial(accepted_losses, StoreFiles(plan.store, plan.site))
    marks = Pool().one(tuple[str, ...], read, min(plan.options.timeout, _LONGEST_WAIT))
    return () if isinstance(marks, Unknown) else marks


def _with_absolute_path(pattern: str) -> str:
    """Returns the pattern as an absolute path if it names a file, even a file that was removed.

    The command on a node does not run in our working folder.
    """
    first_folder, _, rest = pattern.partition("/")
    is_more_than_a_name = "/" in rest or pattern.endswith(".lua")
    if os.path.isfile(pattern) or (is_more_than_a_name and os.path.isdir(first_folder)):
        return os.path.abspath(pattern)
    return pattern


def _encode_files(folders: Sequence[CheckFolder]) -> dict[str, str]:
    """Returns each file's content in base64. A key such as 0/own.py starts with the folder's number."""
    files = {}
    for number, folder in enumerate(folders):
        for path in folder.files:
            content = read_bytes(path, _MAX_FILE_BYTES)
            files[f"{number}/{path.relative_to(folder.top)}"] = base64.b64encode(content).decode()
    return files


def _why_unfit_for_root(plan: SweepPlan, folders: Sequence[CheckFolder]) -> str:
    """Returns why root must not use the site file or the checks, or an empty string if root may use them.

    An admin who is not root on this machine may be root on the nodes.
    """
    site_file = site_path(plan.site_file)
    trust = plan.site.trust.for_root_elsewhere()
    try:
        if site_file and site_file.is_file():
            # The site file's own `trusted_owners` do not count for the site file itself.
            Trust.of().for_root_elsewhere().require(site_file)
        for folder in folders:
            for path in (*folder.folders, *folder.files):
                trust.require(path)
    except InputError as problem:
        return str(problem)
    return ""
