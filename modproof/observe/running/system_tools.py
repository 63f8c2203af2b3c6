"""Tests whether the system's tools, such as git, still work when a module's libraries hide the system's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from modproof.observe.installs.library_folders import SHARED_LIBRARY, is_system_folder
from modproof.observe.running.failures import explain
from modproof.observe.running.runner import Runner
from modproof.observe.search_path import SYSTEM_PATH, folders, names_in, which
from modproof.system import process

_COMMANDS = (
    "bash -c :",
    "tar --version",
    "curl --version",
    "git --version",
    "ssh -V",
    "rpm --version",
    "dnf --version",
    "zypper --version",
    "apt-get --version",
    "dpkg-deb --version",
)
# git downloads through another program, which has other libraries. Without an address, that prints its usage.
_GIT_DOWNLOADS = "git remote-https 2>&1 | grep usage || git remote-https"
_RISKY_VARIABLES = ("LD_PRELOAD", "PYTHONHOME")
_CACHED_LIBRARY = re.compile(r"(?m)^\s*(\S+) \((?:libc6,)?(?:x86-64|AArch64|64bit)[^)]*\) => (/.*)$")
_TRIED_FILE = re.compile(r"trying file=(/.*)")
_MAX_SUSPECTS = 30


@dataclass(frozen=True)
class BrokenTool:
    """A system tool that works without the module, and not with it."""

    command: str
    text: str
    library: str = ""  # The real path of the module's library that breaks the tool, if it is known.


def may_break_system_tools(
    library_path: Sequence[str], env: Mapping[str, str], before: Mapping[str, str]
) -> bool:
    """Returns whether these folders hide a system library, or the load sets LD_PRELOAD or PYTHONHOME."""
    if any(env.get(name) != before.get(name) for name in _RISKY_VARIABLES):
        return True
    own_folders = [folder for folder in library_path if not is_system_folder(folder)]
    return any(not names_in(folder).isdisjoint(_system_libraries()) for folder in own_folders)


def broken_system_tools(
    runner: Runner, env: Mapping[str, str], before: Mapping[str, str]
) -> tuple[BrokenTool, ...]:
    """Returns the system tools that the module breaks. Tools that the module replaces are not run."""
    broken = []
    with runner.empty_folder() as folder:
        for command in (*_COMMANDS, _GIT_DOWNLOADS):
            name = command.split()[0]
            path = which(name, SYSTEM_PATH.split(":"))
            found = which(name, folders(env, "PATH"))
            if not (path and found and os.path.samefile(path, found)):
                continue
            run = runner.run(command, env, folder)
            done = run.done
            if done.ok or done.timed_out or run.stopped_because:
                continue
            if runner.run(command, before, folder).done.ok:
                shown = command.rpartition("|| ")[2]
                broken.append(
                    BrokenTool(shown, explain(done).text, _library_at_fault(runner, command, env, folder))
                )
    return tuple(broken)


def _library_at_fault(runner: Runner, command: str, env: Mapping[str, str], folder: str) -> str:
    """Returns the real path of the module's library that breaks a command, or an empty string.

    It runs the command with the system's copy of each suspect library in turn. If no single copy fixes the
    command, it prefers a library that the error message names.
    """
    search_path = folders(env, "LD_LIBRARY_PATH")
    tried: list[str] = _TRIED_FILE.findall(
        runner.run(command.rpartition("|| ")[2], {**env, "LD_DEBUG": "libs"}, folder).done.stderr
    )
    suspects = [
        path
        for path in dict.fromkeys(tried)
        if os.path.dirname(path) in search_path
        and not is_system_folder(os.path.dirname(path))
        and os.path.basename(path) in _system_libraries()
        and os.path.exists(path)
    ]
    for suspect in suspects[:_MAX_SUSPECTS]:
        name = os.path.basename(suspect)
        with runner.empty_folder() as in_front:
            os.symlink(_system_libraries()[name], f"{in_front}/{name}")
            if runner.run(
                command, {**env, "LD_LIBRARY_PATH": ":".join([in_front, *search_path])}, folder
            ).done.ok:
                return os.path.realpath(suspect)
    works_without = runner.run(command, {**env, "LD_LIBRARY_PATH": ""}, folder).done.ok
    error_message = explain(runner.run(command, env, folder).done).quote
    suspects.sort(key=lambda suspect: suspect not in error_message)
    return os.path.realpath(suspects[0]) if suspects and works_without else ""


@cache
def _system_libraries() -> dict[str, str]:
    """Returns the path of each library in the loader's cache, by its name."""
    listing = process.run(["/sbin/ldconfig", "-p"], env={}, timeout=10)
    if not listing.ok:
        raise OSError(f"ldconfig {listing.complaint}")
    pairs = reversed(_CACHED_LIBRARY.findall(listing.stdout))
    return {name: path for name, path in pairs if SHARED_LIBRARY.fullmatch(name)}
