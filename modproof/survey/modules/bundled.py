"""Tells the site's own trees and modules from those that a module system or a user brings along."""

from __future__ import annotations

import os
import re

from modproof.observe.modules.session import Session, is_per_user

# Distributions put these on MODULEPATH whether or not they exist.
_PACKAGED = re.compile(
    r"/etc/(lmod|environment-modules|scl|modulefiles)(/|$)|/usr/share/(lmod|[mM]odules|modulefiles)(/|$)"
)
# What comes before the user's name in a folder such as /home/alice or /scratch2/physics/alice.
_PERSONAL = r"/(home|user|scratch|work)[^/]*(/.*)?"
# The modules that come with Lmod or Environment Modules.
_BUNDLED = ("lmod", "settarg", "dot", "module-git", "module-info", "modules", "null", "use.own")


def may_be_absent(folder: str, session: Session) -> bool:
    """Whether it is normal for this folder not to exist. For a MODULEPATH that was found, not given."""
    return (
        bool(_PACKAGED.match(folder)) or _is_an_lmod_default(folder, session) or _is_personal(folder, session)
    )


def _is_an_lmod_default(folder: str, session: Session) -> bool:
    if not session.is_lmod:
        return False
    prefix = session.command[-1].rsplit("/", 4)[0]  # The command is PREFIX/lmod/VERSION/libexec/lmod.
    return folder in (f"{prefix}/modulefiles/Linux", f"{prefix}/modulefiles/Core")


def _is_personal(folder: str, session: Session) -> bool:
    """Whether the folder is the checking user's own, or lies in the caller's home."""
    if is_per_user(folder, session.env, by_name=False):
        return True
    user = re.escape(session.env["USER"])
    if re.search(rf"{_PERSONAL}/{user}(/|$)", folder):
        return True
    callers_home = os.environ.get("HOME", "").rstrip("/")
    return bool(callers_home) and folder.startswith(f"{callers_home}/")


def is_bundled(module: str) -> bool:
    """Whether a module, such as settarg or Core/lmod, comes with the module system."""
    return any(part in _BUNDLED for part in module.split("/")[-2:])
