"""Turns what happens to each pytest item into a result. Only a check that ran to its end passes."""

from __future__ import annotations

import dataclasses
import inspect
import signal
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from modproof.base.records import to_data
from modproof.base.text import one_line
from modproof.engine import plugin
from modproof.engine.outcome import Outcome, error
from modproof.results.causes import CAUSES, Scope
from modproof.results.model import Key, Result, Status
from modproof.survey.survey import Survey
from modproof.system.workers import sign_of_life

SITE_CHECK_STEPS = 3


@dataclass(frozen=True)
class Judged:
    """A result whose `because` has yet to be held against the others."""

    result: Result
    because: tuple[Key, ...] = ()


class Recorder:
    def __init__(self, survey: Survey, site_file: Path | None) -> None:
        self.survey, self.site_file = survey, site_file
        self.items: list[pytest.Item] = []
        self.outcomes: dict[pytest.Item, Outcome | None] = {}
        self.broken: list[str] = []
        self.collected = 0

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(object(), "modproof-recorder")
        config.option.tbstyle = "no"  # Nobody reads a traceback, and one costs more than ten checks.
        config.stash[plugin.SURVEY] = self.survey

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.broken.append(_described(call.excinfo.value.__cause__ or call.excinfo.value))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self.broken.append("it skips itself")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.collected = len(items)
        options = self.survey.plan.options
        if not options.bench:
            items[:] = [item for item in items if not item.get_closest_marker("bench")]
        elif options.bench_only and self.site_file:
            items[:] = [item for item in items if item.get_closest_marker("bench")]
        # A site's check that has lost its modules must say so.
        items[:] = [
            item
            for item in items
            if self.site_file or (plugin.subject_key(item) and not item.get_closest_marker("skip"))
        ]
        self.items = list(items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        if not self.site_file:
            return (yield)
        sign_of_life()
        with _time_limit(SITE_CHECK_STEPS * self.survey.session.timeout):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if self.outcomes.get(item) is None:
            if call.excinfo:
                self.outcomes[item] = _outcome_of(call.excinfo.value)
            elif call.when == "call":
                self.outcomes[item] = None
        return report

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        if inspect.iscoroutinefunction(pyfuncitem.obj):
            error("check-crashed", "a check cannot be async")

    def judged(self) -> list[Judged]:
        unreached = Outcome(Status.ERROR, "not-reached", "the checks stopped before this one")
        found = [self._judged(item, self.outcomes.get(item, unreached)) for item in self.items]
        if self.broken or not self.collected:
            where = self.site_file or "the built-in checks"
            message = one_line(f"{where}: {self.broken[0] if self.broken else 'it holds no check'}")
            name = self.site_file.stem if self.site_file else "checks"
            found.append(Judged(Result.of(name, Status.ERROR, "check-file-broken", message)))
        return found

    def _judged(self, item: pytest.Item, outcome: Outcome | None) -> Judged:
        key = plugin.subject_key(item) or Key("")
        evidence = {**item.stash.get(plugin.EVIDENCE, {}), **(outcome.evidence if outcome else {})}
        result = Result(
            _check_id(item),
            Status.PASS,
            key.module,
            key.gpu,
            _scope(item, key, built_in=not self.site_file),
            parents=key.parents,
            evidence=self._scrubbed(to_data(evidence)),
        )
        if outcome is None:
            return Judged(result)
        usual, own = CAUSES[outcome.cause], outcome.cause == "check-failed"
        remedy = outcome.remedy or (own and inspect.getdoc(getattr(item, "function", None))) or usual.remedy
        result = dataclasses.replace(
            result,
            status=outcome.status,
            cause=outcome.cause,
            scope=outcome.scope or (result.scope if own else usual.scope),
            message=one_line(self._scrubbed(outcome.message)),
            remedy="" if outcome.status is Status.NOT_APPLICABLE else one_line(remedy),
        )
        return Judged(result, outcome.because)

    def _scrubbed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._scrubbed(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self._scrubbed, value))
        if isinstance(value, float) and value - value != 0:  # JSON has no NaN or infinity.
            return str(value)
        return self.survey.session.scratch.scrub(value) if isinstance(value, str) else value


def _check_id(item: pytest.Item) -> str:
    name = str(getattr(item, "originalname", item.name)).removeprefix("test").removeprefix("_")
    if owner := getattr(item, "cls", None):
        name = f"{owner.__name__}.{name}"
    own = [
        one_line(str(value), 60)
        for each, value in plugin.parameters(item).items()
        if each not in plugin.SUBJECTS
    ]
    return f"{name}[{','.join(own)}]" if own else name


def _scope(item: pytest.Item, key: Key, *, built_in: bool) -> Scope:
    """A site's check can get a node drained only by saying so."""
    marker = item.get_closest_marker("scope")
    if marker and marker.args[:1] in (("node",), ("stack",)):
        return Scope(marker.args[0])
    return Scope.NODE if built_in and (key.module is None or key.gpu is not None) else Scope.STACK


def _outcome_of(raised: BaseException) -> Outcome:
    if isinstance(raised, Outcome):
        return raised.with_traceback(None)
    if isinstance(raised, (pytest.skip.Exception, pytest.xfail.Exception)):
        return Outcome(Status.ERROR, "check-skipped", f"skipped: {raised}")
    if isinstance(raised, (AssertionError, pytest.fail.Exception)):
        return Outcome(Status.FAIL, "check-failed", str(raised).partition("\n")[0] or "an assertion failed")
    if isinstance(raised, pytest.FixtureLookupError):
        return Outcome(Status.ERROR, "check-crashed", f"there is no fixture '{raised.argname}'")
    return Outcome(Status.ERROR, "check-crashed", _described(raised))


def _described(raised: BaseException) -> str:
    return f"{type(raised).__name__}: {raised}"


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    signal.signal(signal.SIGALRM, lambda *_: error("timeout", "the check did not end in time"))
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
