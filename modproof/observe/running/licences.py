"""Finds out whether a module uses a licence server. Running such software may take a licence from a user."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from modproof.base.files import contents
from modproof.observe.search_path import names_in

_VARIABLE = re.compile(
    r"(?i).*(LICEN[CS]E|_LIC_|_LIC$|LICSERV|LMGRD|FLEXLM).*|ANSYSLI_SERVERS|LSHOST|LSFORCEHOST"
)
_PORT_AT_HOST = re.compile(r"\d*@[\w.-]+|[\w.-]+:\d+")
_NAMES_A_SERVER = re.compile(r"(?m)^[ \t]*(SERVER \S+ \S|HOST \S+ \S|USE_SERVER|TOKENSERVER=)")
_LICENCE_FOLDER = re.compile(r"(?i)licen[cs](es?|ing)|.*\.lic|licen[cs]e\.dat")
_MAX_FILES = 20


def licence_setting(env: Mapping[str, str], before: Mapping[str, str], roots: Sequence[str]) -> str | None:
    """Returns a variable that the load set, or an installed file, that names a licence server, or None.

    It returns only the variable's name or the file's path, because values may be secret.
    """
    for name, value in env.items():
        if value == before.get(name) or name.startswith(("EBROOT", "EBVERSION", "EBDEVEL", "__")):
            continue
        if _VARIABLE.fullmatch(name) and value and _leads_to_a_server(name, value):
            return name
    for root in roots:
        for name in sorted(filter(_LICENCE_FOLDER.fullmatch, names_in(root))):
            if _file_names_a_server(f"{root}/{name}"):
                return f"{root}/{name}"
    return None


def _leads_to_a_server(name: str, value: str) -> bool:
    if _PORT_AT_HOST.search(value) or re.search("(?i)SERVER|HOST", name):
        return True
    paths = value.split(":")
    # A file that the checking user cannot read may name a server too.
    if any(os.path.exists(path) and not os.access(path, os.R_OK) for path in paths):
        return True
    return any(map(_file_names_a_server, paths))


def _file_names_a_server(path: str) -> bool:
    """Returns whether this licence file, or one of the first files in this folder, names a server."""
    files = [path, *(f"{path}/{file}" for file in sorted(names_in(path))[:_MAX_FILES])]
    return any(os.path.isfile(file) and _NAMES_A_SERVER.search(contents(file)) for file in files)
