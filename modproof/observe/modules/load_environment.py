"""Chooses what to keep of the environment after a load.

The complete environment is large, and may hold licence keys.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable

from modproof.base.redaction import Secrets
from modproof.base.secret_forms import is_secret_variable
from modproof.observe.modules.session import Session, is_per_user

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "MODULEPATH")
# These variables show where an install is, even if it has no programs. Their first entry belongs to the
# module that was loaded last.
INSTALL_HINT_VARIABLES = ("CMAKE_PREFIX_PATH", "CPATH", "PYTHONPATH")
_SEARCH_PATH = re.compile(r"([./][^:]*)?(:([./][^:]*)?)*")
# This matches one path. It rejects a list, a pattern, a command line and the // part of a URL.
_ONE_PATH = re.compile(r"/[^/\s;,*?%$\0][^\s;,*?%$\0]*")
_NOT_IN_A_VARIABLE_NAME = re.compile(r"\W")
# The digests leave out Lmod's module table, and the alternative names of loaded modules. A new version can
# take over such a name, for example `latest`.
_BOOKKEEPING = re.compile("_ModuleTable|MODULES_LMALTNAME")
_SYSTEM_PREFIXES = ("_", "LOADEDMODULES", "EBVERSION", "EBEXTSLIST")


def search_paths_of(env: dict[str, str], session: Session) -> dict[str, str]:
    """Returns the variables that say where the software is."""
    kept = {}
    for name in _SEARCH_PATHS:
        if name in env:
            kept[name] = session.scratch.scrub(env[name])
    for name in INSTALL_HINT_VARIABLES:
        if name in env:
            kept[name] = session.scratch.scrub(env[name].partition(":")[0])
    return kept


def paths_in(name: str, values: Iterable[str], session: Session) -> str:
    """Returns the paths among a variable's values, joined by colons.

    Paths in the user's HOME are left out.
    """
    # Use only values that look like a search path. In any other value, the text after a colon may be a
    # password.
    lists = [] if is_secret_variable(name) else list(filter(_SEARCH_PATH.fullmatch, values))
    paths = list(filter(_ONE_PATH.fullmatch, ":".join(lists).split(":")))
    return ":".join(path for path in paths if not is_per_user(path, session.env, by_name=False))


def secrets_in(env: dict[str, str], session: Session) -> Secrets:
    """Returns the secrets in the variables that the load set.

    Most values are paths, which hold no secret. They are ignored unless the variable's name suggests a
    secret.
    """
    variables = [
        (name, value)
        for name, value in env.items() - session.env.items()
        if is_secret_variable(name) or not (value.startswith("/") or name.startswith(_SYSTEM_PREFIXES))
    ]
    return Secrets.in_variables(sorted(variables))


def digests_of(env: dict[str, str], session: Session) -> tuple[str, str]:
    """Returns a digest of the variables' names, and a digest of their values."""
    names = sorted(name for name in env if not _BOOKKEEPING.search(name))
    values = session.scratch.scrub("\0".join(env[name] for name in names))
    return _digest("\0".join(names)), _digest(values)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def root_of(name: str, env: dict[str, str], before: dict[str, str]) -> str | None:
    """Returns the module's install folder, or None if it is not known.

    The folder comes from a variable that the load set and that is named after the module, such as EBROOTZLIB.
    """
    packages = name.split("/")[:-1] or [name]
    for package in reversed(packages):
        for variable in _root_variables(package):
            value = env.get(variable, "")
            is_one_path = value.startswith("/") and ":" not in value
            if not is_one_path or value == before.get(variable):
                continue
            if not is_per_user(value, before, by_name=False):
                return os.path.normpath(value)
    return None


def _root_variables(package: str) -> tuple[str, ...]:
    """Returns the names of the variables that may hold a package's install folder.

    For NCCL-tests, they are EBROOTNCCLMINTESTS (EasyBuild's spelling), NCCL_TESTS_ROOT and so on.
    """
    upper = package.upper()
    spelt_out = upper.replace("-", "MIN").replace("+", "PLUS").replace("#", "HASH")
    easybuild = _NOT_IN_A_VARIABLE_NAME.sub("", spelt_out)
    plain = _NOT_IN_A_VARIABLE_NAME.sub("_", upper)
    return f"EBROOT{easybuild}", f"{plain}_ROOT", f"{plain}_HOME", f"{plain}_PREFIX", f"{plain}_DIR"
