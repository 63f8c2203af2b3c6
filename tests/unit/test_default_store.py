"""`store` in the site file is the default for the commands that only read a store."""

import json

import pytest
from lab import put
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, saved

READERS = [
    ["report", "--format", "csv"],
    ["docs", "--sections", "versions,catalogue"],
    ["diff", "yesterday"],
    ["impact", "--remove", "zlib"],
    ["waive", "--until", "2999-01-01", "--reason", "known"],
]


@pytest.fixture
def site(place):
    keep(place / "store", node_report(age=3), node_report("ra8-3", fault("root-missing", "zlib/1.3")))
    return put(place / "site.yaml", f"store: {place}/store")


def nodes_in(done):
    return [node["node"] for node in json.loads(done.stdout)["nodes"]]


@pytest.mark.parametrize("words", READERS, ids=lambda words: words[0])
def test_a_command_reads_it_as_if_it_were_named(site, place, words):
    named = modproof(*words, "--site", site, "--store", place / "store")
    by_default = modproof(*words, "--site", site)
    assert "zlib" in by_default.stdout
    assert (by_default.returncode, by_default.stdout) == (named.returncode, named.stdout)


def test_a_named_store_or_report_is_read_alone(site, place):
    keep(place / "other", node_report("stored"))
    report = saved(place / "saved.json", node_report("saved"))
    as_json = ("report", "--site", site, "--format", "json")
    assert nodes_in(modproof(*as_json, "--store", place / "other")) == ["stored"]
    assert nodes_in(modproof(*as_json, report)) == ["saved"]


def test_diff_still_compares_two_files_even_if_they_are_named_like_days(site, place, monkeypatch):
    monkeypatch.chdir(place)
    saved(place / "yesterday", node_report())
    saved(place / "today", node_report("ra8-3", fault("root-missing", "R/4")))
    assert "R/4" in modproof("diff", "--site", site, "yesterday", "today").stdout
    assert "absent.json" in modproof("diff", "--site", site, "absent.json", "today").stderr


def test_the_mail_reads_it_and_reports_each_change_once(site):
    assert "zlib/1.3" in modproof("report", "--site", site, "--changes-only").stdout
    assert modproof("report", "--site", site, "--changes-only").stdout == ""


@pytest.mark.parametrize("words", [["report", "--prune", "1"], ["retire", "--module", "zlib/1.3"]])
def test_nothing_is_removed_from_a_store_that_was_not_named(site, place, words):
    before = set(place.rglob("*"))
    done = modproof(*words, "--site", site)
    assert done.returncode == 3 and "--store" in done.stderr
    assert set(place.rglob("*")) == before


def test_without_any_store_the_error_names_both_ways():
    assert "--store DIR, or set `store` in the site file" in modproof("report").stderr


def test_docs_says_so_if_the_store_gives_an_empty_page(site, place):
    keep(place / "no-gpus", node_report(toolkits={}, gpus=()))
    done = modproof("docs", "--site", put(site, f"store: {place}/no-gpus"))
    assert done.stdout == "" and "the page is empty" in done.stderr
