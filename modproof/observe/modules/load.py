"""Loads one module from the clean state, and records what came of it."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from modproof.base.text import one_line
from modproof.observe.modules import load_messages, shell
from modproof.observe.modules.load_messages import LoadMessage
from modproof.observe.modules.session import Session, is_per_user
from modproof.system import process
from modproof.system.process import Completed

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "MODULEPATH")
# These show where an install with no programs is. Their first entry is that of the module loaded last.
LEADS = ("CMAKE_PREFIX_PATH", "CPATH", "PYTHONPATH")
_MAX_PREREQUISITE_ROUNDS = 8
_FLOODED = "text without end"
_BASH_PREFIX = re.compile(r"bash: (eval: )?line \d+: ")  # As in "bash: eval: line 3: ".
_NOT_IN_A_VARIABLE_NAME = re.compile(r"\W")


@dataclass(frozen=True)
class Reply:
    """How a command ended, and whether it read standard input."""

    command: Completed
    read_stdin: bool = False


@dataclass(frozen=True)
class Load:
    """The outcome of one `module load`. The load cache stores it, so its field names are a format."""

    asked: tuple[str, ...]  # In load order. The last is the module under test.
    status: int = 0
    loaded: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # Search paths only, unless all was asked for: the rest is large and may hold licence keys.
    env: dict[str, str] = field(default_factory=dict)
    root: str | None = None
    said: str = ""  # The module system's stderr, if the load failed or returned a failure.
    message: LoadMessage | None = None
    printed: str = ""  # Stray text that reached the user's shell.
    read_stdin: bool = False
    timed_out: bool = False
    digest: str = ""  # Of the whole environment, to compare a fast load with a plain one.

    @property
    def succeeded(self) -> bool:
        """Whether the module is among the loaded ones. The exit status can be wrong either way."""
        return self.asked[-1] in self.loaded and self.message is None

    @property
    def clean(self) -> bool:
        """Whether it succeeded with status 0, printed no stray text and read no input."""
        return self.succeeded and self.status == 0 and not self.printed and not self.read_stdin


Asker = Callable[[Sequence[str]], Reply]


def _run_watching_stdin(session: Session, args: Sequence[str]) -> Reply:
    """Runs a command with one empty line as input. The file's position shows whether it was read."""
    with open(session.scratch.file("one-line"), "rb", buffering=0) as stdin:
        done = process.run(
            args, env=session.env, timeout=session.timeout, cwd=session.scratch.home, stdin=stdin.fileno()
        )
        return Reply(done, read_stdin=stdin.tell() > 0)


def load(
    session: Session, names: Sequence[str], ask: Asker | None = None, *, whole_env: bool = False
) -> Load:
    """Loads the last name after the others, and after any prerequisites that it turns out to have.

    `ask` is the fast path. Without it, the module system is started anew.
    """
    order = list(names)
    parent_count = len(names) - 1
    for _ in range(_MAX_PREREQUISITE_ROUNDS):
        if ask:
            reply = ask(order)
        else:
            reply = _run_watching_stdin(session, [*session.command, "bash", "load", *order])
        result = _evaluate(session, tuple(order), reply, fast=ask is not None)
        prerequisites = _new_prerequisites(result)
        if not prerequisites:
            break
        # They go after the parents, and before whatever needs them.
        order = [*order[:parent_count], *prerequisites, *order[parent_count:]]
    if whole_env:
        return result
    return dataclasses.replace(result, env=_search_paths_of(result.env, session))


def _new_prerequisites(result: Load) -> list[str]:
    """The modules that the module system wants loaded first, and that were not yet asked for."""
    if not result.message or result.message.cause != "prerequisite":
        return []
    return [name for name in result.message.names if name not in result.asked and not name.startswith("-")]


