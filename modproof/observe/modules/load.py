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

_KEPT = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "MODULEPATH")
# These lead to an install that has no programs. The first entry is the latest module's.
LEADS = ("CMAKE_PREFIX_PATH", "CPATH", "PYTHONPATH")
_MAX_PREREQUISITE_ROUNDS = 8


@dataclass(frozen=True)
class Said:
    """A command's answer, and whether it asked for input."""

    command: Completed
    read_stdin: bool = False


@dataclass(frozen=True)
class Load:
    asked: tuple[str, ...]
    status: int = 0
    loaded: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # Search paths only, unless all was asked for: the rest is large and may hold licence keys.
    env: dict[str, str] = field(default_factory=dict)
    root: str | None = None
    said: str = ""
    message: LoadMessage | None = None
    printed: str = ""
    read_stdin: bool = False
    timed_out: bool = False
    digest: str = ""  # Of the whole environment, to hold two ways of loading against each other.

    @property
    def succeeded(self) -> bool:
        """Exit codes mislead both ways; only the list of loaded modules counts."""
        return self.asked[-1] in self.loaded and self.message is None

    @property
    def clean(self) -> bool:
        return self.succeeded and self.status == 0 and not self.printed and not self.read_stdin


Asker = Callable[[Sequence[str]], Said]


def _listening(session: Session, args: Sequence[str]) -> Said:
    # A prompt gets one empty line, and the file's position gives it away.
    with open(session.scratch.file("one-line"), "rb", buffering=0) as stdin:
        done = process.run(
            args, env=session.env, timeout=session.timeout, cwd=session.scratch.home, stdin=stdin.fileno()
        )
        return Said(done, stdin.tell() > 0)


def load(
    session: Session, names: Sequence[str], ask: Asker | None = None, *, whole_env: bool = False
) -> Load:
    """Loads the last name after the others, and after any prerequisites that it turns out to have."""
    order = list(names)
    for _ in range(_MAX_PREREQUISITE_ROUNDS):
        said = ask(order) if ask else _listening(session, [*session.command, "bash", "load", *order])
        result = _evaluate(session, tuple(order), said, shortcut=ask is not None)
        wanted = result.message.names if result.message and result.message.cause == "prerequisite" else ()
        if not (fresh := [name for name in wanted if name not in order and not name.startswith("-")]):
            break
        order[len(names) - 1 : len(names) - 1] = fresh  # After the parents, before whatever needs them.
    if whole_env:
        return result
    kept = {name: result.env[name] for name in _KEPT if name in result.env}
    kept.update((name, result.env[name].partition(":")[0]) for name in LEADS if name in result.env)
    return dataclasses.replace(result, env={name: session.scratch.scrub(each) for name, each in kept.items()})


def _evaluate(session: Session, asked: tuple[str, ...], said: Said, *, shortcut: bool) -> Load:
    command = said.command
    if command.timed_out or command.flooded:
        return Load(asked, 1, printed="text without end" * command.flooded, timed_out=command.timed_out)
    state = shell.plain_assignments(command.stdout, session.env) if shortcut else None
    in_shell, read_stdin = Completed((), 0), said.read_stdin
    if state is None:
        evaluated = _run_in_shell(session, command.stdout)
        in_shell, read_stdin = evaluated.command, read_stdin or evaluated.read_stdin
        state = shell.reported_state(in_shell)
    env = state.env if state else {}
    loaded = tuple(filter(None, env.get("LOADEDMODULES", "").split(":")))
    stray = in_shell.stderr if load_messages.ran_as_code(in_shell.stderr) else state.printed if state else ""
    stderr = session.scratch.scrub(command.stderr)
    return Load(
        asked,
        status=command.status or (state.status if state else 1),
        loaded=loaded,
        files=tuple(filter(None, env.get("_LMFILES_", "").split(":"))),
        env=env,
        root=_root(asked[-1], env, session.env),
        said=one_line(stderr) if command.status or asked[-1] not in loaded else "",
        message=load_messages.recognise(stderr) if asked[-1] not in loaded else None,
        printed="text without end"
        if in_shell.flooded
        else one_line(re.sub(r"bash: (eval: )?line \d+: ", "", stray), 160),
        read_stdin=read_stdin,
        timed_out=in_shell.timed_out,
        digest=_digest(env, session),
    )


def _digest(env: dict[str, str], session: Session) -> str:
    text = "\0".join(f"{name}={value}" for name, value in sorted(env.items()) if "_ModuleTable" not in name)
    return hashlib.sha256(os.fsencode(session.scratch.scrub(text))).hexdigest()[:16]


def _run_in_shell(session: Session, code: str) -> Said:
    # Through a file, because one argument holds at most 128 KiB.
    with tempfile.NamedTemporaryFile(dir=session.scratch.tmp) as file:
        file.write(os.fsencode(code))
        file.flush()
        return _listening(session, session.evaluating(f'eval "$(<{shlex.quote(file.name)})"'))


def _root(name: str, env: dict[str, str], before: dict[str, str]) -> str | None:
    """The install folder, from a variable that is named after the module."""
    for part in reversed(name.split("/")[:-1] or [name]):
        easybuild = re.sub(
            r"\W", "", part.upper().replace("-", "MIN").replace("+", "PLUS").replace("#", "HASH")
        )
        plain = re.sub(r"\W", "_", part.upper())
        for variable in (
            f"EBROOT{easybuild}",
            f"{plain}_ROOT",
            f"{plain}_HOME",
            f"{plain}_PREFIX",
            f"{plain}_DIR",
        ):
            value = env.get(variable, "")
            per_user = is_per_user(value, before, by_name=False)
            if value.startswith("/") and ":" not in value and value != before.get(variable) and not per_user:
                return os.path.normpath(value)
    return None
