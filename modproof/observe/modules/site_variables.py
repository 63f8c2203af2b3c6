"""Finds the variables of a software stack that the caller has set up, for example with EESSI's `init/bash`.

The stack's hooks and modulefiles rely on these variables. The caller's other variables stay out of the check,
since they may hold secrets, or hide a fault that users have.
"""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Mapping

from modproof.base.files import contents
from modproof.base.redaction import Secrets
from modproof.base.secret_forms import is_secret_variable
from modproof.observe.search_path import folders

_HOOK_SETTINGS = ("LMOD_PACKAGE_PATH", "MODULES_SITECONFIG")
_CALLERS_OWN_VARIABLE = re.compile(
    r"HOME|(OLD)?PWD|TMP(DIR)?|USER|LOGNAME|HOSTNAME|SHELL|TERM|.*PATH|LD_.*|LOADEDMODULES|_.*"
    r"|(SLURM|PBS|SSH|SUDO|XDG|CUDA|MODPROOF)_.*"
)
_GENERAL_FOLDERS = ("/", "/usr", "/usr/local", "/opt", "/var", "/home", "/tmp")
_WORD = re.compile(r"\w+")


def variables_of_the_stack(
    caller: Mapping[str, str], login: Mapping[str, str], *, with_path: bool
) -> dict[str, str]:
    """Returns the caller's variables for the module trees and hooks that a login does not have.

    There are three kinds: variables that name a folder above the trees, such as EESSI_PREFIX; variables whose
    names start with the same word, such as EESSI_VERSION; and variables that the hooks mention.

    With `with_path`, the caller's PATH entries in those folders are added to the login's PATH.
    """
    hooks = _added(caller, login, _HOOK_SETTINGS)
    stack_paths = [*_added(caller, login, ["MODULEPATH"]), *hooks]

    def is_a_prefix(folder: str) -> bool:
        folder = folder.rstrip("/") or "/"
        is_general = folder in (*_GENERAL_FOLDERS, caller.get("HOME"))
        return not is_general and any(f"{stack_path}/".startswith(f"{folder}/") for stack_path in stack_paths)

    candidates = {name: value for name, value in caller.items() if _may_be_kept(name, value)}
    prefixes = {name: value for name, value in candidates.items() if is_a_prefix(value)}
    families = {name.partition("_")[0] for name in prefixes}
    named = _words_in(hooks)
    kept = {
        name: value
        for name, value in candidates.items()
        if name.partition("_")[0] in families or name in named
    }
    inside = tuple(f"{prefix.rstrip('/')}/" for prefix in prefixes.values())
    programs = [
        folder
        for folder in _added(caller, login, ["PATH"])
        if folder.startswith(inside) or is_a_prefix(folder.rpartition("/")[0])
    ]
    if programs and with_path:
        kept["PATH"] = ":".join([*programs, login["PATH"]])
    return kept


def _added(caller: Mapping[str, str], login: Mapping[str, str], names: Iterable[str]) -> list[str]:
    """Returns the folders that the caller has in these search paths, and the login does not."""
    return [path for name in names for path in folders(caller, name) if path not in folders(login, name)]


def _may_be_kept(name: str, value: str) -> bool:
    is_secret = is_secret_variable(name) or bool(Secrets.in_variables([(name, value)]))
    return not is_secret and not _CALLERS_OWN_VARIABLE.fullmatch(name)


def _words_in(hooks: Iterable[str]) -> set[str]:
    words: set[str] = set()
    for stack_path in hooks:
        for path in (stack_path, *glob.glob(f"{glob.escape(stack_path)}/*.lua")):
            words.update(_WORD.findall(contents(path)))
    return words
