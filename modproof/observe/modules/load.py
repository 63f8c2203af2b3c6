"""Loads one module as a user does: with a command of its own for each parent and prerequisite."""

from __future__ import annotations

import hashlib
import os
import re
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from modproof.base.redaction import Secrets
from modproof.base.secret_forms import is_secret_variable
from modproof.base.text import one_line
from modproof.observe.modules.command import Asker, Step, ask_plainly, evaluate
from modproof.observe.modules.load_messages import LoadMessage
from modproof.observe.modules.load_orders import Choices, Order, find_order
from modproof.observe.modules.session import Session, is_per_user
from modproof.observe.modules.shell import entries
from modproof.observe.modules.trace import Trace
from modproof.results.causes import Cause
from modproof.system.workers import sign_of_life

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "MODULEPATH")
# These show where an install with no programs is. Their first entry is that of the module loaded last.
LEADS = ("CMAKE_PREFIX_PATH", "CPATH", "PYTHONPATH")
_MAX_KEPT_STEPS = 256
_NOT_IN_A_VARIABLE_NAME = re.compile(r"\W")
# Lmod's table, and the other names of loaded modules, such as `latest`, which a new version takes over.
_BOOKKEEPING = re.compile("_ModuleTable|MODULES_LMALTNAME")
_OF_THE_SYSTEM = ("_", "LOADEDMODULES", "EBVERSION", "EBEXTSLIST")
_NO_CHOICES = Choices()


@dataclass(frozen=True)
class Load:
    """The outcome of loading one module."""

    asked: tuple[str, ...]  # One command each, in order. The last is the module under test.
    status: int = 0
    loaded: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # Search paths only, unless all was asked for: the rest is large and may hold licence keys.
    env: dict[str, str] = field(default_factory=dict)
    root: str | None = None
    said: str = ""  # The module system's stderr, if the load failed or returned a failure.
    message: LoadMessage | None = None
    printed: str = ""  # Stray text that reached the user's shell.
    warning: str = ""  # From the module system or the shell, though the status may not show it.
    read_stdin: bool = False
    timed_out: bool = False
    after_login: bool = False  # It loads only while the modules that a login loads are there.
    digest: str = ""  # Of the whole environment, to compare a fast load with a plain one.
    trace: Trace | None = None
    secrets: Secrets = field(default_factory=Secrets)  # In the variables that it set.

    @property
    def succeeded(self) -> bool:
        """Whether the module is among the loaded ones. The exit status can be wrong either way."""
        return self.message is None and self.asked[-1] in self.loaded

    @property
    def clean(self) -> bool:
        """Whether it succeeded with status 0 and no warning, printed no stray text and read no input."""
        return self.succeeded and not (self.status or self.warning or self.printed or self.read_stdin)

    @property
    def kind(self) -> tuple[object, ...]:
        """The same for loads that end in the same way."""
        cause = (self.message.cause,) if self.message else ()
        noise = (bool(self.printed), bool(self.warning), self.read_stdin)
        return self.succeeded, self.status, cause, noise, self.after_login

    def agrees_with(self, other: Load) -> bool:
        """Whether two loads of one module would get the same verdict."""
        if (self.asked, self.kind, self.loaded, self.files) != (
            other.asked,
            other.kind,
            other.loaded,
            other.files,
        ):
            return False
        if self.message and other.message:
            # Lmod words a missing module by what its spider finds, which the fast path does not run.
            is_missing = self.message.cause == Cause.DEPENDENCY_MISSING
            return self.message.names == other.message.names if is_missing else self.message == other.message
        return self.digest == other.digest


