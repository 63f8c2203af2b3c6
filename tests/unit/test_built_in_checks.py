"""What holds for every built-in check."""

import importlib
import inspect
import re

import pytest
from lab import REPOSITORY
from lab.facts import judge

from modproof.engine.built_in import FACTS
from modproof.engine.subjects import SUBJECTS
from modproof.results.check_ids import TRAITS, Check


def built_in_checks():
    for path in sorted(REPOSITORY.glob("checks/test_*.py")):
        for name, function in vars(importlib.import_module(f"checks.{path.stem}")).items():
            if name.startswith("test_"):
                yield pytest.param(path.name, function, id=name)


@pytest.mark.parametrize(("file_name", "check"), list(built_in_checks()))
def test_a_check_has_a_docstring_an_id_traits_known_facts_and_a_unit_test(file_name, check):
    assert inspect.getdoc(check)
    assert getattr(Check, check.__name__.removeprefix("test_").upper()) in TRAITS
    assert set(inspect.signature(check).parameters) <= {*FACTS, *SUBJECTS, "problems", "evidence"}
    tests = (REPOSITORY / "tests/unit/checks" / file_name).read_text()
    assert re.search(rf"\bchecks\.{check.__name__}\b", tests)


def test_a_check_that_returns_a_value_does_not_pass():
    with pytest.raises(TypeError, match="must not return"):
        judge(lambda: False)


def test_a_cause_must_be_in_the_catalogue():
    with pytest.raises(LookupError, match="root-mising"):
        judge(lambda problems: problems.fail("root-mising", "a typo"))
