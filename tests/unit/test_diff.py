"""`modproof diff`, and the mail."""

import dataclasses
import json

import pytest
from lab import DATA, put
from lab.command import SCHEMA
from lab.in_process import modproof
from lab.reports import (
    HOSTILE,
    busy_cluster,
    days_ago,
    fault,
    installed,
    keep,
    node_report,
    node_with,
    saved,
    silence,
)

from modproof.results.report import Gpu
from modproof.results.result import Result, Status

BROKEN = fault("root-missing", "App/1")
MANY = [f"App{number}/1" for number in range(40)]


def diff(place, before, after, *more):
    done = modproof("diff", saved(place / "a.json", *before), saved(place / "b.json", *after), *more)
    return done.returncode, done.stdout.splitlines()


def alias_to(target):
    return Result("defaults", Status.PASS, evidence={"resolved": {"app": target}})


def test_nothing_changed(place):
    assert diff(place, [node_with(BROKEN, age=1)], [node_with(BROKEN)]) == (0, [])


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (node_with("GROMACS/2023"), node_with(), "gone   n1: GROMACS/2023"),
        (node_with(), node_with(installed("A/1", parents=("GCC/13",))), "new    n1: A/1 (under GCC/13)"),
        (
            node_with(installed("A/1", default=True), "A/2"),
            node_with("A/1", installed("A/2", default=True)),
            "default n1: A: A/1 -> A/2",
        ),
        (node_with(alias_to("A/1")), node_with(alias_to("A/2")), "alias  n1: app: A/1 -> A/2"),
        (node_with(alias_to("A/1")), node_with(alias_to("app/1")), "alias  n1: app: A/1 -> none"),
        (node_with("A/1"), node_with(installed("A/1", hidden=True)), "hidden n1: A/1"),
        (node_with(), node_with(driver="590.48.01"), "driver n1: 580.95.05 -> 590.48.01"),
        (node_with(), node_with(gpus=(Gpu("NVIDIA B200", "10.0", 0),)), "gpus   n1: 1 x H100 -> 1 x B200"),
        (
            node_with(gpus=(Gpu("H100", uuid="a"),)),
            node_with(gpus=(Gpu("H100", uuid="b"),)),
            "gpus   n1: 1 replaced: 1 x H100",
        ),
        (
            node_with(toolkits={"CUDA/12.6.0": "2024.3.0"}),
            node_with(toolkits={"CUDA/12.6.0": "2024.3.2"}),
            "toolkit n1: ncu of CUDA/12.6.0: 2024.3.0 -> 2024.3.2",
        ),
        (node_with("App/1"), node_with(BROKEN), "broke  n1: root-missing: App/1: it is so"),
        (node_with(BROKEN), node_with("App/1"), "mended n1: root-missing: App/1: it is so"),
    ],
)
def test_each_kind_of_change(place, before, after, line):
    assert diff(place, [before], [after]) == (1, [line])


def test_changes_fold_by_node_set_and_a_mass_disappearance_is_first(place):
    before = [node_with(*MANY, "App/1", "Old/1", name=f"n{number}") for number in range(6)]
    after = [node_with(*MANY * (number > 2), BROKEN, name=f"n{number}") for number in range(5)]
    _, lines = diff(place, before, after)
    assert lines[0].startswith("gone   n[0-2]: 40 of 46 modules are gone: App0/1, App1/1")
    assert lines[1:] == [
        "broke  n[0-4]: root-missing: App/1: it is so",
        "gone   n[0-4]: Old/1",
        "node-gone n5: no longer in the report",
    ]
    assert "App39/1" not in lines[0] and "App39/1" in diff(place, before, after, "--all")[1][0]


@pytest.mark.parametrize(
    "blind",
    [
        dataclasses.replace(silence(0), node="n1"),
        node_with(patterns=("zlib/*",), complete=False),
        node_with(fault("timeout", status=Status.ERROR, check="module_trees")),
    ],
)
def test_what_was_not_checked_is_neither_gone_nor_fixed(place, blind):
    _, lines = diff(place, [node_with(BROKEN, *MANY)], [blind])
    assert not any(line.startswith(("gone", "mended")) for line in lines)
    assert "modules were not compared" in lines[-1]


def test_the_modules_of_a_parent_that_gave_no_answer_are_not_reported_as_gone(place):
    before = node_with("GCC/13", installed("A/1", parents=("GCC/13",)))
    _, lines = diff(place, [before], [node_with(fault("modulefile-hangs", "GCC/13", Status.ERROR))])
    assert [line.split()[0] for line in lines] == ["broke"]


