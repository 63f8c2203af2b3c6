"""The generated page: its content, its formats, and updating it in place."""

import csv
import html
import io
import json

import docutils.core
import mwparserfromhell
import pytest
from lab import REPOSITORY, put
from lab.in_process import modproof
from lab.pages import (
    EVERY_SECTION,
    assert_a_table_and_no_markup_from_outside,
    report_with_a_hostile_module,
    visible_text,
)
from lab.reports import TOOLKITS, days_ago, fault, keep, node_report, saved, silence
from markdown_it import MarkdownIt

from modproof.results.report import Gpu


def example_site(place, name):
    """Copies an example site file, since root may not trust the checkout's owner or modes."""
    return put(place / f"{name}.yaml", (REPOSITORY / f"inventory/sites/{name}.yaml").read_text())


def as_html(name, text):
    if name == "markdown":
        return MarkdownIt("commonmark").enable("table").render(text)
    if name == "rst":
        return docutils.core.publish_parts(text, writer="html", settings_overrides={"halt_level": 2})["body"]
    if name == "mediawiki":
        return html.escape(mwparserfromhell.parse(text).strip_code())
    return text


def cells(*args):
    toolkits = json.loads(modproof("docs", "--format", "json", *args).stdout)["clusters"][0]["toolkits"]
    return {each["module"]: each["profiling"]["H100"]["text"] for each in toolkits}


def test_the_table_keeps_three_kinds_of_truth_apart(place):
    toolkits = {**TOOLKITS, "CUDA/.12.9.0": "2025.2.0", "CUDA/12.8.0": "2025.1.0"}
    runs = [
        node_report("n1", fault("root-missing", "CUDA/12.8.0"), toolkits=toolkits, age=age) for age in (9, 0)
    ]
    keep(place / "store", *runs)
    assert list(cells("--store", place / "store").items()) == [
        ("CUDA/12.10.0", f"verified since {runs[0].started[:10]}"),
        ("CUDA/12.8.0", "broken"),
        ("CUDA/12.6.0", f"verified since {runs[0].started[:10]}"),
        ("CUDA/12.4.0", "not allowed here, needs 12.6"),
    ]
    assert (
        cells(saved(place / "busy.json", node_report(counters="busy")))["CUDA/12.6.0"]
        == "supported, not tested"
    )
    keep(place / "old", node_report(age=9))
    assert cells("--store", place / "old")["CUDA/12.6.0"] == "supported, not tested"
    keep(place / "mended", node_report(age=9), node_report(counters="closed", age=5), node_report(age=1))
    assert cells("--store", place / "mended")["CUDA/12.6.0"] == f"verified since {days_ago(1)[:10]}"


@pytest.mark.parametrize("name", ["markdown", "rst", "html"])
def test_a_real_reader_sees_a_table_and_no_markup_from_outside(place, name):
    text = modproof("docs", report_with_a_hostile_module(place), "--format", name, *EVERY_SECTION).stdout
    assert_a_table_and_no_markup_from_outside(as_html(name, text))


def test_csv(place):
    report = saved(place / "r.json", node_report(toolkits={"=cmd/1": "2025.1.0"}))
    (row,) = csv.DictReader(io.StringIO(modproof("docs", report, "--format", "csv").stdout))
    assert (row["module"], row["ncu"]) == ("'=cmd/1", "2025.1.0")


