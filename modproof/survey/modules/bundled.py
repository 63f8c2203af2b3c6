"""Recognises the trees and modules that belong to the module system or to a user, and not to the site."""

from __future__ import annotations

import os
import re

from modproof.observe.modules.session import Session, is_per_user

# Distributions put these on MODULEPATH whether or not they exist.
_PACKAGED = re.compile(
    r"/etc/(lmod|environment-modules|scl|modulefiles)(/|$)|/usr/share/(lmod|[mM]odules|modulefiles)(/|$)"
)
# This matches the part before the user's name, as in /home/alice or /scratch2/physics/alice.
_PERSONAL = r"/(home|user|scratch|work)[^/]*(/.*)?"
# The modules that come with Lmod or Environment Modules.
_BUNDLED = ("lmod", "settarg", "dot", "module-git", "module-info", "modules", "null", "use.own")


def may_be_absent(folder: str, session: Session) -> bool:
    """Returns whether it is normal that this MODULEPATH folder does not exist.

    Use this for a MODULEPATH that modproof found, and not for one that the admin gave.
    """
    return (
        bool(_PACKAGED.match(folder)) or _is_an_lmod_default(folder, session) or _is_personal(folder, session)
    )


def _is_an_lmod_default(folder: str, session: Session) -> bool:
    if not session.is_lmod:
        return False
    prefix = session.command[-1].rsplit("/", 4)[0]  # The command is PREFIX/lmod/VERSION/libexec/lmod.
    return folder in (f"{prefix}/modulefiles/Linux", f"{prefix}/modulefiles/Core")


def _is_personal(folder: str, session: Session) -> bool:
    """Returns whether the folder belongs to the checking user, or is in the caller's home."""
    if is_per_user(folder, session.env, by_name=False):
        return True
    user = re.escape(session.env["USER"])
    if re.search(rf"{_PERSONAL}/{user}(/|$)", folder):
        return True
    callers_home = os.environ.get("HOME", "").rstrip("/")
    return bool(callers_home) and folder.startswith(f"{callers_home}/")


def is_bundled(module: str) -> bool:
    """Returns whether a module, such as settarg or Core/lmod, comes with the module system."""
    return any(part in _BUNDLED for part in module.split("/")[-2:])