def test_two_nodes_are_compared_with_each_other(place):
    assert diff(place, [node_with("A/1", name="good")], [node_with(name="odd")]) == (1, ["gone   odd: A/1"])


def test_two_dates_of_a_store(place):
    store = place / "store"
    keep(store, node_with("A/1", age=9), node_with("A/2", age=5), node_with("A/3"))
    done = modproof("diff", "--store", store, days_ago(8)[:10], days_ago(3)[:10], "--format", "json")
    found = [
        (each["kind"], each["modules"], each["nodes"]) for each in json.loads(done.stdout)["differences"]
    ]
    assert (done.returncode, found) == (1, [("gone", ["A/1"], ["n1"]), ("new", ["A/2"], ["n1"])])
    assert "new    n1: A/3" in modproof("diff", "--store", store, "yesterday").stdout
    assert modproof("diff", "--store", store, "today", "now").returncode == 0
    for words, says in (
        (["2001-01-01"], "holds no run from"),
        (["today", "yesterday"], "later"),
        (["a.json"], "dates"),
    ):
        done = modproof("diff", "--store", store, *words)
        assert done.returncode == 3 and says in done.stderr


def test_a_damaged_run_is_an_error(place):
    old, _ = keep(place / "store", node_with(age=3), node_with())
    old.write_text("junk")
    assert modproof("diff", "--store", place / "store", "yesterday").returncode == 3


def test_a_released_report_is_the_same_as_itself():
    (report,) = DATA.glob("*1/report.json")
    assert modproof("diff", report, report).returncode == 0


def test_text_from_outside_stays_on_its_line(place):
    _, lines = diff(place, [node_with(HOSTILE)], [node_with(driver=HOSTILE)])
    assert len(lines) == 2 and "\x1b" not in "".join(lines)


def test_the_mail_for_one_new_fault_is_short_and_has_the_fix(place):
    options = busy_cluster(place, 5)
    mail = modproof("report", *options, "--changes-only").stdout
    assert len(mail.splitlines()) <= 15
    for words in (
        "rebuild App99/1.0",
        "gone   n[0-4]: GROMACS/2023",
        "driver n[0-4]",
        "60 waived",
        "expires soon: 60",
    ):
        assert words in mail
    assert modproof("report", *options, "--changes-only").stdout == ""
    SCHEMA.validate(json.loads(modproof("report", *options, "--format", "json").stdout))


def test_waived_faults_and_notices_fold_unless_all_is_asked_for(place):
    options = busy_cluster(place, 1)
    lines = modproof("report", *options).stdout.splitlines()
    assert len([line for line in lines if line.lower().startswith("waive")]) == 2
    complete = modproof("report", *options, "--all").stdout
    assert complete.count("waiver expires soon") == complete.count("waived until") == 60
    assert " more" not in complete


def test_a_change_is_reported_after_an_inconclusive_night_and_between_two_mails(place):
    store = place / "store"
    keep(store, node_report("ra8-3", *installed("A/1"), age=1))
    modproof("report", "--store", store, "--changes-only")
    keep(store, silence(0.8))
    assert "gone" not in modproof("report", "--store", store, "--changes-only").stdout
    keep(store, node_report(age=0.5, driver="590.48.01"), node_report(driver="590.48.01"))
    mail = modproof("report", "--store", store, "--changes-only").stdout
    assert "gone   ra8-3: A/1" in mail and "-> 590.48.01" in mail


def test_a_waivers_end_is_mailed_ahead_once(place):
    keep(place / "store", node_with(BROKEN, age=1), node_with(BROKEN))
    mails = []
    for days in (30, 30, 5, 5):
        site = put(
            place / "site.yaml", f"waivers: [{{module: App/1, reason: old, until: {days_ago(-days)[:10]}}}]"
        )
        mails.append(modproof("report", "--store", place / "store", "--site", site, "--changes-only").stdout)
    assert [bool(mail) for mail in mails] == [False, False, True, False] and "expires soon" in mails[2]


def test_a_second_broken_default_is_reported(place):
    first, second = (
        fault("default-broken", status=Status.WARN, check="defaults", message=name) for name in "AB"
    )
    lines = diff(place, [node_with(first)], [node_with(Result.worst_of([first, second]))])[1]
    assert lines == ["broke  n1: default-broken: B"]
