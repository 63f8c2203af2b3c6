"""Reports, stores and site files of every released format open whole."""

import json
import shutil

from lab import DATA, put
from lab.command import nodes_of
from lab.in_process import modproof

from modproof.config.site import load_site

FORMAT_1 = DATA / "format-1"


def as_far_as(saved, opened):
    """Without the keys that have been added since."""
    if isinstance(saved, dict):
        return {key: as_far_as(saved[key], opened[key]) for key in saved}
    if isinstance(saved, list) and len(saved) == len(opened):
        return list(map(as_far_as, saved, opened))
    return opened


def test_the_report_and_the_store_of_format_1_open_whole(place):
    (saved,) = json.loads((FORMAT_1 / "report.json").read_text())["nodes"]
    store = shutil.copytree(FORMAT_1 / "store", place / "store")
    for source in ([FORMAT_1 / "report.json"], ["--store", store]):
        (opened,) = nodes_of(modproof("report", *source, "--format", "json", "--max-age", "999999")).values()
        assert as_far_as(saved, opened) == saved
    assert modproof("report", "--store", store, "--max-age", "999999", "--changes-only").stdout == ""


def test_the_site_file_of_format_1_opens_whole(place):
    site = load_site(put(place / "site.yaml", (FORMAT_1 / "site.yaml").read_text()))
    assert all(vars(site).values())
    assert (site.module("CUDA/12.10.0").cuda, site.node("ra8-4").gpus, site.bench.tolerance_percent) == (
        "12.10",
        {"H100": 4},
        15,
    )
