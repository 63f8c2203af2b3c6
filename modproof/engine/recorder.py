"""Turns what happens to each pytest item into a result. Only a check that ran to its end passes."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pytest

from modproof.base.mounts import Mounts
from modproof.base.records import to_data, to_json
from modproof.base.redaction import Secrets
from modproof.base.text import one_line
from modproof.engine.assertions import crash_message, describe_assertion, describe_exception
from modproof.engine.blame import CheckFindings, UntracedProblem
from modproof.engine.built_in import BuiltInCheck
from modproof.engine.outcome import CheckEnded
from modproof.engine.state import RUN_BY_MODPROOF, SURVEY, Notes, notes_of
from modproof.results.causes import CAUSES, Cause, Scope
from modproof.results.check_ids import Check
from modproof.results.evidence import Evidence
from modproof.results.parts import PARTS
from modproof.results.problem import Problem
from modproof.results.result import Key, Result, Status
from modproof.survey.known_secrets import secrets_of_run
from modproof.survey.survey import Survey

_EVIDENCE = json.JSONDecoder(parse_constant=lambda name: str(float(name)))  # JSON has no nan or inf.


class Recorder:
    """A pytest plugin that records the built-in checks. `SiteRecorder` adapts it to a site's file."""

    def __init__(
        self, survey: Survey, source: str = "the built-in checks", source_id: str = Check.CHECKS
    ) -> None:
        self.survey = survey
        self._source = source
        self._source_id = source_id
        self._items: list[pytest.Item] = []
        self._collected = 0
        self._ended: set[pytest.Item] = set()
        self._why_broken: list[str] = []

    def is_wanted(self, item: pytest.Item) -> bool:
        """Returns whether a collected check should run."""
        return True

    def key_of(self, item: pytest.Item) -> Key:
        """Returns the id and subject of a check that is not built in."""
        return Key(item.name)

    def scope_of(self, item: pytest.Item, key: Key) -> Scope:
        """Returns whether the check is about the node or the stack. A problem's cause may override this."""
        return Scope.STACK if key.module and key.gpu is None else Scope.NODE

    def note_broken(self, why: str) -> None:
        """Records that the file of checks could not be run completely."""
        self._why_broken.append(why)

    def findings(self) -> list[CheckFindings]:
        """Returns what each check found, and an error if the checks themselves are broken."""
        findings = [one for item in self._items for one in self._all_of(item)]
        if self._why_broken or not self._collected:
            why = self._why_broken[0] if self._why_broken else "it holds no check"
            message = one_line(f"{self._source}: {why}")
            findings.append(
                CheckFindings.of(Result.of(self._source_id, Status.ERROR, Cause.CHECK_FILE_BROKEN, message))
            )
        return findings

    def pytest_configure(self, config: pytest.Config) -> None:
        """Hands the survey to the other plugins."""
        config.option.tbstyle = "no"  # Tracebacks are never shown, and one takes longer than ten checks.
        config.stash[SURVEY] = self.survey
        config.stash[RUN_BY_MODPROOF] = True

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        """Records a file that cannot be imported or collected."""
        if isinstance(node, pytest.Collector) and call.excinfo:
            self.note_broken(describe_exception(call.excinfo.value.__cause__ or call.excinfo.value))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Records a file that skips itself."""
        if report.skipped:
            self.note_broken("it skips itself")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Records the checks that will run, so that each gets a result whatever happens."""
        self._collected = len(items)
        items[:] = filter(self.is_wanted, items)
        self._items = list(items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        """Records how a check's set-up, call or teardown ended."""
        report = yield
        if call.excinfo:
            notes = notes_of(item)
            notes.problems.add(_problem_of(call.excinfo, notes, self._without_secrets))
        if call.excinfo or call.when == "call":
            self._ended.add(item)
        return report

    def _all_of(self, item: pytest.Item) -> list[CheckFindings]:
        """Returns what a pytest item found, with one entry for each of its subjects."""
        notes = notes_of(item)
        if item not in self._ended:
            notes.problems.error(Cause.NOT_REACHED, "the checks stopped before this one")
        if not isinstance(item, BuiltInCheck):
            return [self._findings_of(item, self.key_of(item), notes)]
        # If the item ended early, each subject that it did not reach gets the problem that ended it.
        return [
            self._findings_of(item, case.key, case.notes if position < item.cases_done else notes)
            for position, case in enumerate(item.cases)
        ]

    def _findings_of(self, item: pytest.Item, key: Key, notes: Notes) -> CheckFindings:
        noted = {**notes.evidence, **_parts_of(notes.problems.found)}
        evidence = self._plain_evidence(item, noted) if noted else {}
        scope = self.scope_of(item, key)
        passed = Result(
            key.check, Status.PASS, key.module, key.gpu, scope, evidence=evidence, parents=key.parents
        )
        if not notes.problems.found:
            return CheckFindings.of(passed)
        return CheckFindings(
            tuple(self._untraced_problem(item, passed, problem) for problem in notes.problems.found)
        )

    def _untraced_problem(self, item: pytest.Item, passed: Result, problem: Problem) -> UntracedProblem:
        """Turns a problem into a result. `passed` is the result that the check would have without it."""
        cause = CAUSES[problem.cause]
        scope, remedy = problem.scope or cause.scope, problem.remedy or cause.remedy_for(passed.module)
        if cause.changes_the_os and scope is Scope.NODE and Mounts.read().is_diskless:
            remedy += "; this node is diskless, so make the change in the node image"
        if problem.cause == Cause.CHECK_FAILED:  # A site's check has a scope and a remedy of its own.
            scope = passed.scope
            if isinstance(item, pytest.Function):
                remedy = inspect.getdoc(item.function) or remedy
        limit = 800 if Evidence.REPEAT in passed.evidence else 400  # A command must not be truncated.
        result = replace(
            passed,
            status=problem.status,
            cause=problem.cause,
            scope=scope,
            message=one_line(self._scrubbed(problem.message), limit),
            remedy="" if problem.status is Status.NOT_APPLICABLE else one_line(remedy),
        )
        return UntracedProblem(result, problem.because)

    def _scrubbed(self, text: str) -> str:
        return self.survey.session.scratch.scrub(text)

    def _without_secrets(self, text: str) -> str:
        """Hides secrets in a command's output before it is shortened.

        Shortening could separate a secret from the label by which it is recognised.
        """
        return self._secrets.hide(self._scrubbed(text))

    @cached_property
    def _secrets(self) -> Secrets:
        return secrets_of_run(self.survey.context, self.survey.stack)

    def _plain_evidence(self, item: pytest.Item, evidence: dict[str, Any]) -> dict[str, Any]:
        """Converts evidence to plain JSON data, without the random name of the scratch folder.

        A site's check may use keys of any type, so its evidence is converted first.
        """
        text = to_json(evidence if isinstance(item, BuiltInCheck) else to_data(evidence))
        folder = self.survey.session.scratch.top
        text = text.replace(to_json(folder)[1:-1], self._scrubbed(folder))
        plain: dict[str, Any] = _EVIDENCE.decode(text)
        return plain


def _parts_of(problems: list[Problem]) -> dict[str, Any]:
    """Returns the evidence that names the parts of these problems, by cause. It is empty if none has any."""
    by_cause: dict[Cause, list[str]] = {}
    for problem in problems:
        if problem.parts:
            by_cause.setdefault(problem.cause, []).extend(problem.parts)
    return {PARTS: by_cause} if by_cause else {}


def _problem_of(
    raised: pytest.ExceptionInfo[BaseException], notes: Notes, scrub: Callable[[str], str]
) -> Problem:
    """Returns the problem for the exception that ended a check."""
    error = raised.value
    if isinstance(error, CheckEnded):
        return error.problem
    if isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)):
        return Problem(Status.ERROR, Cause.CHECK_SKIPPED, f"skipped: {error}")
    if isinstance(error, (AssertionError, pytest.fail.Exception)):
        failed = describe_assertion(raised, notes.commands, scrub)
        if failed.command:
            notes.evidence[Evidence.FAILED_COMMAND] = failed.command
        return Problem(Status.FAIL, Cause.CHECK_FAILED, failed.message)
    if isinstance(error, pytest.FixtureLookupError):
        return Problem(Status.ERROR, Cause.CHECK_CRASHED, f"there is no fixture '{error.argname}'")
    return Problem(Status.ERROR, Cause.CHECK_CRASHED, crash_message(raised))
