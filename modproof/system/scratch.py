"""A private temporary folder: the user's HOME and TMPDIR, and copies of what children need."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from modproof.base.accounts import Account
from modproof.base.errors import InputError
from modproof.base.resources import PACKAGE, data_folder
from modproof.system import process
from modproof.system.workers import Pool

_ROOM = 16 << 20
_PATIENCE = 5.0


class NoScratch(InputError):
    pass


@dataclass(frozen=True)
class Scratch:
    top: str

    @property
    def home(self) -> str:
        return f"{self.top}/home"

    @property
    def tmp(self) -> str:
        return f"{self.top}/tmp"

    @property
    def work(self) -> str:
        """Holds the folders that a site's checks share with the user. No other user can enter it."""
        return f"{self.top}/work"

    def file(self, name: str) -> str:
        """One of our own files, where the user can read it and cannot change it."""
        return f"{self.top}/{name}"

    def scrub(self, text: str) -> str:
        """Takes the random name out, so that like nodes and like runs read alike."""
        return text.replace(self.top, "<scratch>")


@contextmanager
def scratch_for(account: Account) -> Iterator[Scratch]:
    """In the first temporary folder that has room and where the user can run a program."""
    candidates = dict.fromkeys(filter(None, (os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm")))
    for folder in filter(os.path.isabs, candidates):
        top = Pool().one(str, partial(_make, folder, account), _PATIENCE)
        if isinstance(top, str):
            try:
                yield Scratch(top)
            finally:
                Pool().one(bool, partial(_remove, top), 60)
            return
    raise NoScratch(f"no usable temporary folder for {account.name} in {', '.join(candidates)}")


def _make(folder: str, account: Account) -> str:
    if shutil.disk_usage(folder).free < _ROOM:
        raise OSError(f"{folder} is full")
    scratch = Scratch(tempfile.mkdtemp(prefix="modproof-", dir=folder))
    try:
        os.umask(0o022)
        os.chmod(scratch.top, 0o711)
        for own in (scratch.home, scratch.tmp):
            os.mkdir(own, 0o700)
            os.chown(own, account.uid, account.gid)
        os.mkdir(scratch.work, 0o710)
        os.chown(scratch.work, -1, account.gid)
        for source in (
            *(data_folder("checks") / "probe").glob("*.*"),
            PACKAGE / "observe/modules/lmod_server.lua",
        ):
            shutil.copyfile(source, scratch.file(source.name))
        Path(scratch.file("one-line")).write_text("\n")
        trial = Path(scratch.file("trial"))
        trial.write_text("#!/bin/sh\n")
        trial.chmod(0o755)
        if not process.run([str(trial)], env={}, timeout=_PATIENCE, account=account).ok:
            raise OSError(f"{account.name} cannot run a program in {folder}")
    except BaseException:
        _remove(scratch.top)
        raise
    return scratch.top


def _remove(top: str) -> bool:
    if os.geteuid() != 0:  # Root is not stopped by a folder left read-only.
        process.run(["/bin/chmod", "-R", "u+rwX", top], env={}, timeout=_PATIENCE)
    shutil.rmtree(top, ignore_errors=True)
    return True
