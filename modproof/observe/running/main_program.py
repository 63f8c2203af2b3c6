"""Makes the trial that starts one program of a module for which EasyBuild recorded no command.

Only running a program shows whether it uses an instruction that this CPU does not have.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection, Iterator

from modproof.observe.installs.software.programs import files_for_users, programs_among
from modproof.observe.running.own_files import OwnFiles
from modproof.observe.running.trial import Trial
from modproof.observe.search_path import names_in
from modproof.results.check_ids import Check

_TIME_LIMIT = 10.0  # A program that does not know the option may start its real work.
_OTHER_OPTIONS = ("-version", "--help", "-h", "version")


def program_named_after(package: str, files: OwnFiles) -> str:
    """Returns the path of the module's own program that has the module's name, or an empty string."""
    names = (name for folder in files.program_folders for name in sorted(names_in(folder)))
    paths = (files.program(name) for name in names if _simplified(name) == _simplified(package))
    return next((path for path in paths if path and not files.ownership.is_in_host_runtime(path)), "")


def main_program_trial(
    named_program: str, files: OwnFiles, broken: Collection[str], *, may_guess: bool
) -> Trial | None:
    """Returns a trial that asks one of the module's own programs for its version, or None.

    The first choice is `named_program`, the program with the module's name. With `may_guess`, the next
    choices are a binary that EasyBuild's sanity check names, and then the largest binary. The programs in
    `broken` are ignored, because they are reported even without --deep.
    """
    candidates = _own_programs(files) if may_guess else filter(None, [named_program])
    healthy = [each for each in programs_among(candidates) if not (each.problem or each.path in broken)]
    named = [program.path for program in healthy if program.path == named_program]
    binaries = [program.path for program in healthy if program.binary]
    binaries.sort(
        key=lambda path: (files.ownership.is_sanity_path(path), os.path.getsize(path)), reverse=True
    )
    if not (named or binaries):
        return None
    path = (named or binaries)[0]
    program = shlex.quote(path)  # Use the path, because a shell builtin may have the same name.
    return Trial(
        Check.MAIN_PROGRAM,
        f"`{os.path.basename(path)} --version`",
        f"{program} --version",
        otherwise=tuple(f"{program} {option}" for option in _OTHER_OPTIONS),
        time_limit=_TIME_LIMIT,
    )


def _own_programs(files: OwnFiles) -> Iterator[str]:
    for folder in files.program_folders:
        for path in files_for_users(folder):
            if files.program(os.path.basename(path)) == path and not files.ownership.is_in_host_runtime(path):
                yield path


def _simplified(name: str) -> str:
    """Normalises a name for comparison. It removes a prefix such as py- or r-, which Spack adds."""
    return re.sub("^(py|r|perl)-", "", os.path.basename(name).lower()).replace("-", "_")