def _search_paths_of(env: dict[str, str], session: Session) -> dict[str, str]:
    kept = {}
    for name in _SEARCH_PATHS:
        if name in env:
            kept[name] = session.scratch.scrub(env[name])
    for name in LEADS:
        if name in env:
            kept[name] = session.scratch.scrub(env[name].partition(":")[0])
    return kept


def _evaluate(session: Session, asked: tuple[str, ...], reply: Reply, *, fast: bool) -> Load:
    """Applies the shell code in the module system's reply. With `fast`, simple code needs no shell."""
    command = reply.command
    if command.timed_out or command.flooded:
        printed = _FLOODED if command.flooded else ""
        return Load(asked, status=1, printed=printed, timed_out=command.timed_out)

    state = shell.plain_assignments(command.stdout, session.env) if fast else None
    bash = Reply(Completed((), status=0))
    if state is None:
        bash = _run_in_shell(session, command.stdout)
        state = shell.reported_state(bash.command) or shell.ShellState({}, status=1)

    loaded = _entries(state.env, "LOADEDMODULES")
    is_loaded = asked[-1] in loaded
    stderr = session.scratch.scrub(command.stderr)
    return Load(
        asked,
        status=command.status or state.status,
        loaded=loaded,
        files=_entries(state.env, "_LMFILES_"),
        env=state.env,
        root=_root(asked[-1], state.env, session.env),
        said=one_line(stderr) if command.status or not is_loaded else "",
        message=None if is_loaded else load_messages.recognise(stderr),
        printed=_stray_text(bash.command, state),
        read_stdin=reply.read_stdin or bash.read_stdin,
        timed_out=bash.command.timed_out,
        digest=_digest(state.env, session),
    )


def _entries(env: dict[str, str], name: str) -> tuple[str, ...]:
    entries = [entry for entry in env.get(name, "").split(":") if entry]
    return tuple(entries)


def _stray_text(bash: Completed, state: shell.ShellState) -> str:
    """What the shell printed, or its complaint about text that it tried to run as code."""
    if bash.flooded:
        return _FLOODED
    text = bash.stderr if load_messages.ran_as_code(bash.stderr) else state.printed
    return one_line(_BASH_PREFIX.sub("", text), 160)


def _digest(env: dict[str, str], session: Session) -> str:
    text = "\0".join(f"{name}={value}" for name, value in sorted(env.items()) if "_ModuleTable" not in name)
    return hashlib.sha256(os.fsencode(session.scratch.scrub(text))).hexdigest()[:16]


def _run_in_shell(session: Session, code: str) -> Reply:
    # Through a file, because one argument holds at most 128 KiB.
    with tempfile.NamedTemporaryFile(dir=session.scratch.tmp) as file:
        file.write(os.fsencode(code))
        file.flush()
        return _run_watching_stdin(session, session.evaluating(f'eval "$(<{shlex.quote(file.name)})"'))


def _root(name: str, env: dict[str, str], before: dict[str, str]) -> str | None:
    """The install folder, from a variable that the load set and that is named after the module."""
    packages = name.split("/")[:-1] or [name]
    for package in reversed(packages):
        for variable in _root_variables(package):
            value = env.get(variable, "")
            is_one_path = value.startswith("/") and ":" not in value
            if not is_one_path or value == before.get(variable):
                continue
            if not is_per_user(value, before, by_name=False):
                return os.path.normpath(value)
    return None


def _root_variables(package: str) -> tuple[str, ...]:
    """For NCCL-tests: EBROOTNCCLMINTESTS, as EasyBuild spells it, then NCCL_TESTS_ROOT and the like."""
    upper = package.upper()
    spelt_out = upper.replace("-", "MIN").replace("+", "PLUS").replace("#", "HASH")
    easybuild = _NOT_IN_A_VARIABLE_NAME.sub("", spelt_out)
    plain = _NOT_IN_A_VARIABLE_NAME.sub("_", upper)
    return f"EBROOT{easybuild}", f"{plain}_ROOT", f"{plain}_HOME", f"{plain}_PREFIX", f"{plain}_DIR"
