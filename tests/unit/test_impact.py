"""`modproof impact`."""

import dataclasses
import json

import pytest
from lab.in_process import modproof
from lab.reports import HOSTILE, fault, installed, node_report, node_with, saved, silence

from modproof.results.report import Gpu
from modproof.results.result import Result, Status

GCC = "GCCcore/12.3.0"
STACK = (
    installed(GCC),
    installed("GCCcore/13.2.0", default=True),
    installed("zlib/1.2", dependencies={GCC: []}, default=True),
    installed("Top/1", dependencies={"zlib/1.2": []}),
    installed("Loose/1", dependencies={GCC: []}, unpinned=[GCC]),
    installed("Linked/1", linked={GCC: []}),
    installed("LinkedToZlib/1", linked={"zlib/1.2": []}),
    installed("Child/1", parents=(GCC,), dependencies={GCC: []}),
    Result("defaults", Status.PASS, evidence={"resolved": {"top": "Top/1", "zlib": "zlib/1.2"}}),
)
APPLICATIONS = (
    installed("Native/1", code={"cubins": ["sm_90", "sm_100"], "cuda": 12}),
    installed("Jit/1", code={"cubins": ["sm_80"], "ptx": ["compute_80/8.4"], "cuda": 12}),
    installed("Hopper/1", code={"cubins": ["sm_90a"], "cuda": 13}),
    installed("NewPtx/1", code={"ptx": ["compute_80/9.1"], "cuda": 13}),
)
TOOLKITS = {"CUDA/12.6.0": "2024.3.0", "CUDA/13.1.0": "2025.4.0"}


def node(*modules, **more):
    """Returns a node with these modules. It also records the modules that every constructed node has."""
    return node_with(*TOOLKITS, "zlib/1.3", *modules, toolkits=TOOLKITS, **more)


def impact(place, nodes, *question):
    done = modproof("impact", saved(place / "r.json", *nodes), *question, "--format", "json")
    effects = json.loads(done.stdout)["effects"]
    return done.returncode, {f"{each['kind']} {each['name']}": each["outlook"] for each in effects}


def test_a_removal_reaches_modules_defaults_and_aliases(place):
    assert impact(place, [node(*STACK)], "--remove", GCC) == (
        1,
        {
            f"module {GCC}": "removed",
            "module zlib/1.2": "breaks",
            "module Top/1": "breaks",
            "module Linked/1": "breaks",
            "module Child/1": "breaks",
            "module Loose/1": "may-break",
            "default zlib": "breaks",
            "alias top": "breaks",
        },
    )
    text = modproof("impact", place / "r.json", "--remove", GCC).stdout
    assert text.startswith("A prediction") and f"Linked/1: it uses files of {GCC}" in text


def test_removing_the_last_version_removes_its_default_and_breaks_unpinned_users(place):
    _, effects = impact(place, [node(*STACK)], "--remove", "GCCcore")
    assert (effects["module Loose/1"], effects["default GCCcore"]) == ("breaks", "removed")
    assert impact(place, [node(*STACK)], "--remove", "GCCcore/13.2.0") == (
        0,
        {"module GCCcore/13.2.0": "removed", "default GCCcore": "moves"},
    )


def test_what_is_broken_already_is_listed_separately(place):
    broken = fault("root-missing", "Top/1", check="paths")
    assert impact(place, [node(*STACK, broken)], "--remove", GCC)[1]["module Top/1"] == "already-broken"


def test_a_new_gpu(place):
    expected = {
        "application Native/1": "works",
        "application Jit/1": "jit",
        "application NewPtx/1": "jit",
        "application Hopper/1": "breaks",
        "toolkit CUDA/12.6.0": "jit",
        "profiler CUDA/12.6.0": "breaks",
        "toolkit CUDA/13.1.0": "works",
        "profiler CUDA/13.1.0": "works",
    }
    for model in ("B200", "nvidia b200", "sm_100", "10.0"):
        assert impact(place, [node(*APPLICATIONS)], "--gpu", model) == (1, expected)
    assert impact(place, [node()], "--gpu", "V100")[1]["toolkit CUDA/13.1.0"] == "breaks"


def test_a_newer_driver_drops_a_gpu_and_gains_software(place):
    old = node(*APPLICATIONS, name="old", gpus=(Gpu("Tesla V100-PCIE", "7.0", 0),))
    gains = {"application NewPtx/1": "gains", "toolkit CUDA/13.1.0": "gains"}
    assert impact(place, [node(*APPLICATIONS)], "--driver", "590") == (0, gains)
    assert impact(place, [node(*APPLICATIONS), old], "--driver", "590") == (
        1,
        {**gains, "gpu V100": "breaks"},
    )
    assert (
        "V100: 580 is the last driver for Volta (on old)"
        in modproof("impact", place / "r.json", "--driver", "590").stdout
    )
    assert impact(place, [old], "--driver", "580.178.04") == (0, {})


def test_an_older_driver_loses_software_or_the_gpu(place):
    lost = ("application Hopper/1", "toolkit CUDA/13.1.0", "profiler CUDA/13.1.0")
    assert impact(place, [node(*APPLICATIONS)], "--driver", "570") == (1, dict.fromkeys(lost, "breaks"))
    assert impact(place, [node()], "--driver", "470") == (1, {"gpu H100": "breaks"})


def test_a_newer_driver_ends_a_cuda_compat(place):
    *others, code = APPLICATIONS[0]
    compat = dataclasses.replace(code, evidence={**code.evidence, "compat_driver": "580.95.05"})
    assert impact(place, [node(others, compat)], "--driver", "590")[1]["application Native/1"] == "breaks"


@pytest.mark.parametrize("question", [("--remove", "zlib/1.3"), ("--gpu", "B200"), ("--driver", "590")])
def test_a_report_that_is_too_old_says_so(place, question):
    done = modproof("impact", saved(place / "r.json", node_report()), *question)
    assert done.returncode == 3 and "too old to answer" in done.stdout and "Nothing that" not in done.stdout
    assert "not read" not in done.stdout


def test_a_node_that_was_not_seen_is_no_all_clear(place):
    assert impact(place, [node("A/1")], "--remove", "A/1")[0] == 0
    assert impact(place, [node("A/1"), silence(0)], "--remove", "A/1")[0] == 3


@pytest.mark.parametrize(
    ("question", "says"),
    [
        (["--remove", "GCCcore/12.3"], f"the nearest is '{GCC}'"),
        (["--gpu", "Z9000"], "give its sm"),
        (["--driver", "12.6"], "not a driver's version"),
        ([], "one of the arguments"),
    ],
)
def test_a_question_with_no_answer_is_refused(place, question, says):
    done = modproof("impact", saved(place / "r.json", node(*STACK)), *question)
    assert done.returncode == 3 and says in done.stderr


def test_text_from_outside_stays_text(place):
    report = saved(place / "r.json", node("A/1", installed(HOSTILE, dependencies={"A/1": []})))
    text = modproof("impact", report, "--remove", "A/1").stdout
    assert "<script>" in text and "\x1b" not in text and "\n# d" not in text
