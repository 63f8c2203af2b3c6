"""Records the checks in one of a site's files."""

from __future__ import annotations

import inspect
import signal
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from modproof.base.redaction import Secrets
from modproof.base.text import one_line
from modproof.config.check_names import name_of
from modproof.engine.fixtures import WorkFolders, new_work_folder
from modproof.engine.outcome import CheckEnded, end_with_error, not_applicable
from modproof.engine.plugin import MODULE_PARAMETER, marked_scope
from modproof.engine.recorder import Recorder
from modproof.engine.site_ids import WHOLE_FILE
from modproof.engine.state import notes_of
from modproof.results.causes import Cause, Scope
from modproof.results.check_ids import is_site_check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.survey import Survey
from modproof.system.workers import sign_of_life

TIMEOUTS_PER_CHECK = 3  # A site's check may take this many times --timeout.


class SiteRecorder(Recorder):
    """The recorder for a site's file. It adds time limits, and temporary folders that the user can use."""

    def __init__(self, survey: Survey, path: Path) -> None:
        super().__init__(survey, str(path), WHOLE_FILE)
        self._path = path

    def is_wanted(self, item: pytest.Item) -> bool:
        """Returns whether a collected check should run.

        Benchmarks run only when asked for, and under `modproof bench` nothing else runs. Under --node-only,
        the checks of the stack do not run.
        """
        options = self.survey.plan.options
        if options.node_only and marked_scope(item) == "stack":
            return False
        return options.bench if item.get_closest_marker("bench") else not options.bench_only

    @pytest.hookimpl(wrapper=True)
    def pytest_assertrepr_compare(self) -> Generator[None, list[Any], list[Any]]:
        """Keeps the message of a failed comparison.

        pytest 8 needs its terminal plugin to explain one. Without it, pytest would raise an AssertionError of
        its own in place of the check's.
        """
        try:
            return (yield)
        except AssertionError:
            return []

    def key_of(self, item: pytest.Item) -> Key:
        """Returns the check's id and its module. The id is made of its class, name and parameters."""
        owner = getattr(item, "cls", None)
        name = name_of(getattr(item, "originalname", item.name), owner.__name__ if owner else None)
        if not hasattr(item, "callspec"):
            return Key(name)
        parameters = dict(item.callspec.params)
        module = parameters.pop(MODULE_PARAMETER, None)
        if parameters:
            indexes = item.callspec.indices
            labels = [
                _label(value) or f"{argument}{indexes[argument]}" for argument, value in parameters.items()
            ]
            name += f"[{','.join(labels)}]"
        key: Key = module.key(name) if module else Key(name)
        return key

    def scope_of(self, item: pytest.Item, key: Key) -> Scope:
        """Returns the scope in the check's mark. A site's check can drain a node only if it is marked so."""
        return Scope.NODE if marked_scope(item) == "node" else Scope.STACK

    @pytest.fixture(scope="session")
    def tmp_path_factory(self) -> WorkFolders:
        """Replaces pytest's fixture, whose folders only root could use."""
        return WorkFolders(self.survey.context)

    @pytest.fixture
    def tmp_path(self) -> Path:
        """Replaces pytest's fixture with the same kind of folder as `work_folder`."""
        return new_work_folder(self.survey.context)

    def pytest_sessionstart(self) -> None:
        """Makes pytest show the values in a failed assertion of a _helper.py file too."""
        for helper in self._path.parent.glob("_*.py"):
            if helper.stem not in sys.modules:
                pytest.register_assert_rewrite(helper.stem)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """Ends a check that takes too long."""

        def end_the_check(*_: object) -> None:
            problem = Problem(Status.ERROR, Cause.TIMEOUT, "the check did not end in time")
            notes_of(item).problems.add(problem)  # The check may catch the exception.
            raise CheckEnded(problem)

        sign_of_life()
        signal.signal(signal.SIGALRM, end_the_check)
        signal.setitimer(signal.ITIMER_REAL, TIMEOUTS_PER_CHECK * self.survey.session.timeout)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Ends a check that is to be skipped, before its fixtures are made."""
        name, skips = self.key_of(item).check, self.survey.plan.skips
        # If a built-in check has the same name, the name alone skips only the built-in check.
        if why := skips.why(f"{self._path.stem}.{name}") or (is_site_check(name) and skips.why(name)):
            not_applicable(Cause.SKIPPED, why)

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        """Refuses a check that would never be awaited."""
        if inspect.iscoroutinefunction(pyfuncitem.obj):
            end_with_error(Cause.CHECK_CRASHED, "a check cannot be async")


def _label(value: Any) -> str | None:
    """Returns a parameter as text, or None if that would differ between runs, like a memory address."""
    text = str(value)
    if " at 0x" in text or isinstance(value, (set, frozenset)):
        return None
    return one_line(Secrets().hide(text), 60)