class Loader:
    """Loads modules in one worker, and keeps the states that their parents and prerequisites leave."""

    def __init__(self, session: Session, fast: Asker | None = None) -> None:
        self._session = session
        self._ask = fast or partial(ask_plainly, session)
        self._is_fast = fast is not None
        self._steps: OrderedDict[tuple[bool, Order], Step] = OrderedDict()
        self._traces: list[Trace | None] = []  # Of every command that the present load rests on.

    def load(self, names: Sequence[str], choices: Choices = _NO_CHOICES, *, whole_env: bool = False) -> Load:
        """Loads the last name after the others, and after any prerequisites that it turns out to have."""
        self._traces = []
        after_login = False
        order, step = find_order(tuple(names), partial(self._run, after_login=False), choices)
        if step.failed and self._session.login_env and not step.timed_out:
            login_order, login_step = find_order(tuple(names), partial(self._run, after_login=True), choices)
            if not login_step.failed:
                order, step, after_login = login_order, login_step, True
        load = replace(self._outcome(order, step), after_login=after_login, trace=self._whole_trace(step))
        return load if whole_env else replace(load, env=_search_paths_of(load.env, self._session))

    def _run(self, order: Order, *, after_login: bool) -> tuple[int, Step]:
        """Runs the commands until one fails. Returns the last that ran, and its position."""
        env = self._session.login_env if after_login else self._session.env
        for position, name in enumerate(order):
            if self._traces:  # Each command after the first gets the whole time limit too.
                sign_of_life()
            key = (after_login, order[: position + 1])
            step = self._steps.get(key) or evaluate(
                self._session, env, name, self._ask(env, name), fast=self._is_fast
            )
            self._traces.append(step.trace)
            if position < len(order) - 1:
                self._keep(key, step)
            if step.failed:
                break
            env = step.env
        return position, step

    def _keep(self, key: tuple[bool, Order], step: Step) -> None:
        self._steps[key] = step
        self._steps.move_to_end(key)
        if len(self._steps) > _MAX_KEPT_STEPS:
            self._steps.popitem(last=False)

    def _outcome(self, order: Order, step: Step) -> Load:
        loaded = step.loaded
        return Load(
            order,
            status=step.status,
            loaded=loaded,
            files=entries(step.env, "_LMFILES_"),
            env=step.env,
            root=root_of(order[-1], step.env, self._session.env),
            said=one_line(step.stderr) if step.status or order[-1] not in loaded else "",
            message=step.message,
            printed=step.printed,
            warning=step.warning,
            read_stdin=step.read_stdin,
            timed_out=step.timed_out,
            digest=_digest(step.env, self._session),
            secrets=_secrets_in(step.env, self._session),
        )

    def _whole_trace(self, last: Step) -> Trace | None:
        """Without the loaded modules' own files and names, which the load lists anyway."""
        whole = Trace()
        for trace in self._traces:
            if trace is None:
                return None
            whole = whole.joined(trace)
        own_files, own_names = set(entries(last.env, "_LMFILES_")), set(last.loaded)
        files = {use: state for use, state in whole.files.items() if use[1:] not in own_files}
        return Trace(files, tuple(name for name in whole.names if name not in own_names), whole.varies)


def load(
    session: Session, names: Sequence[str], choices: Choices = _NO_CHOICES, *, whole_env: bool = False
) -> Load:
    """Loads the last name plainly: the module system starts anew for each command."""
    return Loader(session).load(names, choices, whole_env=whole_env)


def _search_paths_of(env: dict[str, str], session: Session) -> dict[str, str]:
    kept = {}
    for name in _SEARCH_PATHS:
        if name in env:
            kept[name] = session.scratch.scrub(env[name])
    for name in LEADS:
        if name in env:
            kept[name] = session.scratch.scrub(env[name].partition(":")[0])
    return kept


def _secrets_in(env: dict[str, str], session: Session) -> Secrets:
    """Paths are most of an environment and hold no secret, so they are passed over first."""
    variables = [
        (name, value)
        for name, value in env.items() - session.env.items()
        if is_secret_variable(name) or not (value.startswith("/") or name.startswith(_OF_THE_SYSTEM))
    ]
    return Secrets.in_variables(sorted(variables))


def _digest(env: dict[str, str], session: Session) -> str:
    text = "\0".join(
        f"{name}={value}" for name, value in sorted(env.items()) if not _BOOKKEEPING.search(name)
    )
    return hashlib.sha256(os.fsencode(session.scratch.scrub(text))).hexdigest()[:16]


def root_of(name: str, env: dict[str, str], before: dict[str, str]) -> str | None:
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
