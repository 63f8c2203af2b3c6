"""Makes the scratch folder of a run, which is a private temporary folder.

It holds the checking user's HOME and TMPDIR, and copies of the files that child processes need.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from modproof.base.accounts import Account
from modproof.base.errors import InputError
from modproof.base.resources import data_folder
from modproof.results.causes import Cause
from modproof.system import process, temporary
from modproof.system.workers import Pool

_USUAL_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_MIN_FREE_BYTES = 16 << 20
_TIMEOUT = 5.0


class NoScratch(InputError):
    """No temporary folder on this node is usable."""


@dataclass(frozen=True)
class Scratch:
    """The paths in one run's scratch folder."""

    top: str

    @property
    def home(self) -> str:
        """The checking user's HOME."""
        return f"{self.top}/home"

    @property
    def tmp(self) -> str:
        """The checking user's TMPDIR."""
        return f"{self.top}/tmp"

    @property
    def work(self) -> str:
        """The parent of the folders that a site's checks share with the checking user.

        Only that user's group can enter it.
        """
        return f"{self.top}/work"

    def file(self, name: str) -> str:
        """Returns the path for one of our own files. The checking user can read it, but not change it."""
        return f"{self.top}/{name}"

    def scrub(self, text: str) -> str:
        """Replaces the folder's random name with `<scratch>`, so that nodes and runs give the same text."""
        return text.replace(self.top, "<scratch>")

    def unscrub(self, text: str) -> str:
        """Replaces `<scratch>` with this run's folder, in a text that another run has scrubbed."""
        return text.replace("<scratch>", self.top)


@contextmanager
def scratch_for(account: Account) -> Iterator[Scratch]:
    """Yields a new scratch folder, and removes it afterwards. Raises NoScratch if none can be made.

    It is made in the first temporary folder that has room and in which the user can run a program.
    """
    candidates = _candidates()
    for folder in candidates:
        top = Pool().one(str, partial(_make, folder, account), _TIMEOUT)
        if isinstance(top, str):
            with temporary.in_use(top):
                temporary.remove_abandoned(folder)
                yield Scratch(top)
            return
        if top.cause != Cause.TIMEOUT:
            temporary.remove_abandoned(folder)  # Abandoned folders may be the reason why it is full.
    raise NoScratch(f"no usable temporary folder for {account.name} in {', '.join(candidates)}")


def _candidates() -> list[str]:
    named = os.environ.get("TMPDIR", "")
    if os.path.isabs(named):
        return list(dict.fromkeys([named, *_USUAL_FOLDERS]))
    return list(_USUAL_FOLDERS)


def _make(folder: str, account: Account) -> str:
    """Makes a scratch folder in `folder`, and returns its path. Runs in a worker.

    Raises OSError if `folder` is not usable.
    """
    if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
        raise OSError(f"{folder} is full")
    os.umask(0o022)
    scratch = Scratch(temporary.make_folder(folder))
    try:
        _make_user_folders(scratch, account)
        _copy_our_files(scratch)
        _try_a_program(scratch, account)
    except BaseException:
        temporary.remove_folder(scratch.top)
        raise
    return scratch.top


def _make_user_folders(scratch: Scratch, account: Account) -> None:
    for folder in (scratch.home, scratch.tmp):
        os.mkdir(folder, 0o700)
        os.chown(folder, account.uid, account.gid)
    os.mkdir(scratch.work, 0o710)
    os.chown(scratch.work, -1, account.gid)


def _copy_our_files(scratch: Scratch) -> None:
    """Copies the probe's files and our scripts, since the checking user may be unable to read our install."""
    for folder in ("checks/probe", "observe/modules/scripts"):
        for source in data_folder(folder).iterdir():
            if source.is_file() and not source.name.endswith(".pyc"):
                Path(scratch.file(source.name)).write_bytes(source.read_bytes())
    Path(scratch.file("one-line")).write_text("\n")


def _try_a_program(scratch: Scratch, account: Account) -> None:
    """Raises OSError if the user cannot run a program in the scratch folder.

    The filesystem may be mounted noexec, or the user may be unable to enter a folder above it.
    """
    trial = Path(scratch.file("trial"))
    trial.write_text("#!/bin/sh\n")
    trial.chmod(0o755)
    if not process.run([str(trial)], env={}, timeout=_TIMEOUT, account=account).ok:
        raise OSError(f"{account.name} cannot run a program in {scratch.top}")
