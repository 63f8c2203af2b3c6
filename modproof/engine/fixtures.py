"""The objects that a site's check gets: the node, and ways to run commands as the checking user."""

from __future__ import annotations

import os
import shlex
import signal
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from modproof.base.text import one_line
from modproof.engine.outcome import CheckEnded, end_with_error, known, require_install
from modproof.results.causes import Cause
from modproof.results.problem import Problem
from modproof.results.report import Gpu
from modproof.results.result import Status
from modproof.survey.context import Context
from modproof.survey.modules.bulk_load import plain_load_job
from modproof.survey.modules.module_facts import ModuleFacts
from modproof.system import process
from modproof.system.process import Completed
from modproof.system.workers import Job, sign_of_life

_SLACK = 2.0  # The worker gets this many more seconds, so that the command times out first.
# Like our own commands, a site's commands use only the GPUs that the caller or its job was given.
_GPU_SELECTION = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


@dataclass(frozen=True)
class Node:
    """The node that is being checked."""

    name: str
    gpus: tuple[Gpu, ...]


class TruthfulCompleted(Completed):
    """A command's result that is true only on success, so that `assert run(...)` works without `.ok`."""

    def __bool__(self) -> bool:
        return self.ok


class User:
    """The checking user, with no module loaded."""

    def __init__(self, context: Context, on_command: Callable[[Completed], None]) -> None:
        self._context = context
        self._on_command = on_command

    @property
    def env(self) -> Mapping[str, str]:
        """The environment that commands run in."""
        return self._context.session.env

    def run(
        self,
        *args: object,
        input: str | bytes | None = None,
        env: Mapping[str, object] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
    ) -> Completed:
        """Runs a command with no shell, for example `run("wc", "-l", input="a\\n", timeout=5)`.

        `env` adds to the user's environment, and `cwd` defaults to a private HOME. A command that
        outlasts `timeout` seconds, by default --timeout, ends the check as an error.
        """
        session = self._context.session
        if not args or any(isinstance(arg, (list, tuple)) for arg in args):
            raise TypeError('run takes a program and its arguments one by one, as in run("ls", "-l")')
        if not isinstance(input, (str, bytes, type(None))):
            raise TypeError("input must be text or bytes; for a file, give its content")
        words = [str(arg) for arg in args]
        command_env = dict(self.env)
        command_env.update((name, os.environ[name]) for name in _GPU_SELECTION if name in os.environ)
        for name, value in (env or {}).items():
            if value is None:
                command_env.pop(name, None)
            else:
                command_env[name] = str(value)
        folder = os.path.join(session.scratch.home, cwd or "")
        seconds = session.timeout if timeout is None else timeout
        if timeout is not None:
            _extend_time_limit(timeout)

        def run_as_user() -> Completed:
            with tempfile.TemporaryFile(dir=session.scratch.tmp) as stdin:
                stdin.write(os.fsencode(input or ""))
                stdin.seek(0)
                return process.run(words, env=command_env, timeout=seconds, cwd=folder, stdin=stdin.fileno())

        job = Job(Completed, run_as_user, seconds + _SLACK)
        done = TruthfulCompleted(**vars(known(self._context.pool.run([job])[job])))
        self._on_command(done)
        if done.timed_out:
            raise CheckEnded(timeout_of(done))
        return done


class Loaded(User):
    """The checking user, with one module loaded."""

    def __init__(
        self, context: Context, on_command: Callable[[Completed], None], module: ModuleFacts
    ) -> None:
        super().__init__(context, on_command)
        self._module = module

    def __repr__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        """The module's full name."""
        return self._module.name

    @property
    def root(self) -> str | None:
        """The install folder, if the module names one."""
        return self._module.loaded.root if self._module.loaded else None

    @cached_property
    def env(self) -> Mapping[str, str]:
        """The environment with the module loaded."""
        require_install(self._module)
        job = plain_load_job(self._context, self._module.working_order, whole_env=True)
        again = known(self._context.pool.run([job])[job])
        if not again.succeeded:
            end_with_error(Cause.NOT_LOADED, "it loaded once, and not a second time")
        return again.env


def timeout_of(done: Completed) -> Problem:
    """Returns the problem for a site's command that did not end in time."""
    message = f"`{one_line(shlex.join(done.args), 140)}` did not end in time"
    remedy = "look for a hung filesystem, or give the command a longer timeout"
    return Problem(Status.ERROR, Cause.TIMEOUT, message, remedy=remedy)


class WorkFolders:
    """Replaces pytest's `tmp_path_factory`, and therefore has the same method names."""

    def __init__(self, context: Context) -> None:
        self._top = new_work_folder(context)
        self._group = context.plan.account.gid

    def getbasetemp(self) -> Path:
        """Returns the work folder that contains the others."""
        return self._top

    def mktemp(self, basename: str, numbered: bool = True) -> Path:
        """Creates a folder in which both the check and the checking user can write."""
        folder = _first_free(self._top, basename) if numbered else self._top / basename
        return _make_shared(folder, self._group)


def new_work_folder(context: Context) -> Path:
    """Creates a folder in which both a check and the checking user can write."""
    return _make_shared(_first_free(Path(context.session.scratch.work), "check"), context.plan.account.gid)


def _first_free(parent: Path, basename: str) -> Path:
    """Returns the first unused path among `basename0`, `basename1` and so on.

    The name is not random, so that nodes of the same type give the same messages.
    """
    taken, number = set(os.listdir(parent)), 0
    while f"{basename}{number}" in taken:
        number += 1
    return parent / f"{basename}{number}"


def _make_shared(folder: Path, group: int) -> Path:
    folder.mkdir()
    os.chown(folder, -1, group)
    # The setgid bit gives every new file the user's group. In a sticky folder that everyone may write to,
    # the user cannot replace root's files, and fs.protected_symlinks keeps root from following a link
    # that the user made.
    folder.chmod(0o3777)
    return folder


def _extend_time_limit(seconds: float) -> None:
    """Adds a command's own timeout to the check's time limit, so that the command can use all of it."""
    remaining, _ = signal.getitimer(signal.ITIMER_REAL)
    if remaining:
        signal.setitimer(signal.ITIMER_REAL, remaining + seconds)
    sign_of_life(remaining + seconds)
