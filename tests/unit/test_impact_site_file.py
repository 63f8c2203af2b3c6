"""`impact --remove` names the entries of the site file that a removal would break."""

import json

import pytest
from lab import put
from lab.in_process import modproof
from lab.reports import installed, node_with, saved

from modproof.results.result import Result, Status

STACK = (
    installed("zlib/1.3"),
    installed("Lib/1"),
    installed("Lib/2"),
    installed("Top/1", dependencies={"Lib/1": []}),
    installed("Loose/1", dependencies={"Lib/2": []}, unpinned=["Lib/2"]),
    installed("Lone/1"),
    Result("defaults", Status.PASS, evidence={"resolved": {"lone": "Lone/1"}}),
)


def impact(place, site, removed, *more):
    report = saved(place / "r.json", node_with(*STACK, toolkits={}))
    site_file = put(place / "site.yaml", site, 0o644)
    return modproof("impact", report, "--site", site_file, "--remove", removed, *more)


@pytest.mark.parametrize(
    ("site", "removed", "entries"),
    [
        ("modules: {Lone/1: }", "Lone", {"modules: Lone/1": "breaks"}),
        ("modules: {Top/1: }", "Lib/1", {"modules: Top/1": "breaks"}),
        ("modules: {Loose/1: }", "Lib/2", {"modules: Loose/1": "may-break"}),
        ("modules: {Top/*: {load_first: [Lone/1]}}", "Lone/1", {"modules: Top/*: load_first": "breaks"}),
        ("modules: {Top/*: {load_first: [lone]}}", "Lone/1", {"modules: Top/*: load_first": "breaks"}),
        ("bench: {nccl: {module: Top}}", "Lib/1", {"bench: nccl: module": "breaks"}),
        ("docs: {clusters: {a: {modules: [Lone/1]}}}", "Lone/1", {"docs: clusters: a: modules": "breaks"}),
        ("bench: {nccl: {module: Lib}}", "Lib/1", {}),
        ("modules: {Lone/1: {skip: retired}}", "Lone/1", {}),
        ("modules: {Lone/*: {load_first: [Lone/1]}}", "Lone/1", {}),
    ],
)
def test_an_entry_is_named_when_no_module_that_it_means_would_work(place, site, removed, entries):
    effects = json.loads(impact(place, site, removed, "--format", "json").stdout)["effects"]
    assert {each["name"]: each["outlook"] for each in effects if each["kind"] == "site-entry"} == entries


def test_a_required_module_alone_makes_the_removal_fail(place):
    assert impact(place, "cluster: lab", "zlib/1.3").returncode == 0
    done = impact(place, "modules: {zlib/1.3: }", "zlib/1.3")
    assert done.returncode == 1
    assert "site file that would break (1):\n  modules: zlib/1.3: it requires zlib/1.3, which" in done.stdout
