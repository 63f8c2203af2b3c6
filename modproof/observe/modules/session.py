"""The site's module system, and the state of a user's shell from which every load starts."""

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
    notes: Sequence[Note] = ()  # From inside the module system.
    shell_errors: Sequence[str] = ()  # What bash itself said about that code.
    read_stdin: bool = False


@dataclass(frozen=True)
class Session:
    """The user's starting point: a login's shell after `module purge`, with a private HOME."""

    env: dict[str, str]
    scratch: Scratch
    timeout: float
    command: tuple[str, ...] = ()
    version: str = ""
    problem: str = ""  # Why there is no command.
    problem_may_be_shared: bool = True  # Nothing shows that only this node has it.
    problem_rests_on_the_site_file: bool = False  # Nothing else says that there should be such a command.
    login_modulepath: tuple[str, ...] = ()  # What the node's own start-up scripts put on MODULEPATH.
    shared_tmp: str = "/tmp"
    is_lmod: bool = False
    is_traced: bool = True  # Our scripts work inside this module system.
    hooks_may_open_levels: bool = False  # The site's own code in it mentions MODULEPATH.
    other_shells: tuple[str, ...] = ()  # The login shells besides bash that the site file lists.
    definitions: Definitions = field(default_factory=Definitions)
    job_definitions: Definitions = field(default_factory=Definitions)  # Of a login that is not interactive.
    # The same before the purge. Empty if a login loads no module.
    login_env: dict[str, str] = field(default_factory=dict)
    login_definitions: Definitions = field(default_factory=Definitions)

    @property
    def modulepath(self) -> list[str]:
        """The folders on MODULEPATH."""
        return folders(self.env, "MODULEPATH")

    @property
    def tclsh(self) -> str:
        """The Tcl that a user has before any load."""
        return which("tclsh", [*folders(self.env, "PATH"), *SYSTEM_PATH.split(":")]) or "tclsh"

    def start(self, *, after_login: bool = False) -> ShellState:
        """The shell before the first load."""
        if after_login:
            return ShellState(self.login_env, self.login_definitions)
        return ShellState(self.env, self.definitions)

    def run(self, args: Sequence[str], env: Mapping[str, str] | None = None) -> Completed:
        """Runs a command in `env`, or else in the session's. Call it in a worker, which runs as the user."""
        return process.run(args, env=env or self.env, timeout=self.timeout, cwd=self.scratch.home)

    def ask(self, *words: str, **settings: str) -> Completed:
        """Runs the module command with these words and extra variables. Its shell code is not applied."""
        return self.run([*self.command, "bash", *words], {**self.env, **settings})

    def tracing(self, notes: str) -> str:
        """The line of shell code after which the `module` function writes its notes to this file."""
        if self.is_lmod:
            setting = f"LUA_INIT=@{self.scratch.file('trace.lua')}"
        else:
            setting = f"MODPROOF_TCL_PROGRAM={self.command[-1]}"
        return shlex.join(["export", setting, f"MODPROOF_NOTES={notes}"])

    def in_bash(self, before: ShellState, code: str) -> ShellRun:
        """Runs code in a bash that has this state. One empty line is its input, to see if that is read."""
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
            # Bash starts each of its messages with the script's name and a line, which mean nothing to users.
            prefix = rf"{re.escape(script.name)}: (?:eval: )?line \d+: "
            return ShellRun(
                replace(done, stderr=re.sub(prefix, "", done.stderr)),
                reported_state(done),
                take_notes(notes.name),
                shell_errors=re.findall(f"{prefix}(.*)", done.stderr),
                read_stdin=stdin.tell() > 0,
            )


def is_per_user(folder: str, env: Mapping[str, str], *, by_name: bool) -> bool:
    """Whether a folder is one that each user may or may not have, such as ~/.local/bin.

    With `by_name`, so is a folder named after the user, such as /scratch/$USER/bin. That is not
    always wanted: for a user called apps it would cover all of /apps.
    """
    if folder.startswith((env["HOME"], env["TMPDIR"])):
        return True
    if not by_name or env["USER"] not in folder.split("/"):
        return False
    # If MODULEPATH has the name too, this user built the stack, and the folder is part of it.
    parts_of_modulepath = env.get("MODULEPATH", "").replace(":", "/").split("/")
    return env["USER"] not in parts_of_modulepath
