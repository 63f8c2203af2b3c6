"""Makes trials from the commands and imports that EasyBuild's log records as passing."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from modproof.observe.installs.easybuild.easybuild_log import SanityStep
from modproof.observe.installs.easybuild.easyconfig import module_names
from modproof.observe.installs.software.programs import Importance
from modproof.observe.running.harmless_commands import is_harmless
from modproof.observe.running.python_packages import import_trial
from modproof.observe.running.trial import Trial
from modproof.results.check_ids import Check

_PASSED_COMMAND = re.compile(r"(?s)sanity check command (.*?) ran successfully!")
_STARTED = re.compile(r"(?s)(?:Running (?:interactive )?shell command in [^\n]*:\n\t|running cmd: )(.*)")
_PASSED_EXTENSION = re.compile(
    r"Sanity check for '(.+)' extension passed!|Sanity check for (\S+) successful!"
)
_PYTHON_IMPORT = re.compile(r"""(?:\w+=\S+ +)*\S*python[\d.]*(?: -s)? -c "import ([\w.]+)"\s*""")
_PERL_LOOKUP = re.compile(r"perldoc -lm ([\w:]+)\s*")
_R_SESSION = re.compile(r"R -q --no-save\s*")
_R_ECHO = re.compile(r"(?m)^> library\(([\w.]+)\)")
_ABSOLUTE_PATH = re.compile(r"""(?:^|[\s='":])(/[\w.+-]+/[^\s'":;|&]+)""")
_SYSTEM_FOLDERS = ("/usr/", "/bin/", "/dev/null")


def recorded_commands(
    step: SanityStep, root: str, env: Mapping[str, str], allowed: Sequence[str]
) -> tuple[list[Trial], list[str]]:
    """Returns the trials for the recorded commands that are safe to replay, and the other commands.

    `allowed` has the site file's globs for more commands to replay.
    """
    trials, left_out = [], []
    for command in dict.fromkeys(_commands_in(step)):
        if step.install_folder:
            command = command.replace(step.install_folder, root)
        is_safe = is_harmless(command) and _needs_only_installed_files(command, root, env)
        if is_safe or any(command == glob or fnmatchcase(command, glob) for glob in allowed):
            trials.append(Trial(Check.SANITY_COMMANDS, f"`{command}`", command))
        else:
            left_out.append(command)
    return trials, left_out


def recorded_imports(step: SanityStep, root: str, python: str) -> list[Trial]:
    """Returns a trial for each Python, R or Perl package whose test is in the log of this install."""
    trials = []
    for command, later_records in _runs_in(step):
        passed = next(filter(None, map(_PASSED_EXTENSION.match, later_records)), None)
        if found := _PYTHON_IMPORT.fullmatch(command):
            if not any(re.match("Shell command failed", record, re.IGNORECASE) for record in later_records):
                trials.append(import_trial(python, found[1]))
        elif found := _PERL_LOOKUP.fullmatch(command):
            # EasyBuild only looked the file up, and some packages load only from inside another.
            code = shlex.quote(f"require {found[1]}")
            trials.append(
                Trial(Check.IMPORTS, f"Perl's {found[1]}", f"perl -e {code}", bearing=Importance.UNDECIDED)
            )
        elif _R_SESSION.fullmatch(command):
            echoed = _R_ECHO.search("\n".join(later_records))
            extension = passed and (passed[1] or passed[2])
            # The logs of EasyBuild 3 and 4 name only the extension, whose package may have another name.
            name = echoed[1] if echoed else extension and module_names(root).get(extension, extension)
            if name and re.fullmatch(r"[\w.]+", name):
                trials.append(Trial(Check.IMPORTS, f"R's {name}", f"R -q --no-save -e 'library({name})'"))
    return list(dict.fromkeys(trials))


def _commands_in(step: SanityStep) -> Iterator[str]:
    """Yields the install's sanity commands that passed.

    It also yields the tests of extensions in languages other than Python, Perl and R.
    """
    for record in step.records:
        if found := _PASSED_COMMAND.match(record):
            yield found[1].strip()
    for command, later_records in _runs_in(step):
        is_known = any(pattern.fullmatch(command) for pattern in (_PYTHON_IMPORT, _PERL_LOOKUP, _R_SESSION))
        if not is_known and any(
            re.match(r"Sanity check for '.+' extension passed", line) for line in later_records
        ):
            yield command


def _runs_in(step: SanityStep) -> list[tuple[str, list[str]]]:
    """Returns each command that EasyBuild started, with the log records up to the next command."""
    runs: list[tuple[str, list[str]]] = []
    for record in step.records:
        if found := _STARTED.match(record):
            runs.append((found[1].strip(), []))
        elif runs:
            runs[-1][1].append(record)
    return runs


def _needs_only_installed_files(command: str, root: str, env: Mapping[str, str]) -> bool:
    """Returns whether a command uses only paths and variables that still exist after the build.

    The build folder is gone, and so is any variable that only the build had.
    """
    roots = [root, *(value for name, value in env.items() if name.startswith("EBROOT"))]
    paths = _ABSOLUTE_PATH.findall(command)
    unquoted = re.sub(r"'[^']*'", "", command)
    variables = [name for name in re.findall(r"\$\{?(\w+)", unquoted) if not name.startswith("EB")]
    is_installed = all(path.startswith((*roots, *_SYSTEM_FOLDERS)) for path in paths)
    return is_installed and all(name in env for name in variables)
