"""Reads how the module system is set up: its spider caches, and a fingerprint of its code and settings."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from typing import Any

from modproof.base.files import contents
from modproof.observe.modules.modulefile import dates_passed
from modproof.observe.modules.session import Session
from modproof.observe.search_path import folders
from modproof.system.workers import sign_of_life

# A modulefile in a spider cache: ["fn"] = "/apps/modules/zlib/1.3.lua",
_CACHED_FILE = re.compile(r'\s*(?:\["fn"\]|fn)\s*=\s*"(.*)",')


@dataclass(frozen=True)
class ModuleSetup:
    """The module system's spider caches, and a fingerprint that shows if earlier loads are still valid."""

    caches: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Cache file -> its modulefiles.
    cache_problem: str = ""  # How Lmod fails when it reads the caches.
    fingerprint: str = ""


def observe_setup(session: Session) -> ModuleSetup:
    """Reads the module system's configuration and the spider caches that it would use."""
    config = _configuration(session) if session.is_lmod else {}
    caches = {}
    for folder, timestamp_file in config.get("cache") or ():
        cache = f"{folder}/spiderT.lua"
        if _is_in_use(cache, timestamp_file):
            caches[cache] = _modulefiles_in(cache)
    return ModuleSetup(
        caches=caches,
        cache_problem=_problem_with_the_cache(session) if caches else "",
        fingerprint=_fingerprint(session, config, list(caches)),
    )


def _problem_with_the_cache(session: Session) -> str:
    """Runs the commands that read the cache, and returns the first failure.

    A failure counts only if the same command works without the cache.
    """
    for words in (["avail"], ["--terse", "spider"]):
        sign_of_life()
        answer = session.ask(*words)
        if not (answer.ok or answer.timed_out or answer.flooded) and session.ask("--ignore_cache", *words).ok:
            return f"'module {words[-1]}' {answer.complaint}"
    return ""


def _is_in_use(cache: str, timestamp_file: str | None) -> bool:
    """Returns whether Lmod would use this cache.

    Lmod ignores a cache that is older than its timestamp file.
    """
    if not os.access(cache, os.R_OK):
        return False
    if not timestamp_file or not os.path.exists(timestamp_file):
        return True
    return int(os.path.getmtime(timestamp_file)) <= int(os.path.getmtime(cache))


def _modulefiles_in(cache: str) -> tuple[str, ...]:
    paths = []
    with open(cache, encoding="utf-8", errors="surrogateescape") as file:
        for line in file:
            if found := _CACHED_FILE.match(line):
                paths.append(found[1])
    return tuple(dict.fromkeys(paths))


def _configuration(session: Session) -> dict[str, Any]:
    """Returns Lmod's configuration, or an empty dict if Lmod does not print it as JSON."""
    try:
        config = json.loads(session.ask("--config-json").stderr)
    except ValueError:
        return {}
    return config if isinstance(config, dict) else {}


def _fingerprint(session: Session, config: dict[str, Any], caches: list[str]) -> str:
    """Returns a digest that changes when the module system's version, code or settings change."""
    digest = hashlib.sha256(session.version.encode())
    for path in _code_and_settings(session, config):
        text = contents(path) if os.path.isfile(path) else ""
        digest.update(f"{path}\0{text}\0{dates_passed(text)}".encode("utf-8", "replace"))
    settings = config.get("configT") or {}
    loads_use_the_cache = settings.get("spdr_loads") not in ("no", None)
    if loads_use_the_cache:
        times = [os.path.getmtime(cache) for cache in caches]
        digest.update(str(times).encode())
    return digest.hexdigest()


def _code_and_settings(session: Session, config: dict[str, Any]) -> list[str]:
    """Returns the paths, other than modulefiles, whose contents can change a load."""
    settings = config.get("configT") or {}
    rc_files = config.get("rcfileA") or ()
    paths = {session.command[-1], str(settings.get("modRC")), *rc_files}
    for variable in ("LMOD_MODULERC", "LMOD_MODULERCFILE", "MODULERCFILE"):
        paths.update(folders(session.env, variable))

    to_list = list(paths)  # The path of an rc file may also be a folder of rc files.
    to_list += folders(session.env, "LMOD_PACKAGE_PATH")
    to_list.append(settings.get("configDir", "/etc/environment-modules"))
    if session.is_lmod:
        libexec = os.path.dirname(os.path.realpath(session.command[-1]))
        to_list += [libexec, f"{libexec}/../etc", f"{libexec}/../../etc"]
    for folder in to_list:
        paths.update(glob.glob(f"{glob.escape(folder)}/*"))
    return sorted(paths)
