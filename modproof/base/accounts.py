"""The accounts that modproof runs as, and the accounts whose files root trusts."""

from __future__ import annotations

import grp
import os
import pwd
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from modproof.base.errors import InputError
from modproof.base.resources import INSTALL


@dataclass(frozen=True)
class Account:
    """A user, with the ids of its groups."""

    name: str
    uid: int
    gid: int
    groups: tuple[int, ...]

    @classmethod
    def named(cls, name: str) -> Account:
        """Returns the account with this name. Raises InputError if this node has none."""
        try:
            entry = pwd.getpwnam(name)
        except (KeyError, ValueError):
            raise InputError(f"there is no user '{name}' on this node") from None
        return cls(name, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(name, entry.pw_gid)))

    @classmethod
    def current(cls) -> Account:
        """Returns the effective user and groups of this process."""
        return cls(user_name(os.geteuid()), os.geteuid(), os.getegid(), tuple(os.getgroups()))

    def is_in(self, group: str) -> bool:
        """Whether the account is a member of the named group."""
        try:
            return grp.getgrnam(group).gr_gid in (self.gid, *self.groups)
        except KeyError:
            return False

    def become(self) -> None:
        """Switches this process to the account, and gives up root permanently."""
        if os.geteuid() != self.uid:
            os.setgroups(self.groups)
            os.setgid(self.gid)
            os.setuid(self.uid)


def user_name(uid: int) -> str:
    """Returns the name of a uid, or its number if it has no name."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def checking_account(asked: str | None, configured: str | None) -> Account:
    """Returns the checking user: an ordinary account if root started modproof, and otherwise the caller."""
    if os.geteuid() == 0:
        return Account.named(asked or configured or "nobody")
    current = Account.current()
    if asked and asked != current.name:
        raise InputError(f"only root can check as '{asked}'; you are {current.name}")
    return current


@contextmanager
def acting_as(name: str | None) -> Iterator[None]:
    """Lets root work on files as another account, for filesystems that squash root."""
    if name is None or os.geteuid() != 0:
        yield
        return
    account, before = Account.named(name), Account.current()
    try:
        os.setgroups(account.groups)
        os.setegid(account.gid)
        os.seteuid(account.uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(before.gid)
        os.setgroups(before.groups)


@dataclass(frozen=True)
class Trust:
    """The users and groups whose files and links root trusts.

    It is enforced only for root, since other users have no privilege to lose.
    """

    uids: frozenset[int]
    gids: frozenset[int]
    enforced: bool

    @classmethod
    def of(cls, owners: Iterable[str] = ()) -> Trust:
        """Trusts root, the owner of this install, the admin behind sudo, and `owners`.

        In `owners`, `@name` is a group.
        """
        uids, gids = {0, INSTALL.stat().st_uid}, {0}
        if os.environ.get("SUDO_UID", "").isdecimal():
            uids.add(int(os.environ["SUDO_UID"]))
        for owner in owners:
            try:
                if owner.startswith("@"):
                    gids.add(grp.getgrnam(owner[1:]).gr_gid)
                else:
                    uids.add(pwd.getpwnam(owner).pw_uid)
            except KeyError:
                continue  # An account that this node does not know owns nothing here.
        return cls(frozenset(uids), frozenset(gids), enforced=os.getuid() == 0)

    def for_root_elsewhere(self) -> Trust:
        """Returns the trust for files that the caller sends to root on another node. It adds the caller."""
        gids = self.gids
        if os.getgid() == os.getuid():  # The caller's private group.
            gids = gids | {os.getgid()}
        return Trust(self.uids | {os.getuid()}, gids, enforced=True)

    def owns(self, info: os.stat_result) -> bool:
        """Whether the file's owner is trusted."""
        return not self.enforced or info.st_uid in self.uids

    def objection(self, info: os.stat_result) -> str | None:
        """Returns why an untrusted account could have changed this file or folder, or None."""
        if not self.enforced:
            return None
        if not self.owns(info):
            return f"belongs to {user_name(info.st_uid)}"
        if stat.S_ISLNK(info.st_mode):
            return None  # A link's mode means nothing.
        if stat.S_ISDIR(info.st_mode) and info.st_mode & stat.S_ISVTX:
            return None  # In a sticky folder, nobody can replace another's file.
        if info.st_mode & stat.S_IWOTH:
            return "is writable by everyone"
        if info.st_mode & stat.S_IWGRP and info.st_gid not in self.gids:
            return "is writable by its group"
        return None

    def require(self, path: Path) -> None:
        """Refuses a file that an untrusted account could have written or swapped."""
        if not self.enforced:
            return
        named, real = Path(os.path.abspath(path)), Path(os.path.realpath(path))
        for step in dict.fromkeys((named, *named.parents, real, *real.parents)):
            try:
                objection = self.objection(step.lstat())
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from None
            if objection:
                raise InputError(
                    f"root does not trust {path}: {step} {objection}; "
                    "change its owner or mode, or add the owner to trusted_owners in the site file"
                )
