"""A waiver covers what was accepted, and no more."""

import dataclasses
import json
from datetime import date, timedelta

import pytest
from lab import put
from lab.command import nodes_of
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, saved

from modproof.results.result import Result, Status

BROKEN = fault("root-missing", "zlib/1.3")
WARNING = fault("path-missing", "zlib/1.3", Status.WARN, check="paths")
WRONG_RESULT = Result.of("kernel", Status.FAIL, "gpu-error", "a wrong result", module="CUDA/12.6.0", gpu=0)
TIMEOUT = fault("timeout", "zlib/1.3", Status.ERROR)


def site_check(name):
    return fault("check-failed", check=name)


def judged(place, waiver, *faults, form="json"):
    site = put(place / "site.yaml", f"waivers: [{{{waiver}, reason: known, until: 2999-01-01}}]")
    return modproof(
        "report", saved(place / "r.json", node_report("n1", *faults)), "--site", site, "--format", form
    )


@pytest.mark.parametrize(
    ("waiver", "problem", "code"),
    [
        ("module: CUDA/*", WRONG_RESULT, 2),
        ("module: CUDA/*, check: kernel", WRONG_RESULT, 2),
        ("module: CUDA/*, cause: gpu-error", WRONG_RESULT, 0),
        ("module: CUDA/*, nodes: n1", WRONG_RESULT, 0),
        ("check: quota", site_check("quota"), 0),
        ("check: test_quota, cause: check-failed", site_check("quota[home]"), 0),
        ("check: 'quota[work]'", site_check("quota[home]"), 2),
        ("check: quota, cause: check-failed", site_check("licences"), 2),
        ("module: [GCC/13, zlib/*]", BROKEN, 0),
        ("modules: [GCC/13, zlib/1.3]", BROKEN, 0),
        ("modules: [GCC/13, zlib/1.2]", BROKEN, 2),
        ("module: zlib/*, severity: warn", WARNING, 0),
        ("module: zlib/*, severity: warn", BROKEN, 2),
        ("module: zlib/*, severity: FAIL", WARNING, 0),
        ("module: zlib/*", TIMEOUT, 3),
        ("cause: timeout", TIMEOUT, 0),
        ("cause: timeout, severity: fail", TIMEOUT, 3),
    ],
)
def test_what_a_waiver_covers(place, waiver, problem, code):
    assert judged(place, waiver, problem).returncode == code


@pytest.mark.parametrize(
    ("waiver", "says"),
    [
        ("module: []", "would waive everything"),
        ("severity: warn", "would waive everything"),
        ("module: a, severity: error", "must name its cause"),
        ("module: a, severity: high", "not one of warn, fail, error"),
    ],
)
def test_a_waiver_that_is_unclear_is_refused_with_its_line(place, waiver, says):
    done = judged(place, waiver)
    assert done.returncode == 3 and says in done.stderr and "site.yaml:1" in done.stderr


def test_each_problem_of_a_check_is_waived_on_its_own(place):
    both = Result.worst_of([fault("root-mismatch", "zlib/1.3"), BROKEN])
    assert nodes_of(judged(place, "cause: root-mismatch", both))["n1"].causes == {"fail root-missing"}


def test_a_waived_warning_that_becomes_a_failure_is_reported(place):
    site = put(
        place / "site.yaml", "waivers: [{module: zlib/*, severity: warn, reason: known, until: 2999-01-01}]"
    )
    mails = []
    for age, problem in ((1, WARNING), (0, dataclasses.replace(WARNING, status=Status.FAIL))):
        keep(place / "store", node_report("n1", problem, age=age))
        mails.append(modproof("report", "--store", place / "store", "--site", site, "--changes-only").stdout)
    assert not mails[0] and mails[1].startswith("broke  n1: path-missing")


def test_one_module_is_still_text_in_json(place):
    notes = [json.loads(judged(place, f"module: {names}").stdout)["waivers"][0] for names in ("a", "[a, b]")]
    assert [(note["module"], note["modules"]) for note in notes] == [("a", ["a"]), (None, ["a", "b"])]


def test_waivers_end_and_the_report_says_which_need_attention(place):
    keep(place / "store", node_report("n1", BROKEN), node_report("n2", BROKEN, counters="closed"))
    soon, past = date.today() + timedelta(days=3), date.today() - timedelta(days=1)

    def report(until):
        site = f"""waivers:
  - {{module: zlib/*, reason: rebuild queued, until: {soon}, owner: software team}}
  - {{nodes: n2, cause: counters-restricted, reason: next reboot, until: {until}}}
  - {{module: Other/1, reason: old, until: 2999-01-01}}"""
        return modproof("report", "--store", place / "store", "--site", put(place / "site.yaml", site))

    done = report("2999-01-01")
    assert done.returncode == 0
    assert "waiver expires soon: zlib/*" in done.stdout and "waiver matches nothing: Other/1" in done.stdout
    done = report(past)
    assert done.returncode == 2 and "waiver expired: n2" in done.stdout
    ended = dataclasses.replace(BROKEN, status=Status.WAIVED, evidence={"waiver": {"until": str(past)}})
    assert modproof("report", saved(place / "old.json", node_report("n1", ended))).returncode == 2


def test_taking_the_last_waiver_out_of_the_site_file_ends_it(place):
    waived = dataclasses.replace(BROKEN, status=Status.WAIVED, evidence={"waiver": {"until": "2999-01-01"}})
    report = saved(place / "r.json", node_report("n1", waived))
    assert modproof("report", report, "--site", put(place / "site.yaml", "waivers: []")).returncode == 2
