"""Describes the site's module system, and the state of the user's shell from which every load starts."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from modproof.observe.modules.notes import Note, take_notes
from modproof.observe.modules.shell import BASH, REPORT, Definitions, ShellState, reported_state
from modproof.observe.search_path import SYSTEM_PATH, folders, which
from modproof.system import process
from modproof.system.process import Completed
from modproof.system.scratch import Scratch


@dataclass(frozen=True)
class ShellRun:
    """How some code ended in a user's shell."""

    done: Completed
    state: ShellState | None = None  # None if the shell did not get to the end.
    notes: Sequence[Note] = ()  # What the trace scripts wrote from inside the module system.
    shell_errors: Sequence[str] = ()  # The errors that bash itself printed about the code.
    read_stdin: bool = False


@dataclass(frozen=True)
class Session:
    """The starting point of every load: a login shell after `module purge`, with a private HOME."""

    env: dict[str, str]
    scratch: Scratch
    timeout: float
    command: tuple[str, ...] = ()
    version: str = ""
    problem: str = ""  # Why no module command can be used.
    problem_may_be_shared: bool = True  # Nothing shows that only this node has the problem.
    problem_depends_on_the_site_file: bool = False  # Only the site file says that the command should exist.
    login_modulepath: tuple[str, ...] = ()  # What the node's own start-up scripts put on MODULEPATH.
    shared_tmp: str = "/tmp"  # The temporary folder that users get, as opposed to modproof's private one.
    is_lmod: bool = False
    is_traced: bool = True  # The trace scripts work inside this module system.
    hooks_may_open_levels: bool = False  # The site's hook code mentions MODULEPATH.
    other_shells: tuple[str, ...] = ()  # The login shells besides bash that the site file lists.
    definitions: Definitions = field(default_factory=Definitions)
    # The definitions of a login that is not interactive.
    job_definitions: Definitions = field(default_factory=Definitions)
    # The environment and definitions before the purge. They are empty if a login loads no module.
    login_env: dict[str, str] = field(default_factory=dict)
    login_definitions: Definitions = field(default_factory=Definitions)

    @property
    def modulepath(self) -> list[str]:
        """The folders on MODULEPATH."""
        return folders(self.env, "MODULEPATH")

    @property
    def tclsh(self) -> str:
        """The tclsh that a user finds before any load."""
        return which("tclsh", [*folders(self.env, "PATH"), *SYSTEM_PATH.split(":")]) or "tclsh"

    def start(self, *, after_login: bool = False) -> ShellState:
        """Returns the shell's state before the first load.

        With `after_login`, the login's modules are loaded.
        """
        if after_login:
            return ShellState(self.login_env, self.login_definitions)
        return ShellState(self.env, self.definitions)

    def run(self, args: Sequence[str], env: Mapping[str, str] | None = None) -> Completed:
        """Runs a command in `env`, or else in the session's environment.

        Call it in a worker, which runs as the user.
        """
        return process.run(args, env=env or self.env, timeout=self.timeout, cwd=self.scratch.home)

    def ask(self, *words: str, **settings: str) -> Completed:
        """Runs the module command with these words and extra variables. Its shell code is not applied."""
        return self.run([*self.command, "bash", *words], {**self.env, **settings})

    def tracing(self, notes: str) -> str:
        """Returns the line of shell code that makes the `module` function write its notes to this file."""
        if self.is_lmod:
            setting = f"LUA_INIT=@{self.scratch.file('trace.lua')}"
        else:
            setting = f"MODPROOF_TCL_PROGRAM={self.command[-1]}"
        return shlex.join(["export", setting, f"MODPROOF_NOTES={notes}"])

    def in_bash(self, before: ShellState, code: str) -> ShellRun:
        """Runs code in a bash that has this state.

        Its stdin is one empty line, to detect whether the code reads it.
        """
        with (
            tempfile.NamedTemporaryFile(dir=self.scratch.tmp) as script,
            tempfile.NamedTemporaryFile(dir=self.scratch.tmp) as notes,
            open(self.scratch.file("one-line"), "rb", buffering=0) as stdin,
        ):
            script.write(os.fsencode(f"{before.as_code()}{self.tracing(notes.name)}\n{code}\n{REPORT}"))
            script.flush()
            done = process.run(
                [*BASH, script.name],
                env=before.env,
                timeout=self.timeout,
                cwd=self.scratch.home,
                stdin=stdin.fileno(),
            )
            # Bash starts each of its messages with the script's name and a line number, which mean nothing to
            # users.
            prefix = rf"{re.escape(script.name)}: (?:eval: )?line \d+: "
            return ShellRun(
                replace(done, stderr=re.sub(prefix, "", done.stderr)),
                reported_state(done),
                take_notes(notes.name),
                shell_errors=re.findall(f"{prefix}(.*)", done.stderr),
                read_stdin=stdin.tell() > 0,
            )


def temporary_folder_in(env: Mapping[str, str]) -> str:
    """Returns the temporary folder that programs use in this environment."""
    for name in ("TMPDIR", "TMP", "TEMP", "TEMPDIR"):
        if env.get(name):
            return env[name]
    return "/tmp"


def is_per_user(folder: str, env: Mapping[str, str], *, by_name: bool) -> bool:
    """Returns whether a folder is one that each user may or may not have, such as ~/.local/bin.

    With `by_name`, a folder named after the user also counts, such as /scratch/$USER/bin. That is not always
    wanted: for a user called apps, it would cover all of /apps.
    """
    if folder.startswith((env["HOME"], env["TMPDIR"])):
        return True
    if not by_name or env["USER"] not in folder.split("/"):
        return False
    # If MODULEPATH has the name too, this user built the stack, and the folder is part of it.
    parts_of_modulepath = env.get("MODULEPATH", "").replace(":", "/").split("/")
    return env["USER"] not in parts_of_modulepath
