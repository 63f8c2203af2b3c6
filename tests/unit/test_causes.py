"""Causes are an enum for mypy, and plain codes for everyone else."""

import json
import re

import pytest
from lab import REPOSITORY

from modproof.base.records import RecordError, from_data, to_data, to_json
from modproof.results.causes import CAUSES, TOPICS, Cause
from modproof.results.result import Result


def test_each_cause_is_described_once():
    assert sorted(described.cause for topic in TOPICS.values() for described in topic) == sorted(Cause)


def test_each_name_is_its_code():
    names = {name: cause.value.upper().replace("-", "_") for name, cause in Cause.__members__.items()}
    assert [name for name, expected in names.items() if name != expected] == []


def test_each_cause_is_used():
    paths = [*REPOSITORY.glob("modproof/**/*.py"), *REPOSITORY.glob("checks/**/*.py")]
    source = "".join(path.read_text() for path in paths if path.parent.name != "causes")
    assert Cause.__members__.keys() - set(re.findall(r"\bCause\.(\w+)", source)) == set()


@pytest.mark.parametrize("code", ["gpu-busy", "Of-a-later-release"])
def test_a_cause_is_written_as_its_code(code):
    cause = Cause(code)
    assert {str(cause), f"{cause}", f"{cause:<3}", "".join([cause]), to_data(cause)} == {code}
    assert json.dumps({cause: cause}) == json.dumps({code: code})


def test_an_unknown_cause_is_kept_and_stays_unknown():
    result = from_data(Result, {"check": "load", "status": "fail", "cause": "Of-a-later-release"})
    assert json.loads(to_json(result))["cause"] == "Of-a-later-release"
    assert result.description is None
    assert len(Cause) == len(CAUSES)


def test_a_cause_in_a_report_must_be_text():
    with pytest.raises(RecordError, match="cause: expected text"):
        from_data(Result, {"check": "load", "status": "fail", "cause": 7})
