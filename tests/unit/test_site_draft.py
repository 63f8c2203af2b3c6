"""`init --store` drafts a site file that the cluster meets."""

from dataclasses import replace

import yaml
from lab import put
from lab.in_process import modproof
from lab.reports import fault, keep, node_report, silence

from modproof.results.report import Gpu, LookedAt
from modproof.results.result import Result, Status

A100 = Gpu("NVIDIA A100-SXM4-40GB", "8.0", 0)


def node(name, *results, trees=("/apps",), **header):
    return node_report(
        name, Result("gpus", Status.PASS), *results, looked_at=LookedAt(trees, trees), **header
    )


def test_nodes_of_the_same_type_share_an_entry_and_those_with_closed_counters_are_pending(place):
    older = {"CUDA/12.6.0": "2024.3.0", "CUDA/12.4.0": "2024.1.1"}
    keep(
        place / "store",
        node("h1"),
        node("h2", counters="busy"),
        node("h3", counters="closed"),
        node("h4", fault("gpu-missing", check="gpus")),
        node("a1", gpus=(A100,), trees=("/apps/amd",), toolkits=older),
        replace(silence(0), node="h5"),
    )
    text = modproof("init", "--store", place / "store").stdout
    assert "# Add `gpus` for h[4-5]" in text
    assert yaml.safe_load(text) == {
        "cluster": "lab",
        "modulepath": ["/apps"],
        "store": str(place / "store"),
        "modules": {
            "CUDA/12.4.0": {"root": "/apps/CUDA/12.4.0"},
            "CUDA/12.6.0": {"root": "/apps/CUDA/12.6.0", "ncu": "2024.3.0"},
        },
        "nodes": {
            "a1": {"gpus": {"A100": 1}, "profiling": "open", "modulepath": ["/apps/amd"]},
            "h[1-2]": {"gpus": {"H100": 1}, "profiling": "open"},
            "h3": {"gpus": {"H100": 1}, "profiling": "pending"},
            "h4": {"profiling": "open"},
            "h5": {},
        },
    }
    report = modproof(
        "report", "--store", place / "store", "--site", put(place / "site.yaml", text), "--format", "csv"
    )
    assert "policy" not in report.stdout and report.stderr == ""


def test_counters_that_are_closed_everywhere_are_not_taken_for_a_policy(place):
    keep(place / "store", node("h1", counters="closed"))
    assert "profiling: open" in modproof("init", "--store", place / "store").stdout


def test_a_store_that_cannot_give_one_cluster_is_refused(place):
    keep(place / "silent", silence(0))
    keep(place / "two", node("h1"), node("k1", cluster="kay"))
    for store, why in (("none", "holds no run"), ("silent", "saw all the modules"), ("two", "kay, lab")):
        done = modproof("init", "--store", place / store)
        assert (done.returncode, done.stdout) == (3, "") and why in done.stderr
    kay = modproof("init", "--store", place / "two", "--site", put(place / "kay.yaml", "cluster: kay"))
    assert list(yaml.safe_load(kay.stdout)["nodes"]) == ["k1"]
