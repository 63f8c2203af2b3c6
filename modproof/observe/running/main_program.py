"""Starts one program of a module for which nothing is recorded. Only that shows an unknown instruction."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence

from modproof.observe.installs.ownership import Ownership
from modproof.observe.installs.programs import files_for_users, programs_among
from modproof.observe.running.trial import Trial
from modproof.observe.search_path import SYSTEM_PATH, folders, which
from modproof.results.check_ids import Check

_TIME_LIMIT = 10.0  # It may not know the option, and start its work.


def main_program_trial(
    package: str,
    own_path: Sequence[str],
    ownership: Ownership,
    broken: Collection[str],
    env: Mapping[str, str],
) -> Trial | None:
    """Asks one of the module's own programs for its version: the one of its name, or else the largest binary.

    The default check has told of those in `broken`.
    """
    places = [folder for folder in own_path if folder not in SYSTEM_PATH.split(":")]
    paths = [path for folder in places for path in files_for_users(folder) if path not in broken]
    programs = programs_among(path for path in paths if not ownership.is_of_a_dependency(path))
    sound = [program for program in programs if not program.trouble]
    named = [program for program in sound if _simplified(program.path) == _simplified(package)]
    binaries = [program for program in sound if program.binary]
    binaries.sort(key=lambda program: os.path.getsize(program.path), reverse=True)
    for program in named or binaries:
        name = os.path.basename(program.path)
        if which(name, folders(env, "PATH")) == program.path:
            command = f"{shlex.quote(program.path)} --version"  # Its name may be that of a builtin.
            return Trial(Check.MAIN_PROGRAM, f"`{name} --version`", command, time_limit=_TIME_LIMIT)
    return None


def _simplified(name: str) -> str:
    """Spack writes py- or r- before the name of a package."""
    return re.sub("^(py|r|perl)-", "", os.path.basename(name).lower()).replace("-", "_")
