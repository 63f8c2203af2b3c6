"""Collects the functions in checks/ and calls them with the facts that they name.

The facts are not fixtures, so a site's checks cannot see them or clash with their names.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from modproof.engine.assertions import crash_message
from modproof.engine.outcome import CheckEnded, Problems
from modproof.engine.state import RUN_BY_MODPROOF, Notes, notes_of, survey_of
from modproof.engine.subjects import SUBJECTS, Subject
from modproof.results.causes import Cause
from modproof.results.check_ids import DEEP_CHECKS, NODE_ONLY_CHECKS, TRAITS, WITH_VARIANTS, Check
from modproof.results.problem import Problem
from modproof.results.result import Key, Status
from modproof.survey.survey import Survey

CheckFunction = Callable[..., object]
FACTS = frozenset(name for name in vars(Survey) if not name.startswith("_"))
_NOTES = ("problems", "evidence")


def call_check(function: CheckFunction, arguments: dict[str, Any], problems: Problems) -> None:
    """Calls a check. If it ends early, the reason is added to its problems."""
    try:
        returned = function(**arguments)
    except CheckEnded as ended:
        problems.add(ended.problem)
    else:
        # Otherwise a check that is a generator, or that returns False, would pass.
        if returned is not None:
            raise TypeError("a check must not return or yield a value")


@dataclass(frozen=True)
class Case:
    """One subject of a check, and what the check found for it."""

    key: Key
    subject: Subject
    notes: Notes = field(default_factory=Notes)


class BuiltInCheck(pytest.Item):
    """The pytest item of a built-in check.

    Under plain pytest there is one item for each subject. Under `modproof check` one item has all subjects,
    because pytest's handling of an item takes longer than a check.
    """

    def __init__(
        self, *, function: CheckFunction, arguments: Collection[str], cases: list[Case], **node: Any
    ) -> None:
        super().__init__(**node)
        self._function = function
        self._arguments = arguments
        self.cases = cases
        self.cases_done = 0

    def runtest(self) -> None:
        """Gathers the facts that the function names, and calls it for each subject."""
        survey = survey_of(self.config)
        facts: dict[str, Any] = {}
        for case in self.cases:
            notes = case.notes if RUN_BY_MODPROOF in self.config.stash else notes_of(self)
            if why := survey.plan.skips.why(case.key.check):
                notes.problems.add(Problem(Status.NOT_APPLICABLE, Cause.SKIPPED, why))
                self.cases_done += 1
                continue
            facts = facts or {name: getattr(survey, name) for name in self._arguments if name in FACTS}
            for name in self._arguments:
                if name in SUBJECTS:
                    facts[name] = case.subject.value
                elif name in _NOTES:
                    facts[name] = getattr(notes, name)
            try:
                call_check(self._function, facts, notes.problems)
            except Exception as error:
                if RUN_BY_MODPROOF not in self.config.stash:
                    raise
                notes.problems.error(
                    Cause.CHECK_CRASHED, crash_message(pytest.ExceptionInfo.from_exception(error))
                )
            self.cases_done += 1

    def reportinfo(self) -> tuple[Path, int, str]:
        """Returns the file, line and name that pytest shows for the check."""
        return self.path, self._function.__code__.co_firstlineno - 1, self.name


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Module, name: str, obj: object) -> list[BuiltInCheck] | None:
    """Makes the items for a check and its subjects."""
    if not (name.startswith("test_") and inspect.isfunction(obj)):
        return None
    check_id, arguments = _id_of(name), _arguments_of(obj)
    survey = survey_of(collector.config)
    if survey.plan.options.node_only and check_id not in NODE_ONLY_CHECKS:
        return []
    is_asked_for = survey.plan.is_deep or check_id not in DEEP_CHECKS
    subjects = _subjects_of(arguments, survey) if is_asked_for else []
    if not subjects and survey.plan.skips.why(check_id):
        subjects = [Subject()]  # A skipped check has no subjects, but the report must still list it.
    cases = [_case_of(name, check_id, subject) for subject in subjects]
    make = partial(BuiltInCheck.from_parent, collector, function=obj, arguments=arguments)
    if RUN_BY_MODPROOF in collector.config.stash:
        return [make(name=name, cases=cases)] if cases else []
    return [make(name=_item_name(name, case.subject), cases=[case]) for case in cases]


def _case_of(function_name: str, check_id: str, subject: Subject) -> Case:
    if subject.variant:
        if check_id not in WITH_VARIANTS:
            raise TypeError(f"{function_name} has variants, so it must be declared with About.VARIANTS")
        check_id = f"{check_id}[{subject.variant}]"
    return Case(Key(check_id, subject.module, subject.gpu, subject.parents), subject)


def _subjects_of(arguments: set[str], survey: Survey) -> list[Subject]:
    for argument in arguments & SUBJECTS.keys():
        return list(SUBJECTS[argument](survey))
    return [Subject()]


def _id_of(function_name: str) -> str:
    constant = function_name.removeprefix("test_").upper()
    if getattr(Check, constant, None) not in TRAITS:
        raise LookupError(
            f"{function_name} needs an id and traits: declare {constant} in modproof/results/check_ids.py"
        )
    return str(getattr(Check, constant))


def _arguments_of(function: CheckFunction) -> set[str]:
    arguments = set(inspect.signature(function).parameters)
    if unknown := sorted(arguments - {*FACTS, *SUBJECTS, *_NOTES}):
        raise LookupError(f"{function.__name__} asks for '{unknown[0]}', which is no property of Survey")
    if len(arguments & SUBJECTS.keys()) > 1:
        raise TypeError(f"{function.__name__} has more than one subject")
    return arguments


def _item_name(function_name: str, subject: Subject) -> str:
    """Returns the name that `pytest -k` and `pytest -v` use, such as `test_kernel[CUDA/12.4.1 GPU 0]`."""
    gpu = None if subject.gpu is None else f"GPU {subject.gpu}"
    words = [word for word in (subject.variant, subject.module, gpu) if word]
    return f"{function_name}[{' '.join(words)}]" if words else function_name