@pytest.mark.parametrize(
    ("site", "name", "facts"),
    [
        (
            "sapelo2",
            "mediawiki",
            [
                "/apps/eb/CUDA/13.1.0",
                "2023.1.1",
                "TMPDIR=/scratch/$USER",
                "needs 12.6",
                "ra7-2,ra8-[3-4]",
                "interact -p gpu_p --gres=gpu:H100:1 --nodelist=ra7-2",
                "#SBATCH --nodelist=ra4-2",
            ],
        ),
        (
            "psmn",
            "markdown",
            [
                "module use /applis/PSMN/debian11/E5/modules/all",
                "nsight-compute-2024.1.0/ncu-ui",
                "Host r730gpu01\n  ProxyJump allo-psmn",
            ],
        ),
        (
            "ichec",
            "rst",
            [
                "cuda/10.1.243",
                "nv-nsight-cu-cli",
                "nvcc -arch=sm_70 -O3",
                "#!/bin/sh -l",
                "--partition=GpuQ",
                "--qos=default",
                "--gres=gpu:4",
                "module load CUDA/12.2.0",
            ],
        ),
    ],
)
def test_the_three_example_sites_get_their_pages(place, site, name, facts):
    page = as_html(name, modproof("docs", "--site", example_site(place, site), "--format", name).stdout)
    text = visible_text(page)
    assert [each for each in facts if each not in text] == []
    assert "From the inventory alone" in text and "verified since" not in text


def test_several_clusters_on_one_page(place):
    reports = [saved(place / f"{name}.json", node_report(cluster=name)) for name in ("Kay", "Meluxina")]
    page = modproof("docs", *reports, "--sections", "clusters").stdout
    assert page.count("| Kay |") == page.count("| Meluxina |") == 3


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")]
)
def test_update_touches_only_what_lies_between_the_markers(place, encoding, ending):
    before, after = f"Café{ending}<!-- modproof:begin -->{ending}", f"<!-- modproof:end -->{ending}mixed\nend"
    page = put(place / "page.md", f"{before}drifted{ending}{after}".encode(encoding), 0o640)
    first, later = (saved(place / f"{age}.json", node_report(age=age)) for age in (5, 0))
    original = page.read_bytes()
    compared = modproof("docs", first, "--update", page, "--check")
    assert (compared.returncode, page.read_bytes()) == (1, original) and "-drifted" in compared.stdout
    assert modproof("docs", first, "--update", page).returncode == 0
    text, written = page.read_bytes().decode(encoding), page.stat()
    assert text.startswith(before) and text.endswith(after) and f"|{ending}|" in text
    assert page.read_bytes()[:3] == original[:3] and written.st_mode & 0o777 == 0o640
    assert [modproof("docs", later, "--update", page, *more).returncode for more in ([], ["--check"])] == [
        0,
        0,
    ]
    assert page.stat().st_ino == written.st_ino


def test_an_rst_page_stays_valid_and_one_without_markers_stays_intact(place):
    page = put(place / "page.rst", "Title\n=====\n\n.. modproof:begin\n.. modproof:end\n\nAfter.\n")
    modproof("docs", "--site", example_site(place, "ichec"), "--update", page)
    assert "<table" in as_html("rst", page.read_text())
    page.write_text("one\n.. modproof:begin\n")
    done = modproof("docs", "--update", page)
    assert (done.returncode, page.read_text()) == (
        3,
        "one\n.. modproof:begin\n",
    ) and "page.rst:2" in done.stderr


def test_a_night_without_answers_does_not_change_the_page(place):
    keep(place / "store", node_report(age=1))
    page = modproof("docs", "--store", place / "store").stdout
    keep(place / "store", silence(0))
    assert "verified since" in page and modproof("docs", "--store", place / "store").stdout == page
    done = modproof("docs", saved(place / "silent.json", silence(0)))
    assert (done.returncode, done.stdout) == (3, "")


def test_the_page_gives_the_rule_and_no_other_machines_versions(place):
    page = modproof("docs", saved(place / "r.json", node_report())).stdout
    assert "use CUDA 12.6 or later" in page and "580.178.04" not in page and "2023.1.1" not in page


@pytest.mark.parametrize("verb", ["docs", "report"])
def test_users_of_mig_are_advised_to_turn_clock_control_off(place, verb):
    mig = node_report("mig1", gpus=(Gpu("NVIDIA H100 80GB HBM3", "9.0", 0, mig=True),))
    text = modproof(verb, saved(place / "mixed.json", mig, node_report("whole1"))).stdout
    (line,) = [line for line in text.splitlines() if "--clock-control none" in line and "MIG" in line]
    assert "mig1" in line and "whole1" not in line
    assert "--clock-control" not in modproof(verb, saved(place / "whole.json", node_report())).stdout
