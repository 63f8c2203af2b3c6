"""Tells the site's own trees and modules from those that a module system or a user brings along."""

from __future__ import annotations

import os
import re

from modproof.observe.modules.session import Session, is_per_user

# Distributions put these on MODULEPATH whether or not they exist.
_PACKAGED = re.compile(
    r"/etc/(lmod|environment-modules|scl|modulefiles)(/|$)|/usr/share/(lmod|[mM]odules|modulefiles)(/|$)"
)
_PERSONAL = r"/(home|user|scratch|work)[^/]*(/.*)?"
_BUNDLED = ("lmod", "settarg", "dot", "module-git", "module-info", "modules", "null", "use.own")


def may_be_absent(folder: str, session: Session) -> bool:
    """Of a folder on a MODULEPATH that was found, not named."""
    prefix = session.command[-1].rsplit("/", 4)[0]  # PREFIX/lmod/VERSION/libexec/lmod
    lmods_own = session.is_lmod and folder in (f"{prefix}/modulefiles/{each}" for each in ("Linux", "Core"))
    callers_home = os.environ.get("HOME", "").rstrip("/")
    return (
        bool(_PACKAGED.match(folder))
        or lmods_own
        or is_per_user(folder, session.env, by_name=False)
        or bool(re.search(rf"{_PERSONAL}/{re.escape(session.env['USER'])}(/|$)", folder))
        or bool(callers_home and folder.startswith(f"{callers_home}/"))
    )


def is_bundled(module: str) -> bool:
    return any(part in _BUNDLED for part in module.split("/")[-2:])
