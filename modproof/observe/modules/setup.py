"""How the module system is set up: its spider caches, and a fingerprint of its code and settings."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from typing import Any

from modproof.observe.host import contents
from modproof.observe.modules.modulefile import dates_passed, hook_may_refuse
from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders


@dataclass(frozen=True)
class ModuleSetup:
    caches: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Cache file -> its modulefiles.
    fingerprint: str = ""
    hook_may_refuse: bool = False


def observe_setup(session: Session) -> ModuleSetup:
    config = _configuration(session) if session.is_lmod else {}
    caches = {}
    for folder, stamp in config.get("cache") or ():
        cache = f"{folder}/spiderT.lua"
        # Lmod ignores a cache that is older than its timestamp file.
        if os.access(cache, os.R_OK) and not (os.path.exists(stamp or "") and _is_newer(stamp, cache)):
            with open(cache, encoding="utf-8", errors="surrogateescape") as file:
                listed = (re.match(r'\s*(?:\["fn"\]|fn)\s*=\s*"(.*)",', line) for line in file)
                caches[cache] = tuple(dict.fromkeys(found[1] for found in listed if found))
    named = str((config.get("configT") or {}).get("sitePkg"))
    package = contents(named) if os.path.isabs(named) else ""
    return ModuleSetup(caches, _fingerprint(session, config, list(caches)), hook_may_refuse(package))


def _is_newer(first: str, second: str) -> bool:
    return int(os.path.getmtime(first)) > int(os.path.getmtime(second))


def _configuration(session: Session) -> dict[str, Any]:
    try:
        config = json.loads(session.ask("--config-json").stderr)
    except ValueError:
        return {}
    return config if isinstance(config, dict) else {}


def _fingerprint(session: Session, config: dict[str, Any], caches: list[str]) -> str:
    settings = config.get("configT") or {}
    program = os.path.dirname(os.path.realpath(session.command[-1]))
    places = [
        *folders(session.env, "LMOD_PACKAGE_PATH"),
        settings.get("configDir", "/etc/environment-modules"),
    ]
    places += [program, f"{program}/../etc", f"{program}/../../etc"] if session.is_lmod else []
    named = [
        each
        for name in ("LMOD_MODULERC", "LMOD_MODULERCFILE", "MODULERCFILE")
        for each in folders(session.env, name)
    ]
    named += [session.command[-1], str(settings.get("modRC")), *(config.get("rcfileA") or ())]
    digest = hashlib.sha256(session.version.encode())
    inside = (path for place in (*places, *named) for path in glob.glob(f"{glob.escape(place)}/*"))
    for path in sorted({*named, *inside}):
        text = contents(path) if os.path.isfile(path) else ""
        digest.update(f"{path}\0{text}\0{dates_passed(text)}".encode("utf-8", "replace"))
    if settings.get("spdr_loads") not in ("no", None):
        digest.update(str([os.path.getmtime(cache) for cache in caches]).encode())
    return digest.hexdigest()
