"""Node health and software health are separate verdicts."""

import re

import pytest
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, node_with, saved, silence

from modproof.results.result import Status

BROKEN = fault("root-missing", "App/1")


@pytest.mark.parametrize(
    ("nodes", "verdicts"),
    [
        ([node_with()], ["pass", "pass"]),
        ([node_with(BROKEN)], ["pass", "fail"]),
        ([node_report(counters="closed")], ["fail", "pass"]),
        ([node_with(), silence(0)], ["error", "pass"]),
        ([silence(0)], ["error", "error"]),
        ([node_with(age=9)], ["error", "error"]),
        ([node_with(planned=99)], ["error", "error"]),
        ([node_with(fault("timeout", "App/1", Status.ERROR))], ["error", "error"]),
        ([node_with(fault("tree-missing", check="module_trees"))], ["fail", "error"]),
        ([], ["error", "error"]),
    ],
)
def test_the_two_verdicts(place, nodes, verdicts):
    page = modproof("report", saved(place / "r.json", *nodes), "--format", "html").stdout
    assert re.findall(r'class="card (\w+)"', page) == verdicts


def test_one_broken_module_turns_no_day_red(place):
    keep(place / "store", node_with(BROKEN, age=3), node_with(BROKEN))
    page = modproof("report", "--store", place / "store", "--format", "html").stdout
    assert re.findall(r"<title>[\d-]+: (.*?)</title>", page) == ["1 pass", "1 pass", "1 modules", "1 modules"]
